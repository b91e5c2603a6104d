package migrate_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

const ticketClass = `App\Models\Ticket`

// laravel makes the Laravel package's tables as its schema builder spells them, with a few rows.
func laravel(t *testing.T, d Database, charset string) *gorm.DB {
	t.Helper()
	db := d.With(d.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)")).Open(t, gorm.Config{}, integrations.Plugin{})
	types := strings.NewReplacer(
		"<id>", d.Pick("bigserial not null primary key", "bigint unsigned not null auto_increment primary key", "integer primary key autoincrement not null"),
		"<ref>", d.Pick("bigint", "bigint unsigned", "integer"),
		"<255>", d.Pick("varchar(255)", "varchar(255)", "varchar"),
		"<500>", d.Pick("varchar(500)", "varchar(500)", "varchar"),
		"<json>", d.Pick("json", "json", "text"),
		"<time>", d.Pick("timestamp(0) without time zone null", "timestamp null", "datetime"),
		"<options>", d.Pick("", "default character set "+charset, ""),
		"'", d.Pick(`"`, "`", `"`), "~", "'",
	)
	for _, statement := range []string{
		`create table 'integrations' ('id' <id>, 'provider' <255> not null, 'name' <255> not null, 'credentials' text,
			'health_status' <255> not null default ~healthy~, 'created_at' <time>, 'updated_at' <time>) <options>`,
		`create table 'integration_mappings' ('id' <id>, 'integration_id' <ref> not null, 'external_id' <500> not null,
			'internal_type' ` + d.Pick("<255>", "varchar(200)", "<255>") + ` not null, 'internal_id' <255> not null, 'metadata' <json>, 'created_at' <time>, 'updated_at' <time>,
			constraint 'integration_mappings_integration_id_foreign' foreign key ('integration_id') references 'integrations' ('id') on delete cascade) <options>`,
		`create table 'integration_logs' ('id' <id>, 'integration_id' <ref> not null,
			foreign key ('integration_id') references 'integrations' ('id') on delete cascade)`,
		d.Pick("alter table 'integration_mappings' add constraint 'integration_mappings_ext_int_unique' unique",
			"alter table 'integration_mappings' add unique 'integration_mappings_ext_int_unique'",
			"create unique index 'integration_mappings_ext_int_unique' on 'integration_mappings'") + " ('integration_id', 'external_id', 'internal_type')",
		"create index 'integration_mappings_internal_type_internal_id_index' on 'integration_mappings' ('internal_type', 'internal_id')",
		"create index 'added_by_the_app' on 'integration_mappings' ('updated_at')",
	} {
		Exec(t, db, types.Replace(statement))
	}
	Must(t, db.AutoMigrate(&Ticket{}))
	Exec(t, db,
		"INSERT INTO integrations (provider, name, credentials, created_at) VALUES ('zendesk', 'acme', 'secret', '2024-05-06 07:08:09'), ('stripe', 'acme', NULL, NULL)",
		"INSERT INTO integration_logs (integration_id) VALUES (1)",
		"INSERT INTO tickets (title) VALUES ('one'), ('two')")
	Must(t, db.Exec(`INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id, metadata, created_at)
		VALUES (1, '001Ab', ?, '1', '{"a": 1}', '2024-05-06 07:08:09'), (1, ?, ?, '2', NULL, NULL), (2, 'x', 'tickets', '2', NULL, NULL)`,
		ticketClass, strings.Repeat("é", 500), ticketClass).Error)
	return db
}

// contents returns every value that Laravel stored.
func contents(t *testing.T, db *gorm.DB) (lines []string) {
	t.Helper()
	for table, columns := range map[string]string{
		"integrations":         "id, provider, name, credentials, health_status",
		"integration_mappings": "id, integration_id, external_id, internal_type, internal_id, metadata",
	} {
		var rows []struct {
			ID, IntegrationID                                                  int
			Provider, Name, HealthStatus, ExternalID, InternalType, InternalID string
			Credentials, Metadata                                              sql.NullString
			CreatedAt, UpdatedAt                                               sql.NullTime
		}
		Must(t, db.Raw("SELECT "+columns+", created_at, updated_at FROM "+table).Scan(&rows).Error)
		for _, row := range rows {
			row.CreatedAt.Time = row.CreatedAt.Time.UTC()
			lines = append(lines, fmt.Sprint(table, row))
		}
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(Count(t, db, "integration_logs")))
}

func TestUpConvertsLaravelTables(t *testing.T) {
	for _, charset := range []string{"utf8mb4 collate utf8mb4_unicode_ci", "latin1"} {
		t.Run(charset, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				db := laravel(t, d, charset)
				before := contents(t, db)
				Together(t, 3, func(int) error { return migrate.Up(t.Context(), db) })
				db = d.With(d.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)")).Open(t, gorm.Config{}, integrations.Plugin{})
				checkCurrent(t, db)
				Equal(t, contents(t, db), before)
				for index, want := range map[string]bool{"added_by_the_app": true, "integration_mappings_ext_int_unique": false} {
					Equal(t, db.Migrator().HasIndex("integration_mappings", index), want)
				}

				renamed, err := migrate.RenameType(t.Context(), db, ticketClass, &Ticket{})
				Must(t, err)
				in := findOrCreate(t, db, "acme")
				Equal(t, []any{renamed, in.ID, findOrCreate(t, db, "ACME").ID > 2}, []any{int64(2), uint64(1), true})
				upsert(t, db, in, "001Ab", "one", integrations.Unchanged)
				upsert(t, db, in, strings.Repeat("é", 500), "two", integrations.Unchanged)
				upsert(t, db, in, "001AB", "three", integrations.Created)
				Must(t, errorOf(in.RemapExternalID(t.Context(), db, "001Ab", &Ticket{ID: 2})))
				Equal(t, Count(t, db, "integration_mappings WHERE metadata IS NOT NULL AND id = 1"), 1)
				Must(t, db.Delete(in).Error)
				Equal(t, Count(t, db, "integration_mappings"), 1)
			})
		})
	}
}

func TestLaravelTablesAreLeftAloneUntilUp(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := laravel(t, d, "utf8mb4")
		before, steps := contents(t, db), plan(t, db)
		for _, model := range []any{&integrations.Integration{}, &integrations.IntegrationMapping{}} {
			Fails(t, db.AutoMigrate(model), integrations.ErrNotMigrated, "migrate.Up")
		}
		in := &integrations.Integration{ID: 2}
		Fails(t, errorOf(integrations.Resolve[Ticket](t.Context(), db, in, "X")), integrations.ErrNotMigrated)
		Fails(t, errorOf(in.UpsertByExternalID(t.Context(), db, "X", &Ticket{}, title)), integrations.ErrNotMigrated)
		Fails(t, errorOf(integrations.FindOrCreate(t.Context(), db, "zendesk", "ACME")), integrations.ErrNotMigrated)
		Fails(t, db.Transaction(func(tx *gorm.DB) error {
			return errorOf(integrations.FindOrCreate(t.Context(), tx, "zendesk", "acme"))
		}), integrations.ErrNotMigrated)
		Equal(t, contents(t, db), before)
		Equal(t, plan(t, db), steps)
	})
}

func TestUpRefusesBeforeChangingAnything(t *testing.T) {
	for reason, spoil := range map[string]func(d Database) string{
		"same provider and name": func(Database) string { return "INSERT INTO integrations (provider, name) VALUES ('zendesk', 'acme')" },
		"internal_type is NULL or too long": func(Database) string {
			return "UPDATE integration_mappings SET internal_type = '" + strings.Repeat("é", 128) + "'"
		},
		"notes has a foreign key": func(d Database) string {
			return "CREATE TABLE notes (m " + d.Pick("bigint", "bigint unsigned", "integer") + ", FOREIGN KEY (m) REFERENCES integration_mappings (id))"
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				log := &Log{}
				db := laravel(t, d, "utf8mb4")
				Exec(t, db, spoil(d))
				Fails(t, migrate.Up(t.Context(), db.Session(&gorm.Session{Logger: log})), migrate.ErrRefused, reason)
				for _, statement := range log.Writes() {
					Equal(t, strings.Contains(statement, "integration_mappings") || strings.Contains(statement, "TABLE"), false)
				}
			})
		})
	}
}
