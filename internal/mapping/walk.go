package mapping

import (
	"database/sql"
	"iter"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A Stored is a live row of the mapping table.
type Stored struct {
	Pointer
	CreatedAt, UpdatedAt sql.NullTime
}

// Walk walks, in primary-key order, the mappings of the scope that meet a condition on [Alias].
func (s *Scope) Walk(condition dialect.SQL) iter.Seq2[[]Stored, error] {
	filter := dialect.Unestimated(dialect.SQL{s.ofScope(), " AND ", condition})
	if s.IntegrationID != 0 {
		filter = append(filter, " AND integration_id <= ", dialect.Bind(s.IntegrationID))
	}
	var r reader
	m := Stored{Pointer: Pointer{IntegrationID: s.IntegrationID, Type: s.Type}}
	return table.Pages(func() (page []Stored, more bool, err error) {
		after := dialect.After(s.conn.Dialect, []string{"integration_id", "external_id"}, []any{m.IntegrationID, m.ExternalID})
		err = s.conn.Query(dialect.SQL{
			"SELECT integration_id, created_at, updated_at, " + readColumns + " FROM ", s.store.mappings.Name, " AS " + Alias,
			" WHERE ", after, " AND ", filter, " ORDER BY integration_id, external_id", s.conn.Dialect.Page(table.PageSize),
		}, func() error {
			m.ExternalID, m.Mapping = r.id.String, r.mapping()
			page = append(page, m)
			return nil
		}, append([]any{&m.IntegrationID, &m.CreatedAt, &m.UpdatedAt}, r.dest()...)...)
		return page, len(page) == table.PageSize, err
	})
}

// WalkVisible walks the live mappings, but for those whose rows anything may hide from this connection.
func (s *Scope) WalkVisible() iter.Seq2[[]Stored, error] {
	return func(yield func([]Stored, error) bool) {
		pages := s.Walk(dialect.SQL{IsLive})
		if _, err := s.Table.Filter(); err != nil {
			yield(nil, err)
			return
		}
		if s.Table.IsFiltered() || s.Table.Facts.MayHideRows {
			pages = s.onlyVisible(pages)
		}
		pages(yield)
	}
}

func (s *Scope) onlyVisible(pages iter.Seq2[[]Stored, error]) iter.Seq2[[]Stored, error] {
	return func(yield func([]Stored, error) bool) {
		for page, err := range pages {
			var visible map[string]bool
			if err == nil {
				visible, err = s.Table.VisibleKeys(keysOf(page))
			}
			if !yield(slices.DeleteFunc(page, func(m Stored) bool { return !visible[m.Key] }), err) || err != nil {
				return
			}
		}
	}
}

func keysOf(page []Stored) []string {
	keys := make([]string, len(page))
	for i, m := range page {
		keys[i] = m.Key
	}
	return keys
}

// Dangling walks the live mappings whose row is gone, or has been replaced by another with its key.
func (s *Scope) Dangling() iter.Seq2[[]Stored, error] {
	return func(yield func([]Stored, error) bool) {
		for page, err := range s.Walk(dialect.SQL{IsLive, " AND NOT ", s.hasRow(isNotReplaced(&s.Table.Creation))}) {
			if err == nil && len(page) > 0 {
				err = s.checkDangling(page)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(page, nil) {
				return
			}
		}
	}
}

// checkDangling makes sure that the mappings' rows were looked for in the right place and in the right way.
func (s *Scope) checkDangling(page []Stored) error {
	if s.Table.Facts.MayHideRows {
		return s.Table.HiddenError(page[0].Key)
	}
	if err := s.Table.CheckNotRedirected(); err != nil {
		return err
	}
	return s.checkKeyForm(keysOf(page))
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
