package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// Orphans walks the live rows that the scope has not mapped.
func (s *Scope) Orphans() iter.Seq2[[]table.KeyTime, error] {
	candidates := s.Table.WalkKeys(dialect.SQL{"NOT ", s.IsMapped(dialect.NoLock)})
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
				mapped, err = s.ExternalIDs(doubtful, dialect.NoLock)
			}
			if !yield(slices.DeleteFunc(page, func(row table.KeyTime) bool { return mapped[row.Key] != nil }), err) || err != nil {
				return
			}
		}
	}
}

// LockUnmapped finds and locks the rows that could be adopted: for each of the tuples, the live rows that
// hold it in fields and that the scope has not mapped.
func (s *Scope) LockUnmapped(fields []*model.Field, tuples [][]any) ([]table.Match, error) {
	matches, err := s.Table.LockMatches(fields, tuples, dialect.SQL{"NOT ", s.IsMapped(dialect.NoLock)})
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, match := range matches {
		keys = append(keys, model.Keys(match.Rows)...)
	}
	taken, err := s.ExternalIDs(keys, dialect.Latest) // while the locks were awaited
	for i, match := range matches {
		matches[i].Rows = slices.DeleteFunc(match.Rows, func(row *model.Row) bool { return taken[row.Key] != nil })
	}
	return matches, err
}

// LockNames locks names, of any length, until the transaction ends, for every integration of the scope's
// type. It claims them as the IDs of an integration that cannot exist, and gives them up at once.
func (s *Scope) LockNames(names []string) error {
	ids := make([]string, len(names))
	for i, name := range names {
		digest := sha256.Sum256([]byte(name))
		ids[i] = hex.EncodeToString(digest[:16])
	}
	return s.Of(0).Edit(NewEntries(ids), LockAny, func() error { return nil })
}
