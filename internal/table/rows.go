package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// LockRows locks and returns the rows with the given keys, soft-deleted ones too, by their stored key.
func (t *Table) LockRows(keys []string) (map[string]*model.Row, error) {
	return t.RowsByKey(keys, dialect.ForUpdate)
}

// RowsByKey is LockRows with any kind of lock.
func (t *Table) RowsByKey(keys []string, lock dialect.Lock) (map[string]*model.Row, error) {
	keys = slices.Clone(keys)
	if t.SQL.IntegerKey() {
		slices.SortFunc(keys, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	} else {
		slices.Sort(keys)
	}
	rows := make(map[string]*model.Row, len(keys))
	for chunk := range slices.Chunk(slices.Compact(keys), conn.ChunkSize) {
		from, where, suffix := t.conn.Dialect.RowsByKey(&t.SQL, chunk, t.conn.LockClause(lock))
		q := Selection{From: from, Where: where, Suffix: dialect.SQL{suffix}, Deleted: true}
		var err error
		if t.Model == nil {
			err = t.selectKeys(q, nil, func(key string, _ []string) { rows[key] = &model.Row{Key: key} })
		} else {
			err = t.SelectRows(RowQuery{Selection: q, Keep: func(row *model.Row) (bool, error) {
				if row != nil {
					rows[row.Key] = row
				}
				return true, nil
			}})
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// CheckGone makes sure that no row has any of the keys. Another plugin's filter may only have hidden one,
// and to heal its mapping would make a second.
func (t *Table) CheckGone(keys []string) error {
	parts, dest := t.keyParts()
	for chunk := range slices.Chunk(keys, conn.ChunkSize) {
		from, where, suffix := t.conn.Dialect.RowsByKey(&t.SQL, chunk, t.conn.LockClause(dialect.Latest))
		if where != nil {
			from = append(from, " WHERE ", where)
		}
		err := t.conn.Query(dialect.SQL{"SELECT ", strings.Join(t.SQL.PartTexts, ","), " FROM ", from, suffix}, func() error {
			if key := keytext.Join(parts); slices.Contains(chunk, key) {
				return fmt.Errorf("%w: a query callback or scope hides the mapped row %q of %s", conn.ErrInvalidDB, key, t.Type)
			}
			return nil
		}, dest...)
		if err != nil {
			return err
		}
	}
	return nil
}

// StoredKey returns a key as its row spells it, since the database may take "ABC" for "abc". If there is
// no such row, it returns key.
func (t *Table) StoredKey(key string) (string, error) {
	if t.SQL.IntegerKey() {
		return key, nil
	}
	parts := keytext.Split(key, len(t.SQL.Key))
	for i := range parts {
		if t.SQL.Key[i].Family == dialect.UUID {
			parts[i] = strings.ToLower(parts[i])
		}
	}
	rows, err := t.LockRows([]string{keytext.Join(parts)})
	for key = range rows {
		break
	}
	return key, err
}
