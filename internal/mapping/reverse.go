package mapping

import (
	"cmp"
	"database/sql"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ExternalIDs returns, for each of the keys that has any, its external IDs, oldest first. With latest, it
// sees mappings committed since the transaction began.
func (s *Scope) ExternalIDs(keys []string, latest bool) (map[string][]string, error) {
	all, err := s.pointingAt(keys, s.liveMappings(""), latest)
	slices.SortFunc(all, func(a, b pointer) int { return cmp.Or(a.created.Time.Compare(b.created.Time), cmp.Compare(a.id, b.id)) })
	ids := make(map[string][]string, len(all))
	for _, p := range all {
		ids[p.key] = append(ids[p.key], p.id)
	}
	return ids, err
}

// Tombstones returns the external IDs of the tombstones that point at any of the keys.
func (s *Scope) Tombstones(keys []string) (ids []string, err error) {
	all, err := s.pointingAt(keys, append(s.inScope(""), " AND tombstoned_at IS NOT NULL"), true)
	for _, p := range all {
		ids = append(ids, p.id)
	}
	return ids, err
}

// A pointer is a mapping that was found by its key.
type pointer struct {
	id, key string
	created sql.NullTime
}

func (s *Scope) pointingAt(keys []string, where dialect.SQL, latest bool) (all []pointer, err error) {
	var found pointer
	p := dialect.Probe{Select: "external_id, internal_id, created_at", Table: s.store.mappings.Name, Column: "internal_id", Where: where}
	if latest {
		p.Lock = s.conn.LockClause(dialect.Latest)
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	for p.Values = range slices.Chunk(keys, conn.ChunkSize) {
		err := s.conn.Query(s.conn.Dialect.Find(p), func() error {
			if _, exact := slices.BinarySearch(p.Values, found.key); exact { // internal_id may ignore case
				all = append(all, found)
			}
			return nil
		}, &found.id, &found.key, &found.created)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// liveMappings is inScope, without the tombstones.
func (s *Scope) liveMappings(prefix string) dialect.SQL {
	return append(s.inScope(prefix), " AND "+prefix+"tombstoned_at IS NULL")
}

// inScope is the condition for a search by internal_id. An IntegrationID of zero stands for any.
func (s *Scope) inScope(prefix string) dialect.SQL {
	condition := dialect.SQL{prefix + "internal_type = ", s.conn.Dialect.BindUnplanned(s.Type)}
	if s.IntegrationID == 0 {
		return condition
	}
	// The sum keeps planners off the primary key, where they would read the whole integration.
	return append(condition, " AND "+prefix+"integration_id + 0 = ", dialect.Bind(s.IntegrationID))
}
