package integrations_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
	"gorm.io/plugin/dbresolver"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestPluginByPointerKeepsItsSettings(t *testing.T) {
	each(t, func(a *app) {
		long := strings.Repeat("é", 600)
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, long, &Ticket{}, title)), integrations.ErrInvalidExternalID, "500")
		roomy := a.on(a.Open(a.T, gorm.Config{}, &integrations.Plugin{MaxExternalIDLength: 2000}))
		ticket := roomy.put(long, "long", created)
		Equal(a, a.ticket(long).ID, ticket.ID) // a lower limit hides nothing
		roomy.put(strings.Repeat("x", 2000), "longest", created)
		_, err := a.in.UpsertByExternalID(a.ctx, roomy.db, strings.Repeat("é", 1001), &Ticket{}, title)
		Fails(a, err, integrations.ErrInvalidExternalID, "2000 bytes")
	})
}

func TestPluginRefusesBadSettings(t *testing.T) {
	each(t, func(a *app) {
		for word, plugin := range map[string]integrations.Plugin{
			"LockTTL":             {LockTTL: -time.Second},
			"LockWait":            {LockWait: -time.Second},
			"MaxExternalIDLength": {MaxExternalIDLength: 2001},
			"collation":           {Collation: "utf8mb4_bin; DROP TABLE tickets"},
		} {
			Fails(a, a.Open(a.T, gorm.Config{}).Use(plugin), integrations.ErrInvalidOption, word)
		}
		Fails(a, a.db.Use(integrations.Plugin{}), gorm.ErrRegistered)
	})
}

func TestCallsSayWhatIsMissing(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		in := &integrations.Integration{ID: 1}
		for want, db := range map[error]*gorm.DB{
			integrations.ErrPluginNotRegistered: d.Open(t, gorm.Config{}),
			integrations.ErrNotMigrated:         d.Open(t, gorm.Config{}, integrations.Plugin{}),
		} {
			Fails(t, errorOf(integrations.FindOrCreate(t.Context(), db, "a", "b")), want)
			Fails(t, errorOf(in.UpsertByExternalID(t.Context(), db, "1", &Ticket{}, title)), want)
			Fails(t, in.ResolveMapping(t.Context(), db, "1", &Ticket{}), want)
			Fails(t, firstError(integrations.FindOrphans(t.Context(), db, &Ticket{})), want)
		}
	})
}

func TestSecondAutoMigrateChangesNothing(t *testing.T) {
	eachWith(t, integrations.Plugin{Collation: "utf8mb4_general_ci"}, func(a *app) {
		a.log.Statements()
		a.migrate(&integrations.Integration{}, &integrations.IntegrationMapping{})
		Equal(a, a.log.Writes(), []string{})
	})
}

func TestAutoMigrateWithoutThePluginKeepsIDsExact(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		Must(t, d.Open(t, gorm.Config{}).AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}))
		a := newApp(t, d, integrations.Plugin{})
		a.batch(tickets("a", "1", "A", "2", "a ", "3"), title, created, created, created)
		Must(t, d.Open(t, gorm.Config{}).AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}))
		a.batch(tickets("a", "1", "A", "2", "a ", "3"), title, unchanged, unchanged, unchanged)
	})
}

func TestTablePrefixesKeepAppsApart(t *testing.T) {
	each(t, func(a *app) {
		for _, prefix := range []string{"one_", "two_"} {
			b := a.on(a.Open(a.T, gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: prefix}}, integrations.Plugin{}))
			b.migrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{})
			b.in = b.integration("acme")
			b.put("1", prefix, created)
			Equal(a, Column[string](a, a.db, "SELECT internal_type FROM "+prefix+"integration_mappings"), []string{prefix + "tickets"})
			Equal(a, a.db.Migrator().HasIndex(prefix+"integration_mappings", "idx_"+prefix+"integration_mappings_row"), true)
			Must(a, b.db.Delete(b.in).Error)
			Equal(a, Count(a, a.db, prefix+"integration_mappings"), 0)
		}
	})
}

// The join in docs/schema.md.
func TestCollationLetsUsersJoin(t *testing.T) {
	type Account struct {
		Code string `gorm:"primaryKey"`
		Name string
	}
	const join = `SELECT m.external_id FROM accounts a
		JOIN integration_mappings m ON m.internal_id = a.code AND m.internal_type = 'accounts' WHERE m.tombstoned_at IS NULL`
	for collation, joins := range map[string]bool{"utf8mb4_unicode_ci": true, "utf8mb4_general_ci": false} {
		t.Run(collation, func(t *testing.T) {
			eachWith(t, integrations.Plugin{Collation: collation}, func(a *app) {
				Exec(a, a.db, "CREATE TABLE accounts (name text, code varchar(20) "+a.Pick("", "COLLATE utf8mb4_unicode_ci", "")+" PRIMARY KEY)")
				a.upsert("001Ab", &Account{Code: "x", Name: "one"}, []string{"Name"}, created)
				a.upsert("001AB", &Account{Code: "y", Name: "two"}, []string{"Name"}, created)
				a.create(&Account{Code: "z"})
				Equal(a, resolve[Account](a, "001AB").Name, "two")
				Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, &Account{})), []string{"z"})
				if joins || !a.InnoDB() {
					Equal(a, Column[string](a, a.db, join+" ORDER BY a.code"), []string{"001Ab", "001AB"})
				} else {
					Fails(a, a.db.Exec(join).Error, nil, "Illegal mix of collations")
				}
			})
		})
	}
}

func TestOtherPluginsSeeEveryStatement(t *testing.T) {
	each(t, func(a *app) {
		seen := map[string]int{}
		note := func(kind string) func(*gorm.DB) {
			return func(db *gorm.DB) {
				if db.Statement.SQL.Len() > 0 {
					seen[kind+" "+db.Statement.Table]++
					seen["all"]++
				}
			}
		}
		c := a.db.Callback()
		Must(a, c.Create().After("gorm:create").Register("trace", note("create")))
		Must(a, c.Update().After("gorm:update").Register("trace", note("update")))
		Must(a, c.Query().After("gorm:query").Register("trace", note("query")))
		Must(a, c.Raw().After("gorm:raw").Register("trace", note("raw")))
		a.log.Statements()
		a.batch(tickets("1", "a", "2", "b"), title, created, created)
		a.batch(tickets("1", "c", "2", "d"), title, updated, updated)
		Equal(a, []int{seen["create tickets"], seen["update tickets"], seen["all"]}, []int{1, 1, len(a.log.Statements())})

		Must(a, c.Query().Before("gorm:query").Register("tenant", func(db *gorm.DB) {
			if db.Statement.Table == "tickets" {
				db.Where("title = ?", "d")
			}
		}))
		a.misses("1")
		Equal(a, a.ticket("2").Title, "d")
	})
}

func TestPluginThatTakesOverQueriesIsAnError(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "a", created)
		Must(a, a.db.Callback().Query().Replace("gorm:query", func(*gorm.DB) {}))
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{Title: "b"}, title)), integrations.ErrInvalidDB, "register that plugin first")
	})
}

func TestRootPackageImportsNoDriver(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./migrate").Output()
	Must(t, err)
	for module := range strings.FieldsSeq(string(out)) {
		switch module {
		case "github.com/gorm-integrations/integrations", "gorm.io/gorm":
		case "github.com/jinzhu/now", "github.com/jinzhu/inflection", "golang.org/x/text": // GORM's own
		default:
			t.Errorf("users would compile %s", module)
		}
	}
}

func TestRegisteredBeforeDBResolverOrInTheConfig(t *testing.T) {
	each(t, func(a *app) {
		Must(a, a.db.Use(dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{a.Dialector()}})))
		a.put("1", "a", created)

		db := a.Open(a.T, gorm.Config{Logger: a.log, Plugins: map[string]gorm.Plugin{"integrations": integrations.Plugin{}}})
		a.on(db).put("1", "b", updated)
		Equal(a, a.log.Warnings(), nil)
	})
}

func TestRowHiddenByAnotherPluginIsNotMadeAgain(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "hidden", "2", "shown"), title)
		Must(a, a.db.Callback().Query().Before("gorm:query").Register("filter", func(db *gorm.DB) {
			if db.Statement.Table == "tickets" {
				db.Statement.Where("title <> 'hidden'")
			}
		}))
		a.misses("1")
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{Title: "b"}, title)), integrations.ErrInvalidDB, "hides")
		Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, "1", &Ticket{})), integrations.ErrInvalidDB, "hides")
		a.put("2", "b", updated)
		a.holds("tickets", 2, 2)
	})
}
