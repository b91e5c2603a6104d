package mapping

import (
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// CheckFormat returns [ErrNotMigrated] unless both tables are in the stored format. That keeps the
// plugin off a table in which "a" could find the mapping of "A".
func CheckFormat(c *conn.Conn) error {
	s := StoreOf(c.Config())
	tables, err := table.ReadColumns(c, s.Mappings, s.Integrations)
	if err != nil {
		return err
	}
	return s.checkFormat(c, tables[0], tables[1])
}

func (s *Store) checkFormat(c *conn.Conn, mappings, integrations table.Columns) error {
	const step = "run AutoMigrate with both of the plugin's models, migrate.Up or integrations migrate"
	switch {
	case len(mappings) == 0:
		return fmt.Errorf("%w: %s does not exist; %s", ErrNotMigrated, s.Mappings, step)
	case !IsOwnTable(c, mappings):
		return s.foreignTableError()
	case !mappings.HasAll("row_created_at", "tombstone_reason", "merged_into", "patches", "sweep"):
		return fmt.Errorf("%w: %s lacks the columns of stored format 2; %s", ErrNotMigrated, s.Mappings, step)
	case !integrations.HasAll("models", "models_revision"):
		return fmt.Errorf("%w: %s lacks the columns of stored format 2; %s", ErrNotMigrated, s.Integrations, step)
	}
	return nil
}

func (s *Store) foreignTableError() error {
	return fmt.Errorf("%w: %s has another shape, such as the Laravel package's; run migrate.Up", ErrNotMigrated, s.Mappings)
}

// IsOwnTable reports whether a mapping table with these columns is one that the plugin made or converted.
func IsOwnTable(c *conn.Conn, columns table.Columns) bool {
	externalID, _ := columns.Find("external_id")
	return columns.HasAll("version", "tombstoned_at") && HasPrimaryKey(columns) && c.Dialect.ExactIDs(externalID)
}

// HasPrimaryKey reports whether a mapping table's primary key is that of the stored format.
func HasPrimaryKey(columns table.Columns) bool {
	return slices.EqualFunc(columns.PrimaryKey(), []string{"integration_id", "external_id", "internal_type"},
		func(c dialect.Column, name string) bool { return c.Name == name })
}

// CheckAlterable returns [ErrNotMigrated] if there is a mapping table that AutoMigrate must not touch.
func CheckAlterable(c *conn.Conn) error {
	s := StoreOf(c.Config())
	tables, err := table.ReadColumns(c, s.Mappings)
	if err != nil || len(tables[0]) == 0 || IsOwnTable(c, tables[0]) {
		return err
	}
	return s.foreignTableError()
}
