package migrate_test

import (
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestPlanOnlyReadsAndItsSQLRuns(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		log := &Log{}
		db := d.Open(t, gorm.Config{Logger: log, NamingStrategy: schema.NamingStrategy{TablePrefix: "app_"}}, integrations.Plugin{})
		steps := plan(t, db)
		Equal(t, log.Writes(), []string{})
		Equal(t, steps[0].Reason, "create app_integration_mappings")
		for _, step := range steps {
			Exec(t, db, step.SQL)
		}
		checkCurrent(t, db)
	})
}

func TestAutoMigrateLeavesNothingToPlan(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{Collation: "UTF8_general_ci"})
		Must(t, db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}))
		checkCurrent(t, db)
		Must(t, db.Migrator().DropIndex(&integrations.IntegrationMapping{}, "idx_integration_mappings_row"))
		Equal(t, len(plan(t, db)), 1)
		Fails(t, db.Transaction(func(tx *gorm.DB) error { return migrate.Up(t.Context(), tx) }), integrations.ErrInvalidDB, "transaction")
	})
}

func TestUpAtOnceThenAnotherCollation(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		for round, collation := range []string{"", "utf8mb4_general_ci", "latin1_swedish_ci", "binary", ""} {
			dbs := make([]*gorm.DB, 6)
			for i := range dbs {
				dbs[i] = d.Open(t, gorm.Config{}, integrations.Plugin{Collation: collation})
			}
			db := dbs[0]
			Equal(t, len(plan(t, db)) > 0, round == 0 || d.InnoDB())
			Together(t, len(dbs), func(i int) error { return migrate.Up(t.Context(), dbs[i]) })
			Equal(t, plan(t, db), nil)

			Must(t, db.AutoMigrate(&Ticket{}))
			want := integrations.Unchanged
			if round == 0 {
				want = integrations.Created
			}
			upsert(t, db, findOrCreate(t, db, "acme"), "é", "kept", want)
			Equal(t, Collect(t, integrations.FindOrphans(t.Context(), db, &Ticket{})), nil)
			if d.InnoDB() && collation != "" {
				Equal(t, Column[string](t, db, "SELECT COLLATION(internal_id) FROM integration_mappings"), []string{collation})
			}
		}
	})
}

func TestUpRefusesSomeoneElsesTable(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		Exec(t, db, "CREATE TABLE integrations (id int PRIMARY KEY, url text)")
		Fails(t, migrate.Up(t.Context(), db), migrate.ErrRefused, "provider", "prefix")
		Equal(t, db.Migrator().HasTable("integration_mappings"), false)
	})
}
