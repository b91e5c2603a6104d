package main

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// hits are the external IDs that a search has found in each group.
type hits map[group][]string

// findIDs asks each integration in turn, since the primary key starts with the integration.
func (d *database) findIDs(ids []string) (hits, error) {
	found := hits{}
	for _, in := range d.integrations {
		where := dialect.SQL{"integration_id = ", d.conn.Dialect.BindUnplanned(in.ID)}
		if err := d.probe(found, dialect.Probe{Column: "external_id", Values: ids, Index: "PRIMARY", Where: where}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// findKey finds the mappings that hold a key in any of the ways that it may be spelled.
func (d *database) findKey(key string) (hits, error) {
	tables, err := table.ReadColumns(d.conn, d.store.Mappings)
	if err != nil {
		return nil, err
	}
	internalID, _ := tables[0].Find("internal_id")
	where := dialect.SQL{"true"}
	if d.chosen != nil { // the sum keeps planners off the primary key
		where = dialect.SQL{"integration_id + 0 = ", dialect.Bind(d.chosen.ID)}
	}
	found, spellings := hits{}, []string{key, plainKey(key), strings.ToLower(key), strings.ToUpper(key)}
	return found, d.probe(found, dialect.Probe{Column: "internal_id", Values: spellings, Index: internalID.Index, Where: where})
}

func (d *database) probe(found hits, p dialect.Probe) error {
	p.Select, p.Table = "integration_id, internal_type, external_id", d.store.Mappings.Quoted(d.conn.Dialect)
	values := slices.Compact(slices.Sorted(slices.Values(p.Values)))
	values = slices.DeleteFunc(values, func(value string) bool { return !mapping.Storable(value) })
	var g group
	var id string
	for p.Values = range slices.Chunk(values, conn.ChunkSize) {
		err := d.conn.Query(d.conn.Dialect.Find(p), func() error {
			found[g] = append(found[g], id)
			return nil
		}, &g.integrationID, &g.mappingType, &id)
		if err != nil {
			return err
		}
	}
	return nil
}

// plainKey spells a composite key as internal_id does, whatever spaces and escapes it was typed with.
func plainKey(key string) string {
	var parts []string
	if json.Unmarshal([]byte(key), &parts) != nil || len(parts) < 2 {
		return key
	}
	return keytext.Join(parts)
}
