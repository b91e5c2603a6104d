package mapping

import (
	"database/sql"
	"iter"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A Stored is a row of the mapping table.
type Stored struct {
	IntegrationID        uint64
	ExternalID, Key      string
	Version              sql.NullInt64
	CreatedAt, UpdatedAt sql.NullTime
}

const isLive = Alias + ".tombstoned_at IS NULL AND " + Alias + ".internal_id <> ''"

// Alias names the mapping table in the conditions of [Scope.Walk].
const Alias = "_integrations_mapping"

// Walk walks, in primary-key order, the mappings of the scope that meet a condition.
func (s *Scope) Walk(condition dialect.SQL) iter.Seq2[[]Stored, error] {
	m := Stored{IntegrationID: s.IntegrationID}
	filter := dialect.Unestimated(dialect.SQL{"internal_type = ", dialect.Bind(s.Type), " AND ", condition})
	if s.IntegrationID != 0 {
		filter = append(filter, " AND integration_id <= ", dialect.Bind(s.IntegrationID))
	}
	return table.Pages(func() (page []Stored, more bool, err error) {
		where := dialect.SQL{dialect.After(s.conn.Dialect, []string{"integration_id", "external_id"}, []any{m.IntegrationID, m.ExternalID}), " AND ", filter}
		err = s.conn.Query(dialect.SQL{
			"SELECT integration_id, external_id, internal_id, version, created_at, updated_at FROM ", s.store.mappings.Name, " AS " + Alias,
			" WHERE ", where, " ORDER BY integration_id, external_id", s.conn.Dialect.Page(table.PageSize),
		}, func() error {
			page = append(page, m)
			return nil
		}, &m.IntegrationID, &m.ExternalID, &m.Key, &m.Version, &m.CreatedAt, &m.UpdatedAt)
		return page, len(page) == table.PageSize, err
	})
}

// LiveMappings walks the mappings of a scope that are not tombstones.
func (s *Scope) LiveMappings() iter.Seq2[[]Stored, error] {
	return s.Walk(dialect.SQL{isLive})
}

// Dangling walks the live mappings whose row is gone.
func (s *Scope) Dangling() iter.Seq2[[]Stored, error] {
	t := &s.Table.SQL
	const internalID = Alias + ".internal_id"
	exact := s.sameKey(internalID)
	if len(t.Key) > 1 { // part by part, since the databases differ in how they spell JSON
		exact = ""
		for i, text := range t.PartTexts {
			exact += " AND " + s.conn.Dialect.Exact(s.conn.Dialect.Unpack(internalID, i)) + " = " + s.conn.Dialect.Exact(text)
		}
	}
	q := dialect.Subquery{From: t.Name, Where: dialect.SQL{t.HasKey(s.conn.Dialect, internalID), exact}, Outer: internalID}
	if t.Keyed {
		q.Search = s.Table.Columns().PrimaryKey()[0]
	}
	return s.Walk(dialect.SQL{isLive, " AND NOT ", s.conn.Dialect.Exists(q)})
}

// ByIntegration splits a page of mappings into the external IDs of each integration.
func ByIntegration(page []Stored) iter.Seq2[uint64, []string] {
	return func(yield func(uint64, []string) bool) {
		for len(page) > 0 {
			integrationID := page[0].IntegrationID
			var ids []string
			for ; len(page) > 0 && page[0].IntegrationID == integrationID; page = page[1:] {
				ids = append(ids, page[0].ExternalID)
			}
			if !yield(integrationID, ids) {
				return
			}
		}
	}
}
