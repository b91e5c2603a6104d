package integrations_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// A TenantUser belongs to the tenant that its column names.
type TenantUser struct {
	ID       uint
	TenantID int
	Email    string `gorm:"size:50"`
	Title    string
}

var tenantTables = []string{"tenant_users"}

// forTenant returns the app with a condition that keeps to one tenant's rows.
func (a *app) forTenant(tenant int) *app {
	return a.on(a.db.Where("tenant_id = ?", tenant).Session(&gorm.Session{}))
}

// withTenantPlugin returns the app with a handle whose callbacks keep to one tenant's rows.
func (a *app) withTenantPlugin(tenant int) *app {
	a.Helper()
	filter := func(db *gorm.DB) {
		if db.Statement.Table == "tenant_users" {
			db.Statement.Where("tenant_id = ?", tenant)
		}
	}
	b := a.inAnotherProcess("")
	c := b.db.Callback()
	Must(a, errors.Join(
		c.Query().Before("gorm:query").Register("tenant", filter),
		c.Update().Before("gorm:update").Register("tenant", filter),
		c.Delete().Before("gorm:delete").Register("tenant", filter)))
	return b
}

// tenantFilters are the ways to keep to a tenant that work on every database.
var tenantFilters = map[string]func(a *app, tenant int) *app{
	"Where":    (*app).forTenant,
	"a plugin": (*app).withTenantPlugin,
	"a struct": func(a *app, tenant int) *app {
		return a.on(a.db.Where(&TenantUser{TenantID: tenant}).Session(&gorm.Session{}))
	},
	"Scopes": func(a *app, tenant int) *app {
		scope := func(db *gorm.DB) *gorm.DB { return db.Where("tenant_users.tenant_id = ?", tenant) }
		return a.on(a.db.Scopes(scope).Session(&gorm.Session{}))
	},
	"Or": func(a *app, tenant int) *app {
		return a.on(a.db.Where("tenant_id = ?", -1).Or("tenant_id = ?", tenant).Session(&gorm.Session{}))
	},
	"Not": func(a *app, tenant int) *app {
		return a.on(a.db.Not("tenant_id <> ?", tenant).Session(&gorm.Session{}))
	},
}

// eachTenantFilter runs test for each filter, with an app that sees every row and one that sees tenant 2's.
func eachTenantFilter(t *testing.T, test func(all, tenant *app)) {
	t.Helper()
	each(t, func(a *app) {
		a.migrate(&TenantUser{})
		for name, filter := range tenantFilters {
			a.startingEmpty(name, tenantTables, func(a *app) { test(a, filter(a, 2)) })
		}
	})
}

// checkHiddenRow checks that tenant, which cannot see the row 1 of the ID "hidden", can do nothing to either.
func checkHiddenRow(all, tenant *app, model any) {
	all.Helper()
	all.leavesAlone(tenantTables, func() {
		tenant.missesRow("hidden", model)
		tenant.refusesUpserts("hidden", model, title, integrations.ErrRowHidden)
		tenant.refusesDeletes("hidden", model, integrations.ErrRowHidden)
		Fails(all, tenant.in.MapExternalID(all.ctx, tenant.db, "second", model), integrations.ErrRowHidden)
		for _, err := range []error{
			errorOf(integrations.PruneDangling(all.ctx, tenant.db, model)),
			errorOf(tenant.in.PruneDangling(all.ctx, tenant.db, model)),
		} {
			if err != nil {
				Fails(all, err, integrations.ErrRowHidden)
			}
		}
	})
}

func TestHiddenRowIsAlsoAnInvalidDB(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&TenantUser{})
		a.upsert("hidden", &TenantUser{TenantID: 1}, title, created)
		_, err := a.in.DeleteByExternalID(a.ctx, a.forTenant(2).db, "hidden", &TenantUser{})
		Fails(a, err, integrations.ErrRowHidden)
		Fails(a, err, integrations.ErrInvalidDB)
	})
}

func TestTenantAdoptsOnlyItsOwnRows(t *testing.T) {
	eachTenantFilter(t, func(all, tenant *app) {
		for _, way := range writeWays {
			theirs, both := "theirs "+way.name, "both "+way.name
			own := &TenantUser{TenantID: 2, Email: both}
			all.create(&TenantUser{TenantID: 1, Email: theirs}, &TenantUser{TenantID: 1, Email: both}, own)
			got, err := way.try(tenant, []integrations.Record{
				{ExternalID: theirs, Row: &TenantUser{TenantID: 2, Email: theirs, Title: "synced"}},
				{ExternalID: both, Row: &TenantUser{TenantID: 2, Email: both, Title: "synced"}},
			}, title, integrations.AdoptBy("Email"))
			Must(all, err)
			Equal(all, got, []integrations.Outcome{created, adopted})
			Equal(all, resolve[TenantUser](tenant, both).ID, own.ID)
		}
		Equal(all, Count(all, all.db, "tenant_users WHERE tenant_id = 1 AND title = ''"), 2*len(writeWays))
	})
}

func TestTenantWritesItsOwnRows(t *testing.T) {
	eachTenantFilter(t, func(all, tenant *app) {
		all.create(&TenantUser{TenantID: 2, Title: "bystander"})
		users := func(text string) []integrations.Record {
			return numbered(2, func(int) *TenantUser { return &TenantUser{TenantID: 2, Title: text} })
		}
		for _, way := range writeWays {
			way.sync(tenant, users("a"), title, created, created)
			way.sync(tenant, users("b"), title, updated, updated)
			way.sync(tenant, users("b"), title, unchanged, unchanged)
			way.within(tenant, func(tenant *app) {
				tenant.shareRow("second", resolve[TenantUser](tenant, "id0"))
				Must(all, tenant.in.UnmapExternalID(all.ctx, tenant.db, "second", &TenantUser{}))
				tenant.remove("id0", &TenantUser{}, deleted)
				tenant.remove("id1", &TenantUser{}, deleted)
			})
		}
		Equal(all, Column[string](all, all.db, "SELECT title FROM tenant_users"), []string{"bystander"})
	})
}

func TestAnotherTenantsRowIsHiddenAndNotGone(t *testing.T) {
	eachTenantFilter(t, func(all, tenant *app) {
		all.upsert("hidden", &TenantUser{TenantID: 1, Title: "a"}, title, created)
		own := &TenantUser{TenantID: 2}
		all.create(own)
		checkHiddenRow(all, tenant, &TenantUser{ID: 1, TenantID: 2, Title: "b"})
		all.leavesAlone(tenantTables, func() {
			tenant.refusesUpserts("hidden", &TenantUser{TenantID: 2, Title: "a"}, title, integrations.ErrRowHidden)
			Fails(all, errorOf(all.in.RemapExternalID(all.ctx, tenant.db, "hidden", own)), integrations.ErrRowHidden)
			Fails(all, all.in.UnmapExternalID(all.ctx, tenant.db, "hidden", own), integrations.ErrRowHidden)
		})
		Must(all, all.in.UnmapExternalID(all.ctx, all.db, "hidden", own))
		tenant.upsert("hidden", &TenantUser{TenantID: 2}, title, created)
	})
}

func TestWrittenRowStaysWithinTheConditions(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&TenantUser{})
		a.upsert("own", &TenantUser{TenantID: 2}, title, created)
		tenant, fields := a.forTenant(2), []string{"TenantID"}
		a.leavesAlone(tenantTables, func() {
			tenant.refusesUpserts("new", &TenantUser{TenantID: 1}, fields, integrations.ErrRowHidden)
			tenant.refusesUpserts("own", &TenantUser{TenantID: 1}, fields, integrations.ErrRowHidden)
		})
		records := numbered(3, func(i int) *TenantUser { return &TenantUser{TenantID: 2 - i%2} })
		results, err := a.in.UpsertManyByExternalID(a.ctx, tenant.db, records, fields, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{created, 0, created})
		a.holds("tenant_users WHERE tenant_id = 2", 3, 3)
	})
}

func TestConditionsOnColumnsThatMappingsAlsoHave(t *testing.T) {
	each(t, func(a *app) {
		recent := a.on(a.db.Where("created_at > ? AND updated_at IS NOT NULL", time.Now().AddDate(0, 0, -2)).Session(&gorm.Session{}))
		recent.put("a", "a", created)
		recent.put("a", "a", unchanged)
		recent.batch(tickets("a", "b", "c", "c"), title, updated, created)
		recent.remove("a", &Ticket{}, deleted)
		recent.put("a", "b", restored)
	})
}

func TestConditionsNarrowFindMissingAndBackfill(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&TenantUser{})
		a.create(&TenantUser{TenantID: 1, Email: "one"}, &TenantUser{TenantID: 2, Email: "two"})
		report, err := migrate.Backfill(a.ctx, a.forTenant(2).db, a.in, &TenantUser{}, "email")
		Must(a, err)
		Equal(a, report, migrate.BackfillReport{Rows: 1, Mapped: 1})
		a.shareRow("one", &TenantUser{ID: 1})

		unseen := func(string) bool { return false }
		for name, filter := range tenantFilters {
			got := a.ids(a.in.FindMissing(a.ctx, filter(a, 2).db, &TenantUser{}, unseen, time.Time{}))
			Equal(a, fmt.Sprint(name, got), name+"[two]")
		}
	})
}

func TestDanglingMappingsOfOneIntegration(t *testing.T) {
	each(t, func(a *app) {
		for _, model := range []any{&Ticket{}, integrations.Table{Name: "tickets"}} {
			a.startingEmpty(fmt.Sprintf("%T", model), []string{"tickets"}, func(a *app) {
				a.batch(tickets("ours", "gone", "kept", "kept"), title)
				a.asIntegration("other").put("theirs", "gone", created)
				Exec(a, a.db, "DELETE FROM tickets WHERE title = 'gone'")
				Equal(a, a.ids(a.in.FindDangling(a.ctx, a.db, model)), []string{"ours"})
				pruned, err := a.in.PruneDangling(a.ctx, a.db, model)
				Must(a, err)
				Equal(a, pruned, 1)

				for _, unsaved := range []*integrations.Integration{nil, {}} {
					Fails(a, firstError(unsaved.FindDangling(a.ctx, a.db, model)), integrations.ErrInvalidIntegration)
					Fails(a, errorOf(unsaved.PruneDangling(a.ctx, a.db, model)), integrations.ErrInvalidIntegration)
				}
				Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, model)), []string{"theirs"})
			})
		}
	})
}

// underRowSecurity returns an app on PostgreSQL, with the policies on TenantUser's table, and a role that they bind.
func underRowSecurity(t *testing.T, policies ...string) (a *app, role string) {
	t.Helper()
	t.Parallel()
	a = newApp(t, New(t, Postgres), integrations.Plugin{})
	a.migrate(&TenantUser{})
	role = a.db.Migrator().CurrentDatabase()
	Exec(a, a.db, "CREATE ROLE "+role)
	t.Cleanup(func() { Exec(a, a.db, "DROP OWNED BY "+role, "DROP ROLE "+role) })
	Exec(a, a.db,
		"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "+role,
		"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO "+role,
		"ALTER TABLE tenant_users ENABLE ROW LEVEL SECURITY")
	for i, policy := range policies {
		Exec(a, a.db, fmt.Sprintf("CREATE POLICY policy%d ON tenant_users %s", i, policy))
	}
	return a, role
}

func TestRowLevelSecurityHidesARow(t *testing.T) {
	a, role := underRowSecurity(t, "USING (tenant_id = current_setting('app.tenant')::int)")
	a.upsert("hidden", &TenantUser{TenantID: 1}, title, created)
	tenant := a.inAnotherProcess("role=" + role + "&app.tenant=2")
	checkHiddenRow(a, tenant, &TenantUser{ID: 1, TenantID: 2})
	a.leavesAlone(tenantTables, func() {
		for _, model := range []any{&TenantUser{}, integrations.Table{Name: "tenant_users"}} {
			Fails(a, errorOf(integrations.PruneDangling(a.ctx, tenant.db, model)), integrations.ErrRowHidden)
		}
	})

	tenant.upsert("own", &TenantUser{TenantID: 2}, title, created)
	tenant.upsert("own", &TenantUser{Title: "b"}, title, updated)
	tenant.remove("own", &TenantUser{}, deleted)
	tenant.remove("never seen", &TenantUser{}, deleted)
	tenant.upsert("own", &TenantUser{TenantID: 2}, title, created)
}

func TestRowLevelSecurityThatStartsInATransaction(t *testing.T) {
	a, role := underRowSecurity(t, "USING (tenant_id = 2)")
	a.upsert("hidden", &TenantUser{TenantID: 1}, title, created) // the handle has seen the table with no policy in force
	a.leavesAlone(tenantTables, func() {
		writeWay{transaction: true}.within(a, func(tx *app) {
			Exec(a, tx.db, "SET LOCAL ROLE "+role)
			tx.refusesUpserts("hidden", &TenantUser{TenantID: 2}, title, integrations.ErrRowHidden)
			tx.refusesDeletes("hidden", &TenantUser{}, integrations.ErrRowHidden)
			Fails(a, errorOf(integrations.PruneDangling(a.ctx, tx.db, &TenantUser{})), integrations.ErrRowHidden)
		})
	})
	Exec(a, a.db, "DELETE FROM tenant_users")
	a.upsert("hidden", &TenantUser{TenantID: 1}, title, created) // no policy binds the owner, so for it the row is gone
}

func TestRowThatAPolicyOnlyLetsBeRead(t *testing.T) {
	a, role := underRowSecurity(t, "FOR SELECT USING (true)", "FOR INSERT WITH CHECK (true)", "FOR UPDATE USING (tenant_id = 2)")
	a.upsert("read", &TenantUser{TenantID: 1}, title, created)
	a.upsert("written", &TenantUser{TenantID: 2}, title, created)
	tenant := a.inAnotherProcess("role=" + role)
	a.leavesAlone(tenantTables, func() {
		tenant.refusesUpserts("read", &TenantUser{Title: "b"}, title, integrations.ErrRowHidden)
		tenant.refusesDeletes("read", &TenantUser{}, integrations.ErrRowHidden)
		tenant.refusesDeletes("written", &TenantUser{}, nil)
	})
}

func TestViewHidesARow(t *testing.T) {
	type VisibleUser TenantUser
	each(t, func(a *app) {
		a.migrate(&TenantUser{})
		Exec(a, a.db, "CREATE VIEW visible_users AS SELECT * FROM tenant_users WHERE tenant_id = 2")
		a.create(&TenantUser{TenantID: 2})
		a.shareRow("hidden", &VisibleUser{ID: 1})
		a.upsert("hidden", &VisibleUser{}, title, unchanged)
		Exec(a, a.db, "UPDATE tenant_users SET tenant_id = 1")
		a.leavesAlone(tenantTables, func() {
			a.refusesUpserts("hidden", &VisibleUser{TenantID: 2}, title, integrations.ErrRowHidden)
			a.refusesDeletes("hidden", &VisibleUser{}, integrations.ErrRowHidden)
			Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, &VisibleUser{})), integrations.ErrRowHidden)
		})
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "hidden", &VisibleUser{}))
		a.holds("tenant_users", 1, 0)
	})
}

// A schemaEntry runs calls with a tenant's integration, and with its schema first in the search path.
type schemaEntry func(tenant string, calls func(a *app))

// eachSchemaEntry runs test on PostgreSQL with a table of contacts in each of the schemas "one" and "two".
func eachSchemaEntry(t *testing.T, test func(a *app, enter schemaEntry)) {
	t.Helper()
	t.Parallel()
	for _, how := range []string{"on the connection", "by SET LOCAL"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, New(t, Postgres), integrations.Plugin{})
			for _, name := range []string{"one", "two"} {
				Exec(a, a.db, "CREATE SCHEMA "+name, "CREATE TABLE "+name+".contacts (id bigserial PRIMARY KEY, email text, name text)")
			}
			test(a, func(name string, calls func(a *app)) {
				tenant := a.asIntegration(name)
				if how == "on the connection" {
					calls(tenant.inAnotherProcess("search_path=" + name + ",public"))
					return
				}
				writeWay{transaction: true}.within(tenant, func(tx *app) {
					Exec(a, tx.db, "SET LOCAL search_path = "+name+", public")
					calls(tx)
				})
			})
		})
	}
}

func TestEqualKeysInTwoSchemasAreTwoRows(t *testing.T) {
	name := []string{"Name"}
	eachSchemaEntry(t, func(_ *app, enter schemaEntry) {
		enter("one", func(a *app) { a.batch(selfNamedContacts("a", "b"), name, created, created) })
		enter("two", func(a *app) {
			a.upsert("c", &Contact{Name: "c"}, name, created)
			a.batch(selfNamedContacts("d"), name, created)
			a.remove("c", &Contact{}, deleted)
			Equal(a, Column[string](a, a.db, "SELECT name FROM contacts"), []string{"d"})
		})
		enter("one", func(a *app) {
			a.batch(selfNamedContacts("a", "b"), name, unchanged, unchanged)
			a.remove("b", &Contact{}, deleted)
		})
		enter("two", func(a *app) { a.batch(selfNamedContacts("d"), name, unchanged) })
	})
}

func TestPruneInOneSchemaSparesTheOthers(t *testing.T) {
	eachSchemaEntry(t, func(all *app, enter schemaEntry) {
		enter("one", func(a *app) { a.batch(selfNamedContacts("a", "b", "c"), []string{"Name"}) })
		enter("two", func(a *app) {
			a.batch(selfNamedContacts("kept", "gone"), []string{"Name"})
			Exec(a, a.db, "DELETE FROM contacts WHERE name = 'gone'")
			for _, model := range []any{&Contact{}, integrations.Table{Name: "contacts"}} {
				Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, model)), []string{"gone"})
			}
			for _, model := range []any{&Contact{}, integrations.Table{Name: "contacts"}} {
				Must(a, errorOf(integrations.PruneDangling(a.ctx, a.db, model)))
			}
		})
		Must(all, errorOf(integrations.PruneDangling(all.ctx, all.db, &Contact{}))) // the public schema's table is empty
		Equal(all, Column[string](all, all.db, "SELECT external_id FROM integration_mappings ORDER BY 1"), []string{"a", "b", "c", "kept"})
	})
}

func TestAnotherSchemasMappingHidesNoOrphan(t *testing.T) {
	eachSchemaEntry(t, func(_ *app, enter schemaEntry) {
		enter("one", func(a *app) { a.batch(selfNamedContacts("a", "b"), []string{"Name"}) })
		enter("two", func(a *app) {
			a.batch(selfNamedContacts("c"), []string{"Name"})
			a.create(&Contact{})
			Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, &Contact{})), []string{"2"})
		})
	})
}

func TestIntegrationKeepsToOneSchema(t *testing.T) {
	eachSchemaEntry(t, func(all *app, enter schemaEntry) {
		for _, name := range []string{"one", "two"} {
			enter(name, func(a *app) { a.batch(selfNamedContacts(name), []string{"Name"}, created) })
		}
		all.leavesAlone([]string{"one.contacts", "two.contacts"}, func() {
			enter("two", func(a *app) {
				a.in = all.integration("one")
				Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "one", &Contact{}, []string{"Name"})), integrations.ErrModelChanged)
				a.refusesDeletes("one", &Contact{}, integrations.ErrModelChanged)
			})
		})
	})
}

const createUsersKeyedByTenant = `CREATE TABLE tenant_users (
	tenant_id int NOT NULL, id int NOT NULL, email varchar(50), title text, PRIMARY KEY (tenant_id, id))`

func TestKeyThatIsUniqueOnlyWithinATenant(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createUsersKeyedByTenant)
		for name, filter := range tenantFilters {
			a.startingEmpty(name, tenantTables, func(a *app) {
				one, two := filter(a.asIntegration("one"), 1), filter(a.asIntegration("two"), 2)
				users := func(tenant int, text string) []integrations.Record {
					return numbered(2, func(i int) *TenantUser { return &TenantUser{ID: uint(i + 1), TenantID: tenant, Title: text} })
				}
				one.batch(users(1, "one"), title, created, created)
				two.batch(users(2, "two"), title, created, created)
				for _, way := range writeWays {
					way.sync(two, users(2, way.name), title, updated, updated)
					way.sync(one, users(1, "one"), title, unchanged, unchanged)
				}
				two.remove("id0", &TenantUser{}, deleted)
				Equal(a, Column[int](a, a.db, "SELECT tenant_id * 10 + id FROM tenant_users ORDER BY 1"), []int{11, 12, 22})
				Must(a, errorOf(two.in.PruneDangling(a.ctx, two.db, &TenantUser{})))
				one.batch(users(1, "one"), title, unchanged, unchanged)
			})
		}
	})
}

func TestKeyThatNamesTwoRowsWritesNeither(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createUsersKeyedByTenant)
		a.upsert("a", &TenantUser{ID: 1, TenantID: 1}, title, created)
		a.create(&TenantUser{ID: 1, TenantID: 2})
		a.leavesAlone(tenantTables, func() {
			for _, way := range writeWays {
				Fails(a, errorOf(way.try(a, []integrations.Record{{ExternalID: "a", Row: &TenantUser{Title: "b"}}}, title)), nil)
			}
			a.refusesDeletes("a", &TenantUser{}, nil)
		})
	})
}
