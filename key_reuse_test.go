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

// selfNamedContacts returns a record for each ID, whose Contact has that ID for an address and a name.
func selfNamedContacts(ids ...string) []integrations.Record {
	records := make([]integrations.Record, len(ids))
	for i, id := range ids {
		records[i] = integrations.Record{ExternalID: id, Row: &Contact{Email: id, Name: id}}
	}
	return records
}

// replaceTicket removes a row behind the plugin's back, and makes another under its key an hour later.
func (a *app) replaceTicket(old *Ticket) *Ticket {
	a.Helper()
	Must(a, a.db.Unscoped().Delete(&Ticket{ID: old.ID}).Error)
	own := &Ticket{ID: old.ID, Title: "the application's", CreatedAt: old.CreatedAt.Add(time.Hour)}
	a.create(own)
	return own
}

func TestTruncatedTableSyncsAgain(t *testing.T) {
	name := []string{"Name"}
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets", "contacts"}, func(a *app, way writeWay) {
			way.sync(a, tickets("a", "a", "b", "b", "c", "c", "d", "d"), title, created, created, created, created)
			way.sync(a, selfNamedContacts("a", "b", "c", "d"), name, created, created, created, created)
			a.truncateTable("tickets")
			a.truncateTable("contacts")
			for _, page := range [][]string{{"d", "c"}, {"b", "a"}} {
				way.sync(a, tickets(page[0], page[0], page[1], page[1]), title, created, created)
				way.sync(a, selfNamedContacts(page...), name, created, created)
			}
			for _, id := range []string{"a", "b", "c", "d"} {
				Equal(a, []string{a.ticket(id).Title, resolve[Contact](a, id).Name}, []string{id, id})
			}
			a.holds("tickets", 4, 8)
		})
	})
}

func TestSQLiteHandsOutTheHighestKeyAgain(t *testing.T) {
	type Memo struct {
		ID    uint
		Title string
	}
	t.Parallel()
	a := newApp(t, New(t, SQLite), integrations.Plugin{})
	Exec(a, a.db, "CREATE TABLE memos (id integer PRIMARY KEY, title text)")
	first := &Memo{Title: "a"}
	a.upsert("a", first, title, created)
	Must(a, a.db.Delete(first).Error)
	a.upsert("b", &Memo{Title: "b"}, title, created)
	a.upsert("a", &Memo{Title: "a"}, title, created)
	Equal(a, Column[string](a, a.db, "SELECT title FROM memos ORDER BY id"), []string{"b", "a"})
}

func TestGivenKeyIsTakenFromAStaleMapping(t *testing.T) {
	type Shelf struct {
		Aisle int    `gorm:"primaryKey;autoIncrement:false"`
		Code  string `gorm:"primaryKey;size:9"`
		Title string
	}
	each(t, func(a *app) {
		a.migrate(&Shelf{})
		a.eachWriteWay([]string{"shelves"}, func(a *app, way writeWay) {
			a.upsert("a", &Shelf{1, "x", "a"}, title, created)
			Exec(a, a.db, "DELETE FROM shelves")
			way.sync(a, []integrations.Record{{ExternalID: "b", Row: &Shelf{1, "x", "b"}}}, title, created)
			a.missesRow("a", &Shelf{})
			way.sync(a, []integrations.Record{{ExternalID: "a", Row: &Shelf{1, "y", "a"}}}, title, created)
			Equal(a, Column[string](a, a.db, "SELECT title FROM shelves ORDER BY code"), []string{"b", "a"})
		})
	})
}

func TestStaleMappingOfAnyIntegrationLetsGoOfItsKey(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets", "contacts"}, func(a *app, way writeWay) {
			other := a.asIntegration("other")
			other.batch(selfNamedContacts("gone"), []string{"Name"}, created)
			other.put("kept", "a row of another type with the same key", created)
			a.truncateTable("contacts")
			Must(a, a.in.MapExternalID(a.ctx, a.db, "claimed", &Contact{ID: 1}))

			records := selfNamedContacts("new")
			way.sync(a, records, []string{"Name"}, created)
			other.missesRow("gone", &Contact{})
			a.missesRow("claimed", &Contact{})
			ids, err := a.in.FindExternalIDs(a.ctx, a.db, []Contact{{ID: 1}})
			Must(a, err)
			Equal(a, ids, [][]string{{"new"}})
			Equal(a, other.ticket("kept").ID, 1)

			other.remove("gone", &Contact{}, deleted)
			Equal(a, any(resolve[Contact](a, "new")), records[0].Row)
			a.remove("new", &Contact{}, deleted)
		})
	})
}

func TestStaleMappingKeepsItsVersion(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			a.put("a", "a", created, integrations.AtVersion(5))
			a.truncateTable("tickets")
			records := tickets("b", "b", "a", "older")
			records[1].Version = 4
			way.sync(a, records, title, created, stale)
			a.misses("a")
			a.put("a", "a", created, integrations.AtVersion(5))
			Equal(a, Column[string](a, a.db, "SELECT title FROM tickets ORDER BY id"), []string{"b", "a"})
		})
	})
}

func TestStaleMappingAndTheRowThatTakesItsKeyInOneCall(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			a.batch(tickets("a", "a", "b", "b"), title)
			a.truncateTable("tickets")
			way.sync(a, tickets("new", "new", "b", "b", "a", "a", "new", "newer"), title, created, created, created, updated)
			Equal(a, []string{a.ticket("new").Title, a.ticket("b").Title, a.ticket("a").Title}, []string{"newer", "b", "a"})
			a.holds("tickets", 3, 3)
		})
	})
}

func TestTombstoneLetsGoOfAKeyThatComesBack(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			a.put("a", "a", created)
			a.remove("a", &Ticket{}, deleted, integrations.AtVersion(5))
			a.truncateTable("tickets")
			way.sync(a, tickets("b", "b"), title, created)
			a.put("a", "a", stale, integrations.AtVersion(5))
			way.sync(a, tickets("a", "a"), title, created)
			Equal(a, Column[string](a, a.db, "SELECT title FROM tickets ORDER BY id"), []string{"b", "a"})
		})
	})
}

func TestKeyIsLetGoInTheTransactionOfTheCreate(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		a.truncateTable("tickets")
		a.leavesAlone([]string{"tickets"}, func() {
			Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
				Equal(a, a.on(tx).put("b", "b", created).ID, 1)
				a.on(tx).misses("a")
				return errHook
			}), errHook)
		})
	})
}

func TestReplacedRowIsNeverWritten(t *testing.T) {
	// Each maps the ID "a" to a row.
	mappers := map[string]func(a *app){
		"created":         func(a *app) { a.put("a", "a", created) },
		"created in bulk": func(a *app) { a.batch(tickets("a", "a", "b", "b"), title) },
		"adopted": func(a *app) {
			a.create(&Ticket{Title: "a"})
			a.put("a", "a", adopted, integrations.AdoptBy("Title"))
		},
		"claimed": func(a *app) {
			a.create(&Ticket{Title: "a"})
			Must(a, a.in.MapExternalID(a.ctx, a.db, "a", &Ticket{ID: 1}))
		},
		"moved": func(a *app) {
			a.upsert("a", &Ticket{CreatedAt: time.Now().AddDate(1, 0, 0)}, title, created)
			a.create(&Ticket{Title: "a"})
			Must(a, errorOf(a.in.RemapExternalID(a.ctx, a.db, "a", &Ticket{ID: 2})))
		},
		"backfilled": func(a *app) {
			a.create(&Ticket{Title: "a"})
			Must(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, &Ticket{}, "title")))
		},
		"restored": func(a *app) {
			a.put("a", "a", created)
			a.remove("a", &Ticket{}, deleted)
			a.put("a", "a", restored)
		},
		"updated under a mapping that had no time": func(a *app) {
			a.create(&Ticket{})
			Exec(a, a.db, "INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id) VALUES (1, 'a', 'tickets', '1')")
			a.put("a", "a", updated)
		},
	}
	each(t, func(a *app) {
		for name, mapRow := range mappers {
			a.startingEmpty(name, []string{"tickets"}, func(a *app) {
				mapRow(a)
				own := a.replaceTicket(a.ticket("a"))
				a.leavesAlone([]string{"tickets"}, func() {
					a.refusesUpserts("a", &Ticket{Title: "synced"}, title, integrations.ErrRowReplaced)
					a.refusesUpserts("a", &Ticket{Title: own.Title}, title, integrations.ErrRowReplaced)
					a.refusesDeletes("a", &Ticket{}, integrations.ErrRowReplaced)
				})
			})
		}
	})
}

func TestReplacedRowIsOneRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("a", "a", "b", "b"), title)
		a.replaceTicket(a.ticket("b"))
		a.leavesAlone([]string{"tickets"}, func() {
			_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, tickets("a", "x", "b", "x", "c", "x"), title)
			Fails(a, err, integrations.ErrRowReplaced, "record 1")
		})
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, tickets("a", "x", "b", "x", "c", "x"), title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{updated, 0, created})
		a.holds("tickets", 3, 3)
	})
}

func TestLookUpsMissAReplacedRow(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("a", "a", "b", "b"), title)
		own := a.replaceTicket(a.ticket("a"))
		a.misses("a")
		a.on(a.db.Select("title")).misses("a")
		a.on(a.db.Unscoped()).misses("a")
		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, []string{"a", "b"})
		Must(a, err)
		Equal(a, rows, map[string]*Ticket{"b": a.ticket("b")})
		Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, own)), gorm.ErrRecordNotFound)
		ids, err := a.in.FindExternalIDs(a.ctx, a.db, []*Ticket{own, a.ticket("b")})
		Must(a, err)
		Equal(a, fmt.Sprint(ids), "[[] [b]]")
	})
}

func TestScansTellAReplacedRowFromItsMapping(t *testing.T) {
	each(t, func(a *app) {
		for _, model := range []any{&Ticket{}, integrations.Table{Name: "tickets"}} {
			a.startingEmpty(fmt.Sprintf("%T", model), []string{"tickets"}, func(a *app) {
				a.batch(tickets("a", "a", "b", "b"), title)
				a.replaceTicket(a.ticket("a"))
				Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, model)), []string{"1"})
				Equal(a, a.keys(a.in.FindOrphans(a.ctx, a.db, model)), []string{"1"})
				Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, model)), []string{"a"})
				pruned, err := integrations.PruneDangling(a.ctx, a.db, model)
				Must(a, err)
				Equal(a, pruned, 1)
				a.holds("tickets", 2, 1)
			})
		}
	})
}

func TestClaimOrUnmapSettlesAReplacedRow(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("same", "", "other", "", "moved", "", "unmapped", ""), title)
		own := map[string]*Ticket{}
		for _, id := range []string{"same", "other", "moved", "unmapped"} {
			own[id] = a.replaceTicket(a.ticket(id))
		}
		spare := &Ticket{}
		a.create(spare)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "same", own["same"]))
		Must(a, a.in.MapExternalID(a.ctx, a.db, "other", spare))
		Must(a, errorOf(a.in.RemapExternalID(a.ctx, a.db, "moved", own["moved"])))
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "unmapped", &Ticket{}))
		a.batch(tickets("same", "x", "other", "x", "moved", "x", "unmapped", "x"), title, updated, updated, updated, created)
		Equal(a, Column[uint](a, a.db, "SELECT id FROM tickets WHERE title <> 'x' ORDER BY id"), []uint{own["other"].ID, own["unmapped"].ID})
	})
}

func TestReplacedRowIsFreeForAnotherID(t *testing.T) {
	each(t, func(a *app) {
		own := a.replaceTicket(a.put("a", "a", created))
		Equal(a, a.put("b", own.Title, adopted, integrations.AdoptBy("Title")).ID, own.ID)
		a.misses("a")
		a.remove("b", &Ticket{}, deleted) // "a" is no ID of this row, so "b" is its last
	})
}

func TestTombstoneDoesNotRestoreAReplacedRow(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			first := a.put("a", "a", created)
			a.remove("a", &Ticket{}, deleted)
			own := a.replaceTicket(first)
			if _, err := way.try(a, tickets("a", "synced"), title); !errors.Is(err, integrations.ErrRowReplaced) {
				Must(a, err)
			}
			Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE id = ?", own.ID), []string{own.Title})
		})
	})
}

func TestEveryKindOfCreationTimeShowsAReplacedRow(t *testing.T) {
	type Second struct {
		ID, CreatedAt int64
		Title         string
	}
	type Milli struct {
		ID    int64
		Made  int64 `gorm:"autoCreateTime:milli"`
		Title string
	}
	type Nano struct {
		ID    int64
		Made  int64 `gorm:"autoCreateTime:nano"`
		Title string
	}
	type Pointer struct {
		ID    int64
		Made  *time.Time `gorm:"autoCreateTime"`
		Title string
	}
	later := time.Now().Add(time.Hour)
	each(t, func(a *app) {
		for _, rows := range [][2]any{
			{&Second{}, &Second{ID: 1, CreatedAt: later.Unix()}},
			{&Milli{}, &Milli{ID: 1, Made: later.UnixMilli()}},
			{&Nano{}, &Nano{ID: 1, Made: later.UnixNano()}},
			{&Pointer{}, &Pointer{ID: 1, Made: new(later)}},
		} {
			synced, own := rows[0], rows[1]
			a.migrate(synced)
			a.upsert("a", synced, title, created)
			a.upsert("a", synced, title, unchanged)
			Must(a, a.db.Delete(synced).Error)
			a.create(own)
			a.refusesUpserts("a", synced, title, integrations.ErrRowReplaced)
			a.missesRow("a", synced)
		}
	})
}

func TestOwnWritesToTheCreationTimeReplaceNoRow(t *testing.T) {
	start, fields := time.Date(2020, 1, 2, 3, 4, 5, 999_999_999, time.FixedZone("", 2*3600)), []string{"CreatedAt"}
	each(t, func(a *app) {
		other := a.asIntegration("other")
		row := &Ticket{CreatedAt: start}
		a.upsert("a", row, fields, created)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "second", row))
		Must(a, other.in.MapExternalID(a.ctx, a.db, "third", row))
		allFindTheRow := func() {
			a.Helper()
			Equal(a, []uint{a.ticket("a").ID, a.ticket("second").ID, other.ticket("third").ID}, []uint{row.ID, row.ID, row.ID})
		}
		for i, way := range writeWays {
			way.sync(a, []integrations.Record{{ExternalID: "a", Row: &Ticket{CreatedAt: start.AddDate(0, 0, i+1)}}}, fields, updated)
			allFindTheRow()
		}
		a.hooked(func(name string, _ *gorm.DB, ticket *Ticket) error {
			if name == "BeforeUpdate" {
				ticket.CreatedAt = start.AddDate(1, 0, 0)
			}
			return nil
		}).put("a", "by a hook", updated)
		allFindTheRow()

		// The mapping follows a time that moves back, too.
		a.upsert("a", &Ticket{CreatedAt: start}, fields, updated)
		a.replaceTicket(a.ticket("a"))
		a.misses("a")
	})
}

func TestRestoredBackupKeepsItsMappings(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("a", "a", "b", "b"), title)
		a.batch(selfNamedContacts("a"), []string{"Name"})
		same, earlier, contact := a.ticket("a"), a.ticket("b"), resolve[Contact](a, "a")
		earlier.CreatedAt = earlier.CreatedAt.Add(-time.Hour)
		a.truncateTable("tickets")
		a.truncateTable("contacts")
		a.create(same, earlier, contact)

		elsewhere := a.inAnotherProcess(a.Pick("TimeZone=Asia/Tokyo", "time_zone=%27%2B09%3A00%27", ""))
		elsewhere.batch(tickets("a", "a", "b", "x"), title, unchanged, updated)
		elsewhere.batch(selfNamedContacts("a"), []string{"Name"}, unchanged)
		Equal(a, a.ids(integrations.FindDangling(a.ctx, elsewhere.db, &Ticket{})), nil)
	})
}

func TestCheckingTheCreationTimeCostsNoStatement(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		a.log.Statements()
		a.put("a", "a", unchanged)
		a.ticket("a")
		Equal(a, len(a.log.Statements()), 2)
	})
}
