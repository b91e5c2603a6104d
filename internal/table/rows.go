package table

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Rows are rows by their keys.
type Rows struct {
	table *Table
	byKey map[string]*model.Row
}

// Get returns the row whose key is a text from internal_id, or nil.
func (rows Rows) Get(text string) *model.Row {
	row := rows.byKey[text]
	if row == nil && rows.table.SQL.UpperText != "" {
		if row = rows.byKey[strings.ToLower(text)]; row != nil && !rows.table.SQL.IsKey(text, row.Key) {
			return nil
		}
	}
	return row
}

// ReadRows reads the rows with the given keys, soft-deleted ones too.
func (t *Table) ReadRows(keys []string, lock dialect.Lock) (Rows, error) {
	return t.readRows(keys, lock, RowQuery{})
}

// readRows is ReadRows with the extra columns of q, and only for the rows that its Keep, if any, accepts.
func (t *Table) readRows(keys []string, lock dialect.Lock, q RowQuery) (Rows, error) {
	rows, accept := Rows{t, make(map[string]*model.Row, len(keys))}, q.Keep
	q.Keep = func(row *model.Row) (bool, error) {
		if row == nil {
			return false, nil
		}
		if rows.byKey[row.Key] != nil {
			return false, t.CheckRepeated(row.Key)
		}
		if accept != nil {
			if accepted, err := accept(row); !accepted {
				return false, err
			}
		}
		rows.byKey[row.Key] = row
		return true, nil
	}
	for chunk := range t.inLockOrder(keys) {
		q.Selection = t.byKey(chunk, lock)
		if err := t.SelectRows(q); err != nil {
			return Rows{}, err
		}
	}
	return rows, nil
}

// CheckRepeated is for a key that one query has found twice. Unless a join may have repeated its row, the
// key does not tell which row is meant.
func (t *Table) CheckRepeated(key string) error {
	if t.UniqueKey || t.filter.opaque {
		return nil
	}
	return t.sharedKeyError(key)
}

// inLockOrder yields the distinct keys a chunk at a time, in the order in which every transaction locks them.
func (t *Table) inLockOrder(keys []string) iter.Seq[[]string] {
	keys = slices.Clone(keys)
	if t.SQL.IntegerKey() {
		slices.SortFunc(keys, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	} else {
		slices.Sort(keys)
	}
	return slices.Chunk(slices.Compact(keys), conn.ChunkSize)
}

func (t *Table) byKey(keys []string, lock dialect.Lock) Selection {
	from, where, suffix := t.conn.Dialect.RowsByKey(&t.SQL, keys, t.conn.LockClause(lock))
	return Selection{From: from, Where: where, Suffix: dialect.SQL{suffix}, Deleted: true}
}

// VisibleKeys returns those of the keys whose rows pass the caller's conditions and other plugins' filters.
func (t *Table) VisibleKeys(keys []string) (map[string]bool, error) {
	return t.findKeys(keys, dialect.NoLock, true)
}

// LiveKeys is VisibleKeys for rows that the transaction has locked, without those that are soft-deleted.
func (t *Table) LiveKeys(keys []string) (map[string]bool, error) {
	return t.findKeys(keys, dialect.Latest, false)
}

func (t *Table) findKeys(keys []string, lock dialect.Lock, deleted bool) (map[string]bool, error) {
	found := make(map[string]bool, len(keys))
	for chunk := range t.inLockOrder(keys) {
		q := t.byKey(chunk, lock)
		q.Deleted = deleted
		if q.Where == nil {
			q.Where = dialect.SQL{"true"}
		}
		err := t.SelectKeys(q, nil, func(key string, _ []string) error {
			for _, text := range t.SQL.Spellings(key) {
				found[text] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// countByKey counts the rows that have each key and that meet a condition, which may be nil. No other
// condition or callback applies.
func (t *Table) countByKey(keys []string, condition clause.Expression) (map[string]int, error) {
	counts := make(map[string]int, len(keys))
	parts, dest := t.keyParts()
	for chunk := range t.inLockOrder(keys) {
		q := t.byKey(chunk, dialect.Latest)
		where := condition
		if q.Where != nil {
			where = and(q.Where, condition)
		}
		if where != nil {
			q.From = append(q.From, " WHERE ", where)
		}
		err := t.conn.Query(dialect.SQL{"SELECT ", strings.Join(t.SQL.PartTexts, ","), " FROM ", q.From, q.Suffix}, func() error {
			for _, text := range t.SQL.Spellings(keytext.Join(parts)) {
				counts[text]++
			}
			return nil
		}, dest...)
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// FirstRepeated returns one of the keys that several rows have, whatever conditions there are, or "".
func (t *Table) FirstRepeated(keys []string) (string, error) {
	counts, err := t.countByKey(keys, nil)
	for _, key := range keys {
		if counts[key] > 1 {
			return key, nil
		}
	}
	return "", err
}

// Hidden returns those of the keys, for which the last query found no row, whose rows may only be hidden.
func (t *Table) Hidden(keys []string) (map[string]bool, error) {
	if len(keys) == 0 {
		return nil, nil //nolint:nilnil // An empty set.
	}
	if err := t.CheckUnaltered(); err != nil { // row-level security may be new
		return nil, err
	}
	var counts map[string]int
	if t.IsFiltered() && !t.Facts.MayHideRows {
		var err error
		if counts, err = t.countByKey(keys, nil); err != nil {
			return nil, err
		}
	}
	hidden := map[string]bool{}
	for _, key := range keys {
		hidden[key] = t.Facts.MayHideRows || counts[key] > 0
	}
	return hidden, nil
}

// HiddenError says that a mapped row may be hidden.
func (t *Table) HiddenError(key string) error {
	if t.Facts.MayHideRows {
		return fmt.Errorf("%w: row-level security or a view may hide the row %q of %s; if it is really gone, call UnmapExternalID",
			ErrRowHidden, key, t.Type)
	}
	return fmt.Errorf("%w: a condition on db, or a query callback, hides the row %q of %s", ErrRowHidden, key, t.Type)
}

// LockAsSpelled locks the rows that the database finds for keys that a caller gave. It may take "ABC" for "abc".
func (t *Table) LockAsSpelled(keys []string) (map[string]*model.Row, error) {
	rows, err := t.ReadRows(keys, dialect.ForUpdate)
	if err != nil {
		return nil, err
	}
	found := make(map[string]*model.Row, len(keys))
	for _, key := range keys {
		found[key] = rows.Get(key)
	}
	if t.SQL.IntegerKey() || len(rows.byKey) == 0 {
		return found, nil
	}
	for key, row := range found {
		if row != nil {
			continue
		}
		// Only a query for one key says which row the database takes it for.
		alone, err := t.ReadRows([]string{key}, dialect.ForUpdate)
		if err != nil {
			return nil, err
		}
		for _, row := range alone.byKey {
			found[key] = row
		}
	}
	return found, nil
}
