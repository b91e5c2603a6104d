package mapping

import (
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// LaravelTables are the two tables that the Laravel package makes for a table_prefix: for "connector", they are
// connectors and connector_mappings.
type LaravelTables struct {
	Integrations, Mappings dialect.Name
	// Reachable means that a naming strategy with TablePrefix would give the plugin's tables these very names.
	Reachable   bool
	TablePrefix string
}

const usualMappings = "integration_mappings"

// FindLaravelTables returns the Laravel package's mapping tables that do not have the name of the plugin's, each
// with the name that its table of integrations should have.
func FindLaravelTables(c *conn.Conn) ([]LaravelTables, error) {
	own := StoreOf(c.Config()).Mappings
	names, err := tablesBeside(c, own)
	if err != nil {
		return nil, err
	}
	var all []LaravelTables
	for _, name := range names {
		prefix, isMappings := strings.CutSuffix(name, "_mappings")
		if !isMappings || name == own.Table {
			continue
		}
		found := LaravelTables{Integrations: dialect.Name{Schema: own.Schema, Table: prefix + "s"}, Mappings: dialect.Name{Schema: own.Schema, Table: name}}
		found.TablePrefix, found.Reachable = strings.CutSuffix(found.Mappings.String(), usualMappings)
		found.Reachable = found.Reachable && strings.HasSuffix(own.Table, usualMappings)
		tables, err := table.ReadColumns(c, found.Mappings)
		if err != nil {
			return nil, err
		}
		// A converted table belongs to the application with its prefix. If there can be none, its migration was cut short.
		inUse := found.Reachable && IsOwnTable(c, tables[0])
		if !inUse && tables[0].HasAll("id", "integration_id", "external_id", "internal_type", "internal_id") {
			all = append(all, found)
		}
	}
	return all, nil
}

// tablesBeside returns, in order, the names of the tables that are found in the same way as another.
func tablesBeside(c *conn.Conn, other dialect.Name) (names []string, err error) {
	var name string
	err = c.Query(c.Dialect.Tables(other.Schema), func() error {
		names = append(names, name)
		return nil
	}, &name)
	slices.Sort(names)
	return names, err
}
