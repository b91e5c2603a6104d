package store

import (
	"database/sql"
	"fmt"
	"iter"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A Stored is a row of the mapping table.
type Stored struct {
	IntegrationID        uint64
	ExternalID, Key      string
	Version              sql.NullInt64
	CreatedAt, UpdatedAt sql.NullTime
}

const isLive = mappingAlias + ".tombstoned_at IS NULL AND " + mappingAlias + ".internal_id <> ''"

// mappingPages walks, in primary-key order, the mappings of a scope that meet a condition.
func (s *Session) mappingPages(scope Scope, condition dialect.SQL) iter.Seq2[[]Stored, error] {
	m := Stored{IntegrationID: scope.IntegrationID}
	filter := unestimated(dialect.SQL{"internal_type = ", dialect.Bind(scope.Type), " AND ", condition})
	if scope.IntegrationID != 0 {
		filter = append(filter, " AND integration_id <= ", dialect.Bind(scope.IntegrationID))
	}
	return pages(func() (page []Stored, more bool, err error) {
		where := dialect.SQL{dialect.After(s.Dialect, []string{"integration_id", "external_id"}, []any{m.IntegrationID, m.ExternalID}), " AND ", filter}
		err = s.Query(dialect.SQL{
			"SELECT integration_id, external_id, internal_id, version, created_at, updated_at FROM ", s.mappings, " AS " + mappingAlias,
			" WHERE ", where, " ORDER BY integration_id, external_id", fmt.Sprintf(s.Traits.PageLimit, scanPage),
		}, func() error {
			page = append(page, m)
			return nil
		}, &m.IntegrationID, &m.ExternalID, &m.Key, &m.Version, &m.CreatedAt, &m.UpdatedAt)
		return page, len(page) == scanPage, err
	})
}

// LiveMappings walks the mappings of a scope that are not tombstones.
func (s *Session) LiveMappings(scope Scope) iter.Seq2[[]Stored, error] {
	return s.mappingPages(scope, dialect.SQL{isLive})
}

// Dangling walks the live mappings, of every integration, whose row is gone.
func (s *Session) Dangling(t *Table) iter.Seq2[[]Stored, error] {
	const internalID = mappingAlias + ".internal_id"
	exact := s.sameKey(t, internalID, false)
	if len(t.Key) > 1 { // part by part, since the databases differ in how they spell JSON
		exact = ""
		for i, text := range t.PartTexts {
			exact += " AND " + s.Dialect.Exact(s.Dialect.Unpack(internalID, i)) + " = " + s.Dialect.Exact(text)
		}
	}
	q := dialect.Subquery{From: t.Name, Where: dialect.SQL{t.HasKey(s.Dialect, internalID), exact}, Outer: internalID}
	if t.Keyed {
		q.Search = t.columns.PrimaryKey()[0]
	}
	return s.mappingPages(Scope{Type: t.Type}, dialect.SQL{isLive, " AND NOT ", s.Dialect.Exists(q)})
}

// Overlap walks the mappings of the type from whose external ID is also mapped for the type to.
func (s *Session) Overlap(from, to string) iter.Seq2[[]Stored, error] {
	return s.mappingPages(Scope{Type: from}, s.Dialect.Exists(dialect.Subquery{
		From: s.mappings + " o", Outer: mappingAlias + ".internal_id",
		Where: dialect.SQL{
			"o.integration_id = " + mappingAlias + ".integration_id AND o.external_id = " + mappingAlias + ".external_id",
			" AND o.internal_type = ", dialect.Bind(to),
		},
	}))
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

// Retype moves every mapping of one type to another.
func (s *Session) Retype(from, to string) (int64, error) {
	return s.Exec(dialect.SQL{"UPDATE ", s.mappings, " SET internal_type = ", dialect.Bind(to), " WHERE internal_type = ", dialect.Bind(from)})
}
