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
	schema := dialect.Bind(other.Schema)
	var query dialect.SQL
	switch c.Dialect {
	case dialect.Postgres():
		query = dialect.SQL{
			"SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND relname LIKE '%mappings'",
			" AND (nspname::text = ", schema, " OR ", schema, " = '' AND pg_table_is_visible(c.oid))",
		}
	case dialect.SQLite():
		query = dialect.SQL{"SELECT name FROM ", dialect.Name{Schema: other.Schema, Table: "sqlite_master"}.Quoted(c.Dialect), " WHERE type = 'table'"}
	default:
		query = dialect.SQL{"SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = ", "DATABASE()"}
		if other.Schema != "" {
			query[1] = schema
		}
	}
	var name string
	err = c.Query(query, func() error {
		names = append(names, name)
		return nil
	}, &name)
	slices.Sort(names)
	return names, err
}
