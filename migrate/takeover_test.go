package migrate_test

import (
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// givePrefix gives the tables that laravel makes the names that a table_prefix would.
func givePrefix(t *testing.T, db *gorm.DB, prefix string) {
	t.Helper()
	Exec(t, db, "ALTER TABLE integrations RENAME TO "+prefix+"s", "ALTER TABLE integration_mappings RENAME TO "+prefix+"_mappings")
}

func withTablePrefix(t *testing.T, d Database, prefix string) *gorm.DB {
	t.Helper()
	return d.Open(t, gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: prefix}}, integrations.Plugin{})
}

func tableNames(t *testing.T, db *gorm.DB) []string {
	t.Helper()
	names, err := db.Migrator().GetTables()
	Must(t, err)
	return slices.Sorted(slices.Values(slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "sqlite_") })))
}

func TestUpTakesOverATablePrefix(t *testing.T) {
	for name, takeOver := range map[string]func(t *testing.T, db *gorm.DB){
		"by three at once": func(t *testing.T, db *gorm.DB) {
			Together(t, 3, func(int) error { return migrate.Up(t.Context(), db) })
		},
		"cut short before the rename": func(t *testing.T, db *gorm.DB) {
			for _, step := range plan(t, db) {
				if strings.HasPrefix(step.Reason, "rename") {
					break
				}
				Exec(t, db, step.SQL)
			}
			Must(t, migrate.Up(t.Context(), db))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				db := laravel(t, d, "utf8mb4")
				before, tables := contents(t, db), tableNames(t, db)
				givePrefix(t, db, "connector")
				takeOver(t, db)

				db = d.With(d.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)")).Open(t, gorm.Config{}, integrations.Plugin{})
				checkCurrent(t, db)
				Equal(t, [][]string{contents(t, db), tableNames(t, db)}, [][]string{before, tables})
				Equal(t, db.Migrator().HasIndex("integration_mappings", "added_by_the_app"), true)
				Must(t, errorOf(migrate.RenameType(t.Context(), db, ticketClass, &Ticket{})))
				in := findOrCreate(t, db, "acme")
				upsert(t, db, in, "001Ab", "one", integrations.Unchanged)
				upsert(t, db, in, "001AB", "three", integrations.Created)
				Must(t, db.Delete(in).Error)
				Equal(t, Count(t, db, "integration_logs"), 0) // its foreign key has followed
			})
		})
	}
}

func TestUpRefusesATakeoverThatNeedsAGuess(t *testing.T) {
	for wayOut, statement := range map[string]string{
		"connector_mappings, link_mappings are all": "CREATE TABLE link_mappings (id int, integration_id int, external_id text, internal_type text, internal_id text)",
		"because integrations exists":               "CREATE TABLE integrations (id int)",
		"there is no connectors":                    "ALTER TABLE connectors RENAME TO elsewhere",
		"connectors with ids 1 and 3":               "INSERT INTO connectors (provider, name) VALUES ('zendesk', 'acme')",
	} {
		t.Run(wayOut, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				db := laravel(t, d, "utf8mb4")
				givePrefix(t, db, "connector")
				Exec(t, db, statement)
				before := tableNames(t, db)
				Fails(t, migrate.Up(t.Context(), db), migrate.ErrRefused, wayOut)
				Equal(t, []any{tableNames(t, db), db.Migrator().HasColumn("connector_mappings", "version")}, []any{before, false})
			})
		})
	}
}

func TestUpRefusesEmptyTablesBesideLaravels(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		givePrefix(t, laravel(t, d, "utf8mb4"), "connector")
		db := withTablePrefix(t, d, "go_")
		Must(t, db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{}))
		Fails(t, migrate.Up(t.Context(), db), migrate.ErrRefused, "connector_mappings", "drop or rename go_integration_mappings and go_integrations")

		upsert(t, db, findOrCreate(t, db, "acme"), "a", "a", integrations.Created)
		Equal(t, plan(t, db), nil) // tables that are in use are the application's choice

		Exec(t, db, "DROP TABLE go_integration_mappings", "DROP TABLE go_integrations")
		Must(t, migrate.Up(t.Context(), db))
		Equal(t, Count(t, db, "go_integration_mappings"), 3)
	})
}

func TestUpDoesNotRenameWhatATablePrefixWouldReach(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := laravel(t, d, "utf8mb4")
		Fails(t, migrate.Up(t.Context(), withTablePrefix(t, d, "go_")), migrate.ErrRefused, `table prefix to ""`)
		givePrefix(t, db, "app_integration")
		Fails(t, migrate.Up(t.Context(), db), migrate.ErrRefused, `table prefix to "app_"`)

		Must(t, migrate.Up(t.Context(), withTablePrefix(t, d, "app_")))
		Must(t, migrate.Up(t.Context(), db)) // converted tables are another application's
		Equal(t, []int{Count(t, db, "app_integration_mappings"), Count(t, db, "integration_mappings")}, []int{3, 0})
	})
}

func TestUpIgnoresOtherTablesOfMappings(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		Exec(t, db, "CREATE TABLE field_mappings (id int, integration_id int, external_id text)")
		Must(t, migrate.Up(t.Context(), db))
		Equal(t, tableNames(t, db), []string{"field_mappings", "integration_mappings", "integrations"})
	})
}

func TestNameThatLaravelStoredWithATrailingSpace(t *testing.T) {
	for _, kind := range []Kind{MySQL, MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			db := laravel(t, New(t, kind), "utf8mb4")
			Exec(t, db, "UPDATE integrations SET name = 'acme ' WHERE id = 1")
			Must(t, migrate.Up(t.Context(), db))
			Fails(t, errorOf(integrations.FindOrCreate(t.Context(), db, "zendesk", "acme")), integrations.ErrInvalidIntegration, `"acme "`, "remove the space")
			Exec(t, db, "UPDATE integrations SET name = 'acme' WHERE id = 1")
			Equal(t, findOrCreate(t, db, "acme").ID, 1)
		})
	}
}
