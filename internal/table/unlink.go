package table

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// deleteLinks removes the many-to-many links of rows. The model need not declare them: any that GORM has
// parsed may, from either side.
func (t *Table) deleteLinks(rows []*model.Row) error {
	sides := t.linkSides()
	if len(sides) > 0 && !t.UniqueKey { // the links of a key that other rows have too may be theirs
		counts, err := t.countByKey(model.Keys(rows), nil)
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(slices.Clone(rows), func(row *model.Row) bool { return counts[row.Key] > 1 })
	}
	for _, side := range sides {
		if err := t.deleteSide(side, rows); err != nil {
			return err
		}
	}
	return nil
}

// A linkSide is the columns of a join table that refer to one end of its links.
type linkSide struct {
	join       *schema.Schema
	columns    []string
	table      string   // to which they refer
	referenced []string // its columns
}

func (t *Table) sideOf(relation *schema.Relationship, own bool) linkSide {
	side := linkSide{join: relation.JoinTable, table: relation.FieldSchema.Table}
	if own {
		side.table = relation.Schema.Table
	}
	for _, reference := range relation.References {
		if reference.OwnPrimaryKey == own && reference.PrimaryKey != nil {
			side.columns = append(side.columns, t.conn.Dialect.Quote(reference.ForeignKey.DBName))
			side.referenced = append(side.referenced, reference.PrimaryKey.DBName)
		}
	}
	return side
}

// linkSides returns the sides of join tables that refer to this table alone. Columns that several tables share
// do not say whose link is whose.
func (t *Table) linkSides() (sides []linkSide) {
	ours, shared := map[string]linkSide{}, map[string]bool{}
	for _, parsed := range conn.ParsedSchemas(t.conn.Statement()) {
		for _, relation := range parsed.Relationships.Many2Many {
			for _, side := range []linkSide{t.sideOf(relation, true), t.sideOf(relation, false)} {
				name := side.join.Table + " " + strings.Join(side.columns, ",")
				if side.table == t.Model.Schema.Table {
					ours[name] = side
				} else {
					shared[name] = true
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if !shared[name] {
			sides = append(sides, ours[name])
		}
	}
	return sides
}

func (t *Table) deleteSide(side linkSide, rows []*model.Row) error {
	join, fields := side.join, make([]*model.Field, len(side.referenced))
	for i, column := range side.referenced {
		fields[i] = t.Model.Field(column)
	}
	if len(rows) == 0 || slices.Contains(fields, nil) {
		return nil
	}
	if _, exists := t.linkTables.Load(join.Table); !exists { // a model may be parsed and never migrated
		found, err := Locate(t.conn, dialect.ParseName(join.Table))
		if err != nil || found.Table == "" {
			return err
		}
		t.linkTables.Store(join.Table, true)
	}
	tuples, err := t.tuples(fields, rows)
	if err != nil {
		return err
	}
	links := t.conn.Statement().Table(join.Table).Unscoped().Where(dialect.OneOf(side.columns, tuples))
	return links.Delete(reflect.New(join.ModelType).Interface()).Error
}
