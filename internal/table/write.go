package table

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Write is one row to create or update.
type Write struct {
	Draft reflect.Value // what to store; hooks work on it
	// Row is the row to update, or nil. Write sets it to the row as it is then stored.
	Row *model.Row
	// Listed are the columns that the caller syncs.
	Listed []*model.Field
	// Changed are the columns that an update must write, besides those that hooks change.
	Changed []*model.Field

	omitted  []*model.Field // by a hook
	key      string
	returned bool
}

// Write creates and then updates rows, with their hooks and without their associations. It leaves each
// write's Row as the database then holds it.
func (t *Table) Write(creates, updates []*Write) error {
	for writes := range batches(creates) {
		if err := t.create(writes); err != nil {
			return err
		}
	}
	for writes := range batches(updates) {
		if err := t.update(writes); err != nil {
			return err
		}
	}
	return t.reload(slices.Concat(creates, updates))
}

// batches yields the writes that list the same columns together, a chunk at a time.
func batches(writes []*Write) iter.Seq[[]*Write] {
	return func(yield func([]*Write) bool) {
		for _, g := range groupBy(writes, nil, func(w *Write, into []*model.Field) []*model.Field { return append(into, w.Listed...) }) {
			for chunk := range slices.Chunk(g.writes, conn.ChunkSize) {
				if !yield(chunk) {
					return
				}
			}
		}
	}
}

// maxStatementBytes keeps a statement well inside MariaDB's default packet limit of 16 MB.
const maxStatementBytes = 4 << 20

// statementFor returns a statement whose model and destination are the drafts.
func (t *Table) statementFor(writes []*Write) *gorm.DB {
	dest := writes[0].Draft.Addr()
	if len(writes) > 1 {
		dest = reflect.New(reflect.SliceOf(dest.Type()))
		dest.Elem().Grow(len(writes))
		dest.Elem().SetLen(len(writes))
		for i, w := range writes {
			dest.Elem().Index(i).Set(w.Draft.Addr())
		}
	}
	db := t.conn.Statement()
	db.Statement.Model, db.Statement.Dest = dest.Interface(), dest.Interface()
	if len(t.Model.Schema.Relationships.Relations) > 0 {
		db.Statement.Omits = []string{clause.Associations}
	}
	return db
}

// A group is the rows that write the same columns, and so can share a statement.
type group struct {
	fields []*model.Field
	writes []*Write
}

// groupBy groups writes by the fields that each adds to common, and by those that its hooks omit.
func groupBy(writes []*Write, common []*model.Field, own func(w *Write, into []*model.Field) []*model.Field) []*group {
	var (
		groups    []*group
		fields    []*model.Field
		signature []byte
		known     = map[string]*group{}
	)
	for _, w := range writes {
		fields = own(w, fields[:0])
		signature = appendFields(appendFields(signature[:0], fields), w.omitted)
		g := known[string(signature)]
		if g == nil {
			g = &group{fields: slices.DeleteFunc(slices.Concat(common, fields), func(f *model.Field) bool { return slices.Contains(w.omitted, f) })}
			known[string(signature)], groups = g, append(groups, g)
		}
		g.writes = append(g.writes, w)
	}
	return groups
}

func appendFields(signature []byte, fields []*model.Field) []byte {
	for _, f := range fields {
		signature = append(strconv.AppendInt(signature, int64(f.Index), 10), ',')
	}
	return append(signature, ';')
}

// A chunk is as many rows of a group as fit in one statement, column by column.
type chunk struct {
	writes  []*Write
	columns []dialect.Values
}

// chunks splits a group by the number of parameters and by their size.
func (t *Table) chunks(g *group, value func(w *Write, f *model.Field) (any, error)) ([]chunk, error) {
	var all []chunk
	for writes := g.writes; len(writes) > 0; {
		limit := min(len(writes), max(1, t.conn.Traits.MaxParams/len(g.fields)))
		columns := make([]dialect.Values, len(g.fields))
		for c, f := range g.fields {
			columns[c] = dialect.Values{Column: t.column(f), Each: make([]any, 0, limit)}
		}
		n := 0
		for size := 0; n < limit && size < maxStatementBytes; n++ {
			for c, f := range g.fields {
				v, err := value(writes[n], f)
				if err != nil {
					return nil, fmt.Errorf("integrations: %s.%s: %w", t.Model.Schema.Name, f.Name, err)
				}
				if r := reflect.ValueOf(v); r.Kind() == reflect.String || r.Kind() == reflect.Slice {
					size += r.Len()
				}
				if _, isSQL := v.(gorm.Valuer); isSQL { // it may bind several parameters
					limit = min(limit, max(1, t.conn.Traits.MaxParams/(8*len(g.fields))))
				}
				columns[c].Each = append(columns[c].Each, v)
			}
		}
		all, writes = append(all, chunk{writes[:n], columns}), writes[n:]
	}
	return all, nil
}

// sendAll runs statements from within a step. The last runs as db's own, for loggers and tracers to find
// there, and each of the others as a raw statement.
func (t *Table) sendAll(db *gorm.DB, statements []dialect.SQL, send func(db *gorm.DB, i int) error) error {
	for i, statement := range statements {
		if i == len(statements)-1 {
			statement.Build(db.Statement)
			return send(db, i)
		}
		if err := t.conn.Raw(statement, func(db *gorm.DB) error { return send(db, i) }); err != nil {
			return err
		}
	}
	return nil
}

// returnsState reports whether RETURNING tells all about a written row. It does not say if it is soft-deleted.
func (t *Table) returnsState(w *Write) bool {
	return t.returning != "" && (t.Model.SoftDelete == nil || t.Model.SoftDelete.IsZero(w.Draft))
}

// reload sets each write's Row to what the database now holds, after its rounding, defaults, triggers and
// hooks, unless the write has already returned that.
func (t *Table) reload(writes []*Write) error {
	writes = slices.DeleteFunc(slices.Clone(writes), func(w *Write) bool { return w.returned })
	keys := make([]string, len(writes))
	for i, w := range writes {
		keys[i] = w.key
	}
	rows, err := t.RowsByKey(keys, dialect.Latest)
	if err != nil {
		return err
	}
	for _, w := range writes {
		if w.Row = rows[w.key]; w.Row == nil {
			return fmt.Errorf("integrations: %s %q cannot be read back: a hook, trigger or column changed its key or removed it", t.Type, w.key)
		}
	}
	return nil
}

// Delete deletes a locked row through GORM, with its hooks, and softly if its model does so.
func (t *Table) Delete(row *model.Row) error {
	// GORM's own condition leaves out a key that is zero, and on SQLite scans the table for a composite one.
	key, err := t.keyValues(row)
	if err != nil {
		return err
	}
	return t.conn.Statement().Where(dialect.Equal(t.SQL.KeySQL, key)).Delete(row.Value.Addr().Interface()).Error
}

func (t *Table) keyValues(row *model.Row) (values []any, err error) {
	values = make([]any, len(t.SQL.Key))
	for i, f := range t.Model.Key {
		if values[i], err = f.Value(t.conn.Ctx, row.Value); err != nil {
			return nil, err
		}
	}
	return values, nil
}
