package mapping

import (
	"iter"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// Mark gives the live mappings of some sorted IDs a sweep's mark, and returns how many it changed. A mark needs
// no decision, so it is the one change that does not go through [Scope.Edit].
func (s *Scope) Mark(ids []string, sweep int64) (int64, error) {
	return s.setMarks(ids, sweep, " AND tombstoned_at IS NULL")
}

// ClearMarks takes any sweep's mark off the mappings of some sorted IDs, and returns how many had one.
func (s *Scope) ClearMarks(ids []string) (int64, error) {
	return s.setMarks(ids, nil, " AND sweep IS NOT NULL")
}

func (s *Scope) setMarks(ids []string, mark any, condition string) (changed int64, err error) {
	for chunk := range slices.Chunk(ids, conn.ChunkSize) {
		set := []dialect.Values{repeated(numberColumn("sweep"), mark, len(chunk))}
		for _, update := range dialect.Update(s.conn.Dialect, &s.store.mappings, s.keyValues(chunk), set) {
			n, err := s.conn.Exec(append(update, condition))
			if err != nil {
				return changed, err
			}
			changed += n
		}
	}
	return changed, nil
}

// MarkedIDs returns the IDs of the entries that a sweep has marked.
func (entries Entries) MarkedIDs() []string {
	return entries.where(func(e *Entry) bool { return e.Sweep != 0 }).IDs()
}

// WalkMarked walks the mappings that have a sweep's mark, and whose rows pass the caller's conditions.
func (s *Scope) WalkMarked(sweep int64) iter.Seq2[[]Stored, error] {
	pages := s.Walk(dialect.SQL{"sweep = ", dialect.Bind(sweep), " AND " + IsLive})
	if !s.Table.HasConditions() {
		return pages
	}
	return s.onlyVisible(pages)
}
