package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// keepApart is the way out for an application that is not the Laravel one's successor.
const keepApart = "to leave them to PHP, create the plugin's tables with AutoMigrate instead"

// findTakeover returns the tables of a Laravel table_prefix, if they are to become the plugin's. mappings and
// integrations are the columns of the tables that have the plugin's names.
func findTakeover(c *conn.Conn, mappings, integrations table.Columns) (laravel mapping.LaravelTables, takeOver bool, err error) {
	found, err := mapping.FindLaravelTables(c)
	if err != nil || len(found) == 0 {
		return laravel, false, err
	}
	if len(mappings) > 0 {
		return laravel, false, checkNotShadowed(c, found)
	}
	return found[0], true, checkTakeover(c, found, len(integrations) > 0)
}

// checkTakeover refuses unless there is one whole pair of tables, which only a rename can give the plugin's names.
func checkTakeover(c *conn.Conn, found []mapping.LaravelTables, nameTaken bool) error {
	own, laravel := mapping.StoreOf(c.Config()), found[0]
	switch {
	case len(found) > 1:
		var names []string
		for _, tables := range found {
			names = append(names, tables.Mappings.String())
		}
		return fmt.Errorf("%w: %s are all mapping tables of the Laravel package; rename the one to take over to %s, and its integrations to %s; %s",
			ErrRefused, strings.Join(names, ", "), own.Mappings, own.Integrations, keepApart)
	case laravel.Reachable:
		return fmt.Errorf("%w: %s and %s are the Laravel package's; to convert them where they are, set the table prefix to %q, "+
			"or else rename them to %s and %s; %s",
			ErrRefused, laravel.Integrations, laravel.Mappings, laravel.TablePrefix, own.Integrations, own.Mappings, keepApart)
	case nameTaken:
		return fmt.Errorf("%w: %s and %s are the Laravel package's, and cannot take the plugin's names because %s exists; "+
			"rename or drop that table, or set a table prefix", ErrRefused, laravel.Integrations, laravel.Mappings, own.Integrations)
	}
	located, err := table.Locate(c, laravel.Integrations)
	if err == nil && located.Table == "" {
		return fmt.Errorf("%w: %s is the Laravel package's, but there is no %s; give its table of integrations that name",
			ErrRefused, laravel.Mappings, laravel.Integrations)
	}
	return err
}

// checkNotShadowed refuses a mapping table that is empty while one of Laravel's is not, as the first sync would
// make every row again. It does not drop the empty table: a plan may be run later, or on another database.
func checkNotShadowed(c *conn.Conn, found []mapping.LaravelTables) error {
	own := mapping.StoreOf(c.Config())
	if inUse, err := hasRows(c, own.Mappings); err != nil || inUse {
		return err
	}
	for _, laravel := range slices.DeleteFunc(found, func(t mapping.LaravelTables) bool { return t.Reachable }) {
		mapped, err := hasRows(c, laravel.Mappings)
		if err != nil {
			return err
		}
		if mapped {
			return fmt.Errorf("%w: %s is empty, and the Laravel package's mappings are in %s; to take that and %s over, "+
				"drop or rename %s and %s, and migrate again; %s",
				ErrRefused, own.Mappings, laravel.Mappings, laravel.Integrations, own.Mappings, own.Integrations, keepApart)
		}
	}
	return nil
}

func hasRows(c *conn.Conn, name dialect.Name) (found bool, err error) {
	err = c.Query(dialect.SQL{"SELECT true FROM ", name.Quoted(c.Dialect), " LIMIT 1"}, nil, &found)
	return found, err
}

// renameSteps give Laravel's tables the plugin's names, both or neither. Foreign keys to them follow.
func renameSteps(c *conn.Conn, laravel mapping.LaravelTables) []Step {
	d, own := c.Dialect, mapping.StoreOf(c.Config())
	reason := fmt.Sprintf("rename %s and %s to %s and %s", laravel.Integrations, laravel.Mappings, own.Integrations, own.Mappings)
	if d == dialect.Postgres() || d == dialect.SQLite() {
		return []Step{
			{reason, "ALTER TABLE " + laravel.Integrations.Quoted(d) + " RENAME TO " + d.Quote(own.Integrations.Table)},
			{reason, "ALTER TABLE " + laravel.Mappings.Quoted(d) + " RENAME TO " + d.Quote(own.Mappings.Table)},
		}
	}
	return []Step{{reason, fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %s",
		laravel.Integrations.Quoted(d), own.Integrations.Quoted(d), laravel.Mappings.Quoted(d), own.Mappings.Quoted(d))}}
}
