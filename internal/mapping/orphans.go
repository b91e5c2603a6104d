package mapping

import (
	"iter"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// Orphans walks the live rows that the scope has not mapped.
func (s *Scope) Orphans() iter.Seq2[[]table.KeyTime, error] {
	candidates := s.Table.WalkKeys(s.notMapped())
	if len(s.Table.SQL.Key) == 1 {
		return candidates
	}
	// The databases do not all spell a control character in JSON as the stored format does.
	return func(yield func([]table.KeyTime, error) bool) {
		for page, err := range candidates {
			var doubtful []string
			for _, row := range page {
				if strings.Contains(row.Key, `\`) {
					doubtful = append(doubtful, row.Key)
				}
			}
			var mapped map[string][]string
			if err == nil {
				mapped, err = s.ExternalIDs(doubtful, false)
			}
			if !yield(slices.DeleteFunc(page, func(row table.KeyTime) bool { return mapped[row.Key] != nil }), err) || err != nil {
				return
			}
		}
	}
}

// LockUnmapped finds and locks the rows that could be adopted: for each of the tuples, the live rows that
// hold it in fields and that the scope has not mapped.
func (s *Scope) LockUnmapped(fields []*model.Field, tuples [][]any) ([][]*model.Row, error) {
	matches, err := s.Table.LockMatches(fields, tuples, s.notMapped())
	if err != nil {
		return nil, err
	}
	taken, err := s.ExternalIDs(model.Keys(slices.Concat(matches...)), true) // while the locks were awaited
	for i, rows := range matches {
		matches[i] = slices.DeleteFunc(rows, func(row *model.Row) bool { return taken[row.Key] != nil })
	}
	return matches, err
}

// notMapped is the condition that no live mapping points at a row. The key becomes text, and not the
// other way round, so that the index on internal_id is used and no digit is lost.
func (s *Scope) notMapped() dialect.SQL {
	const internalID = Alias + ".internal_id"
	d, t := s.conn.Dialect, &s.Table.SQL
	where := dialect.SQL{internalID + " = ", d.Collate(t.KeyText, s.described.internalID)}
	if !t.IntegerKey() {
		where = append(where, s.sameKey(internalID))
	}
	return dialect.SQL{"NOT ", d.Exists(dialect.Subquery{
		From: s.store.mappings.Name + " AS " + Alias, Search: s.described.internalID, Outer: t.KeySQL[0],
		Where: append(where, " AND ", s.liveMappings(Alias+".")),
	})}
}

// sameKey adds the condition that text is a row's key byte for byte.
func (s *Scope) sameKey(text string) string {
	return " AND " + s.conn.Dialect.Exact(text) + " = " + s.conn.Dialect.Exact(s.Table.SQL.KeyText)
}
