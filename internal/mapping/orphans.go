package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// Orphans walks the live rows that the scope has not mapped.
func (s *Scope) Orphans() iter.Seq2[[]table.KeyTime, error] {
	return s.Table.WalkKeys(dialect.SQL{"NOT ", s.IsMapped(dialect.NoLock)})
}

// LockUnmapped finds and locks the rows that could be adopted: for each of the tuples, the live rows that
// hold it in fields and that the scope has not mapped.
func (s *Scope) LockUnmapped(fields []*model.Field, tuples [][]any) ([]table.Match, error) {
	matches, err := s.Table.LockMatches(fields, tuples, dialect.SQL{"NOT ", s.IsMapped(dialect.Latest)})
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
