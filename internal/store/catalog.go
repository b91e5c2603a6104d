package store

import (
	"fmt"
	"slices"
	"strings"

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

// PrimaryKey returns the columns of the primary key, in its order.
func (columns Columns) PrimaryKey() Columns {
	key := slices.DeleteFunc(slices.Clone(columns), func(c dialect.Column) bool { return c.KeyOrder == 0 })
	slices.SortFunc(key, func(a, b dialect.Column) int { return a.KeyOrder - b.KeyOrder })
	return key
}

// Columns reads the columns of several tables in one statement.
func (s *Session) Columns(tables ...dialect.Name) ([]Columns, error) {
	var (
		shapes        = make([]Columns, len(tables))
		tag, position int
		c             dialect.Column
	)
	union := dialect.Join(len(tables), " UNION ALL ", func(i int) dialect.SQL { return s.Dialect.Columns(i, tables[i]) })
	err := s.Query(dialect.SQL{union, " ORDER BY 1, 2"}, func() error {
		c.Quoted, c.Type = s.Dialect.Quote(c.Name), strings.ToLower(c.Type)
		s.Dialect.Describe(&c)
		shapes[tag] = append(shapes[tag], c)
		return nil
	}, &tag, &position, &c.Name, &c.Type, &c.Cast, &c.Collation, &c.KeyOrder, &c.Table.UniqueIndex, &c.Table.Triggers, &c.Index)
	return shapes, err
}

// CheckFormat returns [ErrNotMigrated] unless the mapping table is in the stored format.
func (s *Session) CheckFormat() error {
	shapes, err := s.Columns(s.Mappings)
	if err != nil {
		return err
	}
	return s.checkFormat(shapes[0])
}

// checkFormat keeps the plugin off a table in which "a" could find the mapping of "A".
func (s *Session) checkFormat(columns Columns) error {
	if len(columns) == 0 {
		return fmt.Errorf("%w: %s does not exist; run AutoMigrate, migrate.Up or integrations migrate", ErrNotMigrated, s.Mappings)
	}
	if !s.InFormat(columns) {
		return fmt.Errorf("%w: %s has another shape, such as the Laravel package's; run migrate.Up", ErrNotMigrated, s.Mappings)
	}
	return nil
}

// InFormat reports whether a mapping table with these columns is one that the plugin can use.
func (s *Store) InFormat(columns Columns) bool {
	externalID, _ := columns.Find("external_id")
	_, versioned := columns.Find("version")
	_, tombstones := columns.Find("tombstoned_at")
	return versioned && tombstones && columns.HasMappingKey() && s.Dialect.ExactIDs(externalID)
}

// HasMappingKey reports whether the primary key is that of the stored format.
func (columns Columns) HasMappingKey() bool {
	return slices.EqualFunc(columns.PrimaryKey(), []string{"integration_id", "external_id", "internal_type"},
		func(c dialect.Column, name string) bool { return c.Name == name })
}

// CheckAlterable is CheckFormat, except that the mapping table may be missing.
func (s *Session) CheckAlterable() error {
	shapes, err := s.Columns(s.Mappings)
	if err != nil || len(shapes[0]) == 0 {
		return err
	}
	return s.checkFormat(shapes[0])
}
