package mapping

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// Alias names the mapping table in a query that has other tables too.
const Alias = "_integrations_mapping"

// ExternalIDs returns, for each of the keys that has any, its external IDs, oldest first.
func (s *Scope) ExternalIDs(keys []string, lock dialect.Lock) (map[string][]string, error) {
	type found struct {
		id, key string
		created time.Time
	}
	var all []found
	var id string
	var created sql.NullTime
	where := s.inOwnSchema(dialect.SQL{s.ofScope(), " AND " + Alias + ".tombstoned_at IS NULL"})
	if s.Table.UniqueKey && s.Table.Creation.Micros != "" {
		where = append(where, " AND ("+rowCreatedAt+" IS NULL OR NOT ", s.hasRow(" AND "+s.Table.Creation.IsLaterSQL(rowCreatedAt)), ")")
	}
	err := s.findByKey(keys, "external_id, created_at", []any{&id, &created}, where, lock, func(key string) {
		all = append(all, found{id, key, created.Time})
	})
	slices.SortFunc(all, func(a, b found) int { return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.id, b.id)) })
	ids := make(map[string][]string, len(all))
	for _, f := range all {
		ids[f.key] = append(ids[f.key], f.id)
	}
	return ids, err
}

// findByKey scans some columns of each mapping that points at one of the keys and that meets a condition, and
// then calls each with the key.
func (s *Scope) findByKey(keys []string, columns string, dest []any, where dialect.SQL, lock dialect.Lock, each func(key string)) error {
	keyOf := make(map[string]string, len(keys))
	for _, key := range keys {
		for _, text := range s.Table.SQL.Spellings(key) {
			keyOf[text] = key
		}
	}
	p := dialect.Probe{
		Select: "internal_id, " + columns, Table: s.store.mappings.Name + " AS " + Alias, Column: "internal_id",
		Index: s.described.internalID.Index, Where: where, Lock: s.conn.LockClause(lock),
	}
	var text string
	for p.Values = range slices.Chunk(slices.Sorted(maps.Keys(keyOf)), conn.ChunkSize) {
		err := s.conn.Query(s.conn.Dialect.Find(p), func() error {
			if _, exact := slices.BinarySearch(p.Values, text); exact { // internal_id may ignore case
				each(keyOf[text])
			}
			return nil
		}, append([]any{&text}, dest...)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// ofScope is the condition on [Alias] for a search by internal_id.
func (s *Scope) ofScope() dialect.SQL {
	// The sum keeps planners off the primary key, where they would read the whole integration.
	condition := dialect.SQL{Alias + ".internal_type = ", s.conn.Dialect.BindUnplanned(s.Type)}
	if s.IntegrationID != 0 {
		return append(condition, " AND "+Alias+".integration_id + 0 = ", dialect.Bind(s.IntegrationID))
	}
	if s.strangers != nil {
		return append(condition, " AND "+Alias+".integration_id + 0 NOT IN ("+listOf(s.strangers)+")")
	}
	return condition
}

// listOf spells IDs out, as there may be more than a statement can bind.
func listOf(ids []uint64) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatUint(id, 10)
	}
	return strings.Join(texts, ",")
}
