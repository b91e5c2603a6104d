package table

import (
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// Columns are the columns of a table, in order. A table that does not exist has none.
type Columns []dialect.Column

// Find returns the named column, in any case if none has that very name.
func (columns Columns) Find(name string) (dialect.Column, bool) {
	at := slices.IndexFunc(columns, func(c dialect.Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(columns, func(c dialect.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return dialect.Column{}, false
	}
	return columns[at], true
}

// HasAll reports whether there is a column of each name.
func (columns Columns) HasAll(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, found := columns.Find(name)
		return !found
	})
}

// PrimaryKey returns the columns of the primary key, in its order.
func (columns Columns) PrimaryKey() Columns {
	key := slices.DeleteFunc(slices.Clone(columns), func(c dialect.Column) bool { return c.KeyOrder == 0 })
	slices.SortFunc(key, func(a, b dialect.Column) int { return a.KeyOrder - b.KeyOrder })
	return key
}

// ReadColumns reads the columns of several tables in one statement. The first is the plugin's mapping table.
func ReadColumns(c *conn.Conn, names ...dialect.Name) ([]Columns, error) {
	var (
		tables        = make([]Columns, len(names))
		tag, position int
		column        dialect.Column
	)
	union := dialect.Join(len(names), " UNION ALL ", func(i int) dialect.SQL { return c.Dialect.Columns(i, names[i], names[0]) })
	err := c.Query(dialect.SQL{union, " ORDER BY 1, 2"}, func() error {
		column.Quoted, column.Type = c.Dialect.Quote(column.Name), strings.ToLower(column.Type)
		c.Dialect.Describe(&column)
		tables[tag] = append(tables[tag], column)
		return nil
	}, append([]any{&tag, &position}, column.Dest()...)...)
	return tables, err
}

// Locate returns the full name under which the database knows a table, or the zero Name if there is none.
func Locate(c *conn.Conn, name dialect.Name) (found dialect.Name, err error) {
	err = c.Query(c.Dialect.Locate(name), nil, &found.Schema, &found.Table)
	return found, err
}
