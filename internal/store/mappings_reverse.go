package store

import (
	"cmp"
	"database/sql"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ExternalIDs returns, for each of the keys that has any, its external IDs, oldest first. With latest, it
// sees mappings committed since the transaction began.
func (s *Session) ExternalIDs(scope Scope, keys []string, latest bool) (map[string][]string, error) {
	type found struct {
		id, key string
		created sql.NullTime
	}
	var (
		all []found
		f   found
	)
	p := dialect.Probe{
		Select: "external_id, internal_id, created_at", Table: s.mappings, Column: "internal_id",
		Where: s.liveMappings(scope, ""),
	}
	if latest {
		p.Lock = s.Traits.Latest
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	for p.Values = range slices.Chunk(keys, ChunkSize) {
		err := s.Query(s.Dialect.Find(p), func() error {
			if _, exact := slices.BinarySearch(p.Values, f.key); exact { // internal_id may ignore case
				all = append(all, f)
			}
			return nil
		}, &f.id, &f.key, &f.created)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b found) int { return cmp.Or(a.created.Time.Compare(b.created.Time), cmp.Compare(a.id, b.id)) })
	ids := make(map[string][]string, len(all))
	for _, f := range all {
		ids[f.key] = append(ids[f.key], f.id)
	}
	return ids, nil
}

// liveMappings is the condition for a search by internal_id. An IntegrationID of zero stands for any.
func (s *Store) liveMappings(scope Scope, prefix string) dialect.SQL {
	condition := dialect.SQL{prefix + "internal_type = ", s.Traits.Opaque, dialect.Bind(scope.Type), " AND " + prefix + "tombstoned_at IS NULL"}
	if scope.IntegrationID == 0 {
		return condition
	}
	// The sum keeps planners off the primary key, where they would read the whole integration.
	return append(condition, " AND "+prefix+"integration_id + 0 = ", dialect.Bind(scope.IntegrationID))
}
