package main

import (
	"maps"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A tally is a group with its place, and the numbers of its mappings.
type tally struct {
	group
	place
	total, live, merged int64
}

// inventory returns, in order, every group that has mappings or a record. It reads the whole mapping table.
func (d *database) inventory() ([]tally, error) {
	query := dialect.SQL{
		"SELECT integration_id, internal_type, COUNT(*), COUNT(CASE WHEN " + mapping.IsLive + " THEN 1 END),",
		" COUNT(CASE WHEN tombstoned_at IS NOT NULL THEN merged_into END) FROM ", d.store.Mappings.Quoted(d.conn.Dialect), " AS " + mapping.Alias,
	}
	if d.chosen != nil {
		query = append(query, " WHERE integration_id = ", dialect.Bind(d.chosen.ID))
	}
	byGroup := map[group]tally{}
	for _, in := range d.integrations {
		for mappingType := range d.records[in.ID] {
			g := group{in.ID, mappingType}
			byGroup[g] = tally{group: g}
		}
	}
	var t tally
	err := d.conn.Query(append(query, " GROUP BY integration_id, internal_type"), func() error {
		byGroup[t.group] = t
		return nil
	}, &t.integrationID, &t.mappingType, &t.total, &t.live, &t.merged)
	if err != nil {
		return nil, err
	}
	all := slices.SortedFunc(maps.Values(byGroup), func(a, b tally) int { return a.compare(b.group) })
	for i := range all {
		if all[i].place, err = d.place(all[i].group); err != nil {
			return nil, err
		}
	}
	return all, nil
}
