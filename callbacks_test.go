package integrations_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// withCallback returns the app with a handle on which callback runs before a table's statements in the named chains.
func (a *app) withCallback(table string, callback func(*gorm.DB), chains ...string) *app {
	a.Helper()
	b := a.inAnotherProcess("")
	c := b.db.Callback()
	register := map[string]func(string, func(*gorm.DB)) error{
		"query":  c.Query().Before("gorm:query").Register,
		"create": c.Create().Before("gorm:create").Register,
		"update": c.Update().Before("gorm:update").Register,
		"delete": c.Delete().Before("gorm:delete").Register,
	}
	for _, chain := range chains {
		Must(a, register[chain]("another plugin", func(db *gorm.DB) {
			if db.Statement.Table == table {
				callback(db)
			}
		}))
	}
	return b
}

func TestCallbackThatChangesTheTableIsRefused(t *testing.T) {
	type ShardTicket Ticket
	tables := []string{"tickets", "shard_tickets"}
	each(t, func(a *app) {
		a.migrate(&ShardTicket{})
		a.put("a", "a", created)
		a.create(&ShardTicket{Title: "unrelated"})
		for _, redirect := range []func(*gorm.DB){
			func(db *gorm.DB) { db.Statement.Table = "shard_tickets" },
			func(db *gorm.DB) { db.Table("shard_tickets") },
		} {
			everywhere := a.withCallback("tickets", redirect, "query", "create", "update", "delete")
			a.leavesAlone(tables, func() {
				for _, b := range []*app{everywhere, a.withCallback("tickets", redirect, "create", "update", "delete")} {
					for _, way := range writeWays {
						Fails(a, errorOf(way.try(b, tickets("new", "b"), title)), integrations.ErrInvalidDB)
						Fails(a, errorOf(way.try(b, tickets("a", "b"), title)), integrations.ErrInvalidDB)
					}
					b.refusesDeletes("a", &Ticket{}, integrations.ErrInvalidDB)
				}
				Fails(a, errorOf(integrations.Resolve[Ticket](a.ctx, everywhere.db, a.in, "a")), integrations.ErrInvalidDB)
				Fails(a, firstError(integrations.FindOrphans(a.ctx, everywhere.db, &Ticket{})), integrations.ErrInvalidDB)
			})
		}
	})
}

func TestColumnThatACallbackSetsReachesEveryRow(t *testing.T) {
	type Audited struct {
		ID            uint
		Title, Editor string
	}
	setters := map[string]func(*gorm.DB){
		"by field":       func(db *gorm.DB) { db.Statement.SetColumn("Editor", "ann") },
		"by column":      func(db *gorm.DB) { db.Statement.SetColumn("editor", "ann") },
		"from callbacks": func(db *gorm.DB) { db.Statement.SetColumn("Editor", "ann", true) },
	}
	rows := func(text string) []integrations.Record {
		return numbered(3, func(i int) *Audited { return &Audited{Title: fmt.Sprint(text, i)} })
	}
	each(t, func(a *app) {
		a.migrate(&Audited{})
		for name, set := range setters {
			a.startingEmpty(name, []string{"auditeds"}, func(a *app) {
				b := a.withCallback("auditeds", set, "update")
				a.batch(rows("first"), title)
				for _, way := range writeWays {
					Exec(a, a.db, "UPDATE auditeds SET editor = 'bob'")
					records := rows(way.name)
					records[0].Row.(*Audited).Editor = "not listed"
					way.sync(b, records, title, updated, updated, updated)
					Equal(a, Column[string](a, a.db, "SELECT editor FROM auditeds"), []string{"ann", "ann", "ann"})
					Equal(a, records[2].Row.(*Audited).Editor, "ann")
				}
				Exec(a, a.db, "UPDATE auditeds SET editor = CASE id WHEN 1 THEN 'ann' ELSE 'bob' END")
				b.batch(rows("the first row has the value already"), title, updated, updated, updated)
				Equal(a, Column[string](a, a.db, "SELECT editor FROM auditeds"), []string{"ann", "ann", "ann"})
			})
		}
		a.eachWriteWay([]string{"auditeds"}, func(a *app, way writeWay) {
			way.sync(a.withCallback("auditeds", setters["from callbacks"], "create"), rows("new"), title, created, created, created)
			Equal(a, Column[string](a, a.db, "SELECT editor FROM auditeds"), []string{"ann", "ann", "ann"})
		})
	})
}

func TestColumnThatACallbackOmitsIsNotWritten(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			b := a.withCallback("tickets", func(db *gorm.DB) { db.Statement.Omit("Status") }, "create", "update")
			a.put("id0", "a", created)
			records := numbered(3, func(int) *Ticket { return &Ticket{Title: "b", Status: "forbidden"} })
			if _, err := way.try(b, records, []string{"Title", "Status"}); !errors.Is(err, integrations.ErrInvalidDB) {
				Must(a, err)
			}
			Equal(a, Count(a, a.db, "tickets WHERE status = 'forbidden'"), 0)
		})
	})
}

func TestConditionOfAnUpdateCallbackIsHonoured(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("locked", "a", "open", "a"), title)
		Exec(a, a.db, "UPDATE tickets SET status = 'locked' WHERE id = 1")
		b := a.withCallback("tickets", func(db *gorm.DB) { db.Statement.Where("status <> ?", "locked") }, "update")
		for _, way := range writeWays {
			a.leavesAlone([]string{"tickets"}, func() {
				records := tickets("locked", "b", "open", "b")
				records[0].Version = 7
				Fails(a, errorOf(way.try(b, records, title)), nil)
			})
			way.sync(b, tickets("open", way.name), title, updated)
		}
	})
}

func TestCallbackCannotWidenAWrite(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("a", "a", "b", "b"), title)
		a.batch(selfNamedContacts("a", "b"), []string{"Name"})
		a.create(&Ticket{Title: "bystander"}, &Contact{Name: "bystander"})
		widen := func(db *gorm.DB) { db.Statement.Where("id < 0").Or("id > 0") }
		honouredOrRefused := func(err error) {
			if err != nil {
				Fails(a, err, integrations.ErrInvalidDB)
			}
		}
		b := a.withCallback("tickets", widen, "update", "delete")
		for _, way := range writeWays {
			honouredOrRefused(errorOf(way.try(b, tickets("a", way.name, "b", way.name), title)))
		}
		honouredOrRefused(errorOf(a.in.DeleteByExternalID(a.ctx, b.db, "a", &Ticket{})))
		honouredOrRefused(errorOf(a.in.DeleteByExternalID(a.ctx, a.withCallback("contacts", widen, "delete").db, "a", &Contact{})))
		Equal(a, Count(a, a.db, "tickets WHERE title = 'bystander' AND deleted_at IS NULL"), 1)
		Equal(a, Count(a, a.db, "contacts WHERE name IN ('b', 'bystander')"), 2)
	})
}

func TestOtherClausesOfCallbacksAreRefused(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		adding := func(c clause.Interface, chain string) *app {
			return a.withCallback("tickets", func(db *gorm.DB) { db.Statement.AddClause(c) }, chain)
		}
		onConflict := adding(clause.OnConflict{DoNothing: true}, "create")
		set := adding(clause.Assignments(map[string]any{"slug": "set"}), "update")
		a.leavesAlone([]string{"tickets"}, func() {
			for _, way := range writeWays {
				Fails(a, errorOf(way.try(onConflict, tickets("new", "b"), title)), integrations.ErrInvalidDB)
				Fails(a, errorOf(way.try(set, tickets("a", "b"), title)), integrations.ErrInvalidDB)
			}
		})
	})
}

func TestDeleteThatSparesItsRowIsAnError(t *testing.T) {
	spare := func(db *gorm.DB) { db.Statement.Where("id < 0") }
	each(t, func(a *app) {
		a.put("a", "a", created)
		a.batch(selfNamedContacts("a"), []string{"Name"})
		a.leavesAlone([]string{"tickets", "contacts"}, func() {
			a.hooked(func(_ string, tx *gorm.DB, _ *Ticket) error {
				spare(tx)
				return nil
			}).refusesDeletes("a", &Ticket{}, nil)
			a.withCallback("tickets", spare, "delete").refusesDeletes("a", &Ticket{}, nil)
			a.withCallback("contacts", spare, "delete").refusesDeletes("a", &Contact{}, nil)
		})
		a.batch(selfNamedContacts("a"), []string{"Name"}, unchanged)
		a.withCallback("contacts", func(db *gorm.DB) { db.Statement.Where("name = ?", "a") }, "delete").remove("a", &Contact{}, deleted)
		Equal(a, Count(a, a.db, "contacts"), 0)
	})
}

func TestDeleteThatATriggerCancelsIsAnError(t *testing.T) {
	each(t, func(a *app) {
		switch a.Kind {
		case Postgres:
			Exec(a, a.db, "CREATE FUNCTION spare() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
				"CREATE TRIGGER spare BEFORE DELETE ON contacts FOR EACH ROW EXECUTE FUNCTION spare()")
		case SQLite:
			Exec(a, a.db, "CREATE TRIGGER spare BEFORE DELETE ON contacts BEGIN SELECT RAISE(IGNORE); END")
		default:
			a.Skip("a trigger cannot skip a row without an error")
		}
		a.batch(selfNamedContacts("a"), []string{"Name"})
		a.leavesAlone([]string{"contacts"}, func() { a.refusesDeletes("a", &Contact{}, nil) })
	})
}

// The model has no hook and no unique column, so only the callback can tell who tried to create a row.
func TestCreateCallbackDoesNotRunForTheLoserOfARace(t *testing.T) {
	type Bulletin struct {
		ID    uint
		Title string
	}
	const workers, rounds = 4, 20
	each(t, func(a *app) {
		a.migrate(&Bulletin{})
		var creates atomic.Int64
		var processes []*app
		for range workers {
			processes = append(processes, a.withCallback("bulletins", func(*gorm.DB) { creates.Add(1) }, "create"))
		}
		for round := range rounds {
			Together(a, workers, func(i int) error {
				records := []integrations.Record{{ExternalID: fmt.Sprint(round), Row: &Bulletin{}}}
				return errorOf(writeWay{batch: i%2 == 0}.try(processes[i], records, title))
			})
		}
		Equal(a, creates.Load(), rounds)
		a.holds("bulletins", rounds, rounds)
	})
}

func TestAssociationToMappingsLeavesTheirColumnsAlone(t *testing.T) {
	type Vendor struct {
		ID       uint
		Title    string
		Mappings []integrations.IntegrationMapping `gorm:"polymorphic:Internal"`
	}
	type Voucher struct {
		Code  string `gorm:"primaryKey;size:9"`
		Title string
	}
	all := []any{&Vendor{}, &Voucher{}, &integrations.Integration{}, &integrations.IntegrationMapping{}}
	each(t, func(a *app) {
		columnTypes := func(a *app) (types []string) {
			columns, err := a.db.Migrator().ColumnTypes("integration_mappings")
			Must(a, err)
			for _, column := range columns {
				full, _ := column.ColumnType()
				types = append(types, column.Name()+" "+full)
			}
			return types
		}
		want := columnTypes(a)
		fresh := *a
		fresh.Database = New(a.T, a.Kind)
		for _, b := range []*app{a.inAnotherProcess(""), fresh.inAnotherProcess("")} {
			b.migrate(all...)
			Equal(a, columnTypes(b), want)
			b.in = b.integration("acme")
			b.upsert("a", &Voucher{Code: "007"}, title, created)
			b.upsert("a", &Vendor{}, title, created)
			b.migrate(all...)
			Equal(a, resolve[Voucher](b, "a").Code, "007")
		}
	})
}

func TestDeleteInASchemaThatIsNamedLikeThePluginsTable(t *testing.T) {
	type Thing struct{ ID uint }
	each(t, func(a *app) {
		if a.InnoDB() {
			a.Skip("the schema would be a database that all tests share")
		}
		pool, err := a.db.DB()
		Must(a, err)
		pool.SetMaxOpenConns(1) // on SQLite, an attachment belongs to its connection
		Exec(a, a.db, a.Pick("CREATE SCHEMA integrations", "", "ATTACH ':memory:' AS integrations"),
			"CREATE TABLE integrations.things (id int PRIMARY KEY)", "INSERT INTO integrations.things VALUES (1)")
		a.put("a", "a", created)
		a.log.Statements()
		Must(a, a.db.Table("integrations.things").Where("id = 1").Delete(&Thing{}).Error)
		if statements := a.log.Statements(); len(statements) != 1 {
			a.Fatalf("one delete sent %q", statements)
		}
		a.holds("integrations.things", 0, 1)
	})
}
