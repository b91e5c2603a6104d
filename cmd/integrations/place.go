package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A group is the mappings of one integration and one type.
type group struct {
	integrationID uint64
	mappingType   string
}

func (g group) compare(other group) int {
	return cmp.Or(cmp.Compare(g.integrationID, other.integrationID), cmp.Compare(g.mappingType, other.mappingType))
}

// A place is the table that holds the rows of a group.
type place struct {
	name   dialect.Name // with a schema only if this connection needs one
	full   dialect.Name // with its schema, or the zero Name if that is not known
	layout table.Layout // the zero Layout if no model is recorded
	doubt  doubt
}

// A doubt is why a group's rows cannot be looked for.
type doubt int

const (
	noDoubt       doubt = iota
	noTable             // nothing records the type, and no table has its name
	tableGone           // the recorded table no longer exists
	unknownTenant       // several schemas may have the table, and nothing records which is meant
)

// problem says what is wrong with a type's place and what to do about it, or returns "".
func (p place) problem(mappingType string) string {
	rename := "run " + renameCommand(mappingType)
	switch p.doubt {
	case noTable:
		return "the type names no table; " + rename
	case tableGone:
		if dialect.ParseName(mappingType).Table != p.name.Table { // the model chose its type, and so keeps it
			return fmt.Sprintf("its table %s is gone; if that was renamed, the integration's next write will follow it", p.name)
		}
		return fmt.Sprintf("its table %s is gone; if that was renamed, %s", p.name, rename)
	case unknownTenant:
		return fmt.Sprintf("nothing records which schema's %s it means; the integration's next write will", p.name)
	default:
		return ""
	}
}

func renameCommand(mappingType string) string {
	return "integrations rename-type " + shellWord(mappingType) + " TABLE"
}

// place goes by the integration's own record, if a write has completed that.
func (d *database) place(g group) (place, error) {
	recorded, isRecorded := d.records[g.integrationID][g.mappingType]
	switch {
	case !isRecorded:
		return d.sharedPlace(g.mappingType)
	case recorded.Schema == nil:
		return d.placeByName(dialect.ParseName(recorded.Table), recorded.Layout)
	}
	home, err := d.locate(d.store.Mappings)
	if err != nil {
		return place{}, err
	}
	p := place{name: dialect.ParseName(recorded.Table), layout: recorded.Layout}
	p.full = dialect.Name{Schema: cmp.Or(*recorded.Schema, home.Schema), Table: p.name.Table}
	meant, err := d.locate(p.full)
	if err != nil {
		return place{}, err
	}
	found, err := d.locate(p.name)
	if found != meant || meant.Table == "" && *recorded.Schema != "" {
		p.name = p.full
	}
	if meant.Table == "" {
		p.doubt = tableGone
	}
	return p, err
}

// sharedPlace is for an integration with no record of a type, as one is until its first write. It goes by the
// other integrations' records if they agree, and otherwise takes the type for a table's name.
func (d *database) sharedPlace(mappingType string) (p place, err error) {
	if p, known := d.shared[mappingType]; known {
		return p, nil
	}
	recorded, agreed := d.agreedRecord(mappingType)
	if !agreed {
		recorded = mapping.RecordedModel{Table: mappingType}
	}
	p, err = d.placeByName(dialect.ParseName(recorded.Table), recorded.Layout)
	if err == nil {
		d.shared[mappingType] = p
	}
	return p, err
}

func (d *database) agreedRecord(mappingType string) (first mapping.RecordedModel, agreed bool) {
	for _, models := range d.records {
		recorded, isRecorded := models[mappingType]
		switch {
		case !isRecorded:
		case agreed && (recorded.Table != first.Table || !slices.Equal(recorded.Key, first.Key)):
			return first, false
		case !agreed || recorded.CreatedAt != "": // a fuller model says more
			first, agreed = recorded, true
		}
	}
	return first, agreed
}

// placeByName is for a table whose schema is not recorded. The name must lead every connection to one table.
func (d *database) placeByName(name dialect.Name, layout table.Layout) (place, error) {
	p := place{name: name, layout: layout}
	full, err := d.locate(name)
	if err != nil {
		return p, err
	}
	if full.Table == "" || layout.Key == nil && full.Table != name.Table { // the database may ignore case, and a type does not
		elsewhere, err := d.isInAnotherSchema(name)
		switch {
		case elsewhere:
			p.doubt = unknownTenant
		case layout.Key == nil:
			p.doubt = noTable
		default:
			p.doubt = tableGone
		}
		return p, err
	}
	tables, err := table.ReadColumns(d.conn, d.store.Mappings, name)
	if len(tables[1]) > 0 && tables[1][0].Table.HasTwins {
		p.doubt = unknownTenant
	} else {
		p.full = full
	}
	return p, err
}

// isInAnotherSchema reports whether a name that leads this connection nowhere may lead a tenant's to a table.
func (d *database) isInAnotherSchema(name dialect.Name) (found bool, err error) {
	query := d.conn.Dialect.InAnySchema(name.Table, d.store.Mappings)
	if query == nil || name.Schema != "" || !d.canExist(name) {
		return false, nil
	}
	err = d.conn.Query(query, nil, &found)
	return found, err
}

// bind returns the scope of a group whose place is not in doubt. key is the value of --key, or "".
func (d *database) bind(g group, p place, key string) (*mapping.Scope, error) {
	named := table.Named{Name: p.name.String(), Type: g.mappingType, Key: key}
	id := fmt.Sprintf("%#v %#v", named, p.layout)
	if d.scopes[id] == nil {
		scope, err := mapping.BindLayout(d.conn, named, p.layout)
		if err != nil {
			return nil, err
		}
		d.scopes[id] = scope
	}
	return d.scopes[id].Of(g.integrationID), nil
}
