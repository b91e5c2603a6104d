package table

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// An insertion is one INSERT, and the way to learn which row it made for each draft.
type insertion struct {
	*Table
	writes  []*Write
	counter *model.Field // see keyCounter

	returning dialect.SQL
	returned  []*model.Field // the fields that it lists, or nil for all
	state     *state
	meets     bool
}

func (t *Table) newInsertion(writes []*Write, counter *model.Field, watch dialect.SQL) *insertion {
	in := &insertion{Table: t, writes: writes, counter: counter, state: &state{}, meets: true}
	if !t.conn.Traits.InsertReturns {
		return in
	}
	list := t.returning
	if t.returnsRows() {
		in.state = t.newState(true, true)
	} else { // what the database makes or may respell, which After hooks expect to find in the draft
		var columns []string
		for _, f := range t.Model.Fields {
			if f.PrimaryKey || f.Readable && f.HasDefaultValue && f.DefaultValueInterface == nil {
				in.returned, columns = append(in.returned, f), append(columns, t.ColumnOf(f).Quoted)
			}
		}
		list = strings.Join(columns, ",")
	}
	if !t.conn.Traits.ReturningLocks {
		in.state.columns, in.state.dest = append(in.state.columns, ",", watch), append(in.state.dest, &in.meets)
	}
	in.returning = dialect.SQL{" RETURNING ", list, in.state.columns}
	return in
}

// send runs db's INSERT, and gives each draft its key.
func (in *insertion) send(db *gorm.DB) (err error) {
	if in.returning == nil {
		err = in.countKeys(db)
	} else {
		err = in.readKeys(db)
	}
	if err != nil {
		return err
	}
	for _, w := range in.writes {
		if w.key, err = in.Model.SavedKey(in.conn.Ctx, w.Draft); err != nil {
			return conn.Blame(err)
		}
	}
	return nil
}

// A newRow is a row that RETURNING reported.
type newRow struct {
	*model.Row
	meets bool
}

func (in *insertion) readKeys(db *gorm.DB) error {
	rows := make([]newRow, 0, len(in.writes))
	scanner := in.Model.NewScanner(in.conn.Ctx, in.state.dest...)
	scan := func(result *sql.Rows) error {
		row, err := scanner.Scan(result, in.Model.New())
		if row != nil {
			in.state.fill(row, scanner)
			rows = append(rows, newRow{row, in.meets})
		}
		return err
	}
	var err error
	if in.returned == nil {
		err = in.fetchRows(db, len(in.state.dest), scan)
	} else {
		err = in.conn.Fetch(db, !in.hasFloat32, scan)
	}
	if err != nil {
		return err
	}
	if len(rows) != len(in.writes) {
		return conn.Blame(fmt.Errorf("%w: %s returned a key for %d of %d new rows; a trigger may have dropped some, or the key may be NULL",
			model.ErrInvalidModel, in.Type, len(rows), len(in.writes)))
	}
	if len(rows) > 1 && !in.sortLikeDrafts(rows) {
		return in.writeOneAtATime()
	}
	for i, w := range in.writes {
		w.watched = !rows[i].meets
		if in.returned == nil {
			in.Model.Load(w.Draft, rows[i].Value)
			w.Row, w.returned = rows[i].Row, true
		}
		for _, f := range in.returned {
			f.Put(w.Draft, f.Get(rows[i].Value))
		}
	}
	return nil
}

// sortLikeDrafts puts the rows of RETURNING, whose order no database promises, in that of their drafts. It
// reports false if their keys do not show which is which.
func (in *insertion) sortLikeDrafts(rows []newRow) bool {
	if in.counter != nil {
		return in.sortByCounter(rows)
	}
	byKey := make(map[string]newRow, len(rows))
	for _, row := range rows {
		byKey[row.Key] = row
	}
	for i, w := range in.writes {
		key, err := in.Model.KeyOf(in.conn.Ctx, w.Draft)
		if in.SQL.Key[0].Family == dialect.UUID && len(in.SQL.Key) == 1 {
			key = strings.ToLower(key)
		}
		row, found := byKey[key]
		if err != nil || !found {
			return false
		}
		rows[i] = row
		delete(byKey, key)
	}
	return true
}

func (in *insertion) sortByCounter(rows []newRow) bool {
	part := slices.Index(in.Model.Key, in.counter)
	numbers := make(map[*model.Row]int64, len(rows))
	for _, row := range rows {
		n, err := strconv.ParseInt(keytext.Split(row.Key, len(in.Model.Key))[part], 10, 64)
		if err != nil {
			return false
		}
		numbers[row.Row] = n
	}
	slices.SortFunc(rows, func(a, b newRow) int { return cmp.Compare(numbers[a.Row], numbers[b.Row]) })
	// With one writer a counter leaves no gaps, unless it has run out: SQLite then picks keys at random.
	return !in.conn.Traits.SingleWriter || numbers[rows[len(rows)-1].Row]-numbers[rows[0].Row] == int64(len(rows)-1)
}

// countKeys works out the keys that an INSERT with no RETURNING generated. The server reports the first, and
// spaces the rest evenly, since no row of the statement brings its own.
func (in *insertion) countKeys(db *gorm.DB) error {
	result, err := in.conn.Send(db)
	at := slices.IndexFunc(in.Model.Fields, func(f *model.Field) bool { return f.AutoIncrement && f.IsZero(in.writes[0].Draft) })
	if err != nil || at < 0 {
		return err
	}
	first, err := result.LastInsertId()
	if err != nil || first == 0 {
		return err
	}
	var step int64
	if len(in.writes) > 1 {
		var generated uint64
		if err := in.conn.Query(in.conn.Dialect.KeyStep(), nil, &step, &generated); err != nil {
			return err
		}
		if generated != uint64(first) { //nolint:gosec // The driver made it signed.
			return in.writeOneAtATime() // a trigger, which the catalog hides from some users, has set the keys
		}
	}
	for i, w := range in.writes {
		if err := in.Model.Fields[at].Set(in.conn.Ctx, w.Draft, first+int64(i)*step); err != nil {
			return err
		}
	}
	return nil
}
