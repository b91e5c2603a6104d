package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Glance fills entries with their mappings and rows as they were at one instant, without locks.
func (s *Session) Glance(t *Table, integrationID uint64, entries Entries) (Hint, error) {
	read := func(s *Session) error { return s.join(t, integrationID, entries, true, "") }
	var err error
	if len(entries) <= ChunkSize {
		err = read(s)
	} else {
		err = s.snapshot(read)
	}
	if err != nil {
		return Hint{}, err
	}
	hint := Hint{Absent: true, Present: true, Whole: true}
	for _, e := range entries {
		hint = Hint{hint.Absent && !e.exists, hint.Present && e.exists, hint.Whole && (e.Key == "" || e.Row != nil)}
	}
	return hint, nil
}

// Resolve fills entries with their rows, as the caller's conditions find them.
func (s *Session) Resolve(t *Table, integrationID uint64, entries Entries) error {
	return s.join(t, integrationID, entries, false, "")
}

func (s *Session) join(t *Table, integrationID uint64, entries Entries, deleted bool, lock string) error {
	for chunk := range slices.Chunk(entries, ChunkSize) {
		r := mappingReader{entries: chunk}
		q := rowQuery{extra: dialect.SQL{"," + mappingAliases}, dest: []any{&r.id, &r.key, &r.version, &r.tombstone}}
		p := s.probe(Scope{integrationID, t.Type}, chunk, mappingColumns, lock)
		if q.deleted = deleted; !deleted {
			p.Select, p.Where = keyColumns, append(p.Where, " AND tombstoned_at IS NULL")
			q.extra, q.dest = dialect.SQL{"," + keyAliases}, q.dest[:2]
		}
		var suffix string
		q.from, suffix = s.Dialect.JoinRows(s.Dialect.Find(p), &t.Table, deleted, lock)
		q.suffix = dialect.SQL{suffix}
		q.keep = func(row *model.Row) (bool, error) {
			e, err := r.entry()
			// The database may have taken "7abc" for 7, or "a" for "A".
			if err != nil || row == nil || row.Key != e.Key || e.Key == "" || e.Row != nil {
				return false, err
			}
			e.Row = row
			return true, nil
		}
		if err := s.selectRows(t, q); err != nil {
			return err
		}
	}
	return nil
}

// Hold locks and reads the mappings of entries, as Lock does, and then their rows. Always taking the
// mapping before the row keeps transactions from deadlocking.
func (s *Session) Hold(t *Table, integrationID uint64, entries Entries, hint Hint) error {
	if hint.Present && len(entries) == 1 && t.Model != nil {
		// One statement does for both, unless it finds no row: that may only be newer than its snapshot.
		if err := s.join(t, integrationID, entries, true, s.Traits.ForUpdate); err != nil || entries[0].Row != nil {
			return err
		}
		entries[0].Mapping, entries[0].exists, hint = Mapping{}, false, Hint{}
	}
	if err := s.Lock(Scope{integrationID, t.Type}, entries, hint); err != nil {
		return err
	}
	var keys []string
	for _, e := range entries {
		if e.Key != "" {
			keys = append(keys, e.Key)
		}
	}
	rows, err := s.LockRows(t, keys)
	for _, e := range entries {
		e.Row = rows[e.Key]
	}
	if err != nil || t.Model == nil {
		return err
	}
	return s.checkGone(t, slices.DeleteFunc(keys, func(key string) bool { return rows[key] != nil }))
}

// checkGone makes sure that no row has any of the keys. Another plugin's filter may only have hidden one,
// and to heal its mapping would make a second.
func (s *Session) checkGone(t *Table, keys []string) error {
	parts, dest := t.keyParts()
	for chunk := range slices.Chunk(keys, ChunkSize) {
		from, where, suffix := s.Dialect.RowsByKey(&t.Table, chunk, s.Traits.Latest)
		if where != nil {
			from = append(from, " WHERE ", where)
		}
		err := s.Query(dialect.SQL{"SELECT ", strings.Join(t.PartTexts, ","), " FROM ", from, suffix}, func() error {
			if key := keytext.Join(parts); slices.Contains(chunk, key) {
				return fmt.Errorf("%w: a query callback or scope hides the mapped row %q of %s", ErrInvalidDB, key, t.Type)
			}
			return nil
		}, dest...)
		if err != nil {
			return err
		}
	}
	return nil
}

// LockRows locks and returns the rows with the given keys, soft-deleted ones too, by their stored key.
func (s *Session) LockRows(t *Table, keys []string) (map[string]*model.Row, error) {
	return s.rowsByKey(t, keys, s.Traits.ForUpdate)
}

func (s *Session) rowsByKey(t *Table, keys []string, lock string) (map[string]*model.Row, error) {
	keys = slices.Clone(keys)
	if t.IntegerKey() {
		slices.SortFunc(keys, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	} else {
		slices.Sort(keys)
	}
	rows := make(map[string]*model.Row, len(keys))
	for chunk := range slices.Chunk(slices.Compact(keys), ChunkSize) {
		from, where, suffix := s.Dialect.RowsByKey(&t.Table, chunk, lock)
		q := selection{from: from, where: where, suffix: dialect.SQL{suffix}, deleted: true}
		var err error
		if t.Model == nil {
			err = s.selectKeys(t, q, nil, func(key string, _ []string) { rows[key] = &model.Row{Key: key} })
		} else {
			err = s.selectRows(t, rowQuery{selection: q, keep: func(row *model.Row) (bool, error) {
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

// StoredKey returns a key as its row spells it, since the database may take "ABC" for "abc". If there is
// no such row, it returns key.
func (s *Session) StoredKey(t *Table, key string) (string, error) {
	if t.IntegerKey() {
		return key, nil
	}
	parts := keytext.Split(key, len(t.Key))
	for i := range parts {
		if t.Key[i].Family == dialect.UUID {
			parts[i] = strings.ToLower(parts[i])
		}
	}
	rows, err := s.LockRows(t, []string{keytext.Join(parts)})
	for key = range rows {
		break
	}
	return key, err
}
