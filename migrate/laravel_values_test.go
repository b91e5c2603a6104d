package migrate_test

import (
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestConversionKeepsInstantsInAnyTimeZone(t *testing.T) {
	conversions := map[string]func(t *testing.T, db *gorm.DB){
		"by Up": func(t *testing.T, db *gorm.DB) { Must(t, migrate.Up(t.Context(), db)) },
		"by the steps of Plan": func(t *testing.T, db *gorm.DB) {
			for _, step := range plan(t, db) {
				Exec(t, db, step.SQL)
			}
		},
	}
	for name, convert := range conversions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				laravel(t, d.With(d.Pick("TimeZone=UTC", "time_zone=%27%2B00%3A00%27", "")), "utf8mb4")
				db := d.With(d.Pick("TimeZone=Europe/Berlin", "time_zone=%27%2B02%3A00%27", "")).Open(t, gorm.Config{}, integrations.Plugin{})
				pool, err := db.DB()
				Must(t, err)
				pool.SetMaxOpenConns(1)
				zone := d.Pick("SHOW TimeZone", "SELECT @@time_zone", "SELECT 'none'")
				before := Column[string](t, db, zone)

				convert(t, db)
				var mapping integrations.IntegrationMapping
				Must(t, db.Take(&mapping, "external_id = ?", "001Ab").Error)
				Equal(t, mapping.CreatedAt.UTC(), time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC))
				Equal(t, Column[string](t, db, zone), before)
			})
		})
	}
}

func TestUUIDThatLaravelStoredInUpperCase(t *testing.T) {
	type Device struct{ ID, Title string }
	const class, upper = `App\Models\Device`, "0E984725-C51C-4BF4-9960-E1C80E27ABA0"
	lower := strings.ToLower(upper)
	for name, c := range map[string]struct {
		columns map[Kind]string
		key     string // as the row has it
	}{
		"in a column of UUIDs":          {map[Kind]string{Postgres: "uuid", MariaDB: "uuid"}, lower},
		"in a column that ignores case": {map[Kind]string{MySQL: "char(36)", MariaDB: "char(36)", SQLite: "text COLLATE NOCASE"}, lower},
		"as the row has it":             {map[Kind]string{Postgres: "text", MySQL: "char(36)", MariaDB: "char(36)", SQLite: "text"}, upper},
	} {
		for kind, column := range c.columns {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				ctx, db := t.Context(), laravel(t, New(t, kind), "utf8mb4")
				Exec(t, db, "DELETE FROM integration_mappings", "CREATE TABLE devices (title text, id "+column+" PRIMARY KEY)")
				Must(t, db.Create(&Device{c.key, "one"}).Error)
				Must(t, db.Exec("INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id) VALUES (1, 'a', ?, ?)", class, upper).Error)
				Must(t, migrate.Up(ctx, db))
				Must(t, errorOf(migrate.RenameType(ctx, db, class, &Device{})))
				in := findOrCreate(t, db, "acme")

				device, err := integrations.Resolve[Device](ctx, db, in, "a")
				Must(t, err)
				Equal(t, *device, Device{c.key, "one"})
				id, err := in.FindExternalID(ctx, db, device)
				Must(t, err)
				Equal(t, id, "a")
				Equal(t, Collect(t, integrations.FindOrphans(ctx, db, device)), nil)
				Equal(t, Collect(t, integrations.FindDangling(ctx, db, device)), nil)
				Must(t, in.MapExternalID(ctx, db, "a", device))

				result, err := in.UpsertByExternalID(ctx, db, "a", &Device{Title: "two"}, title)
				Must(t, err)
				Equal(t, result.Outcome, integrations.Updated)
				Must(t, errorOf(in.DeleteByExternalID(ctx, db, "a", device)))
				Equal(t, Count(t, db, "devices"), 0)
			})
		}
	}
}

// A laravelGadget keeps its class as its type, so it needs no RenameType.
type laravelGadget struct{ ID, Title string }

func (laravelGadget) MappingType() string { return `App\Models\Gadget` }

func TestUpperCaseUUIDUnderALaravelClass(t *testing.T) {
	const upper = "0E984725-C51C-4BF4-9960-E1C80E27ABA0"
	t.Parallel()
	ctx, db := t.Context(), laravel(t, New(t, Postgres), "")
	Exec(t, db, "DELETE FROM integration_mappings", "CREATE TABLE laravel_gadgets (id uuid PRIMARY KEY, title text)",
		"INSERT INTO laravel_gadgets VALUES ('"+upper+"', 'one')",
		`INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id) VALUES (1, 'a', 'App\Models\Gadget', '`+upper+"')")
	Must(t, migrate.Up(ctx, db))
	in := findOrCreate(t, db, "acme")
	Must(t, errorOf(integrations.PruneDangling(ctx, db, &laravelGadget{})))
	Must(t, errorOf(integrations.Resolve[laravelGadget](ctx, db, in, "a")))
	result, err := in.UpsertByExternalID(ctx, db, "a", &laravelGadget{Title: "two"}, title)
	Must(t, err)
	Equal(t, result.Outcome, integrations.Updated)
}
