package integrations_test

import (
	"fmt"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// eachSharer runs test with a second holder of IDs: the app's own integration, and then another.
func (a *app) eachSharer(test func(a, sharer *app)) {
	a.Helper()
	for _, name := range []string{a.in.Name, "other"} {
		a.startingEmpty("shared with "+name, []string{"tickets", "contacts"}, func(a *app) { test(a, a.asIntegration(name)) })
	}
}

// shareRow gives a saved row one more ID.
func (a *app) shareRow(id string, row any) {
	a.Helper()
	Must(a, a.in.MapExternalID(a.ctx, a.db, id, row))
}

func TestDetachedHasAName(t *testing.T) {
	t.Parallel()
	Equal(t, fmt.Sprint(skipped+1), "Detached")
}

func TestRowIsDeletedWithItsLastID(t *testing.T) {
	each(t, func(a *app) {
		a.eachSharer(func(a, sharer *app) {
			for _, way := range []writeWay{{}, {transaction: true}} {
				first, last := fmt.Sprint("first ", way.transaction), fmt.Sprint("last ", way.transaction)
				h, deletes := a.counting("BeforeDelete")
				ticket, contact := a.put(first, "a", created), &Contact{Email: "a"}
				a.upsert(first, contact, []string{"Email"}, created)
				sharer.shareRow(last, ticket)
				sharer.shareRow(last, contact)

				way.within(h, func(h *app) {
					h.remove(first, &Ticket{}, integrations.Detached)
					h.remove(first, &Contact{}, integrations.Detached)
				})
				Equal(a, deletes.Load(), 0)
				a.misses(first)
				a.missesRow(first, &Contact{})
				Equal(a, sharer.ticket(last), ticket)
				Equal(a, resolve[Contact](sharer, last), contact)
				sharer.put(last, "b", updated)

				way.within(sharer, func(sharer *app) {
					sharer.remove(last, &Ticket{}, deleted)
					sharer.remove(last, &Contact{}, deleted)
				})
				Equal(a, Count(a, a.db, "tickets WHERE deleted_at IS NULL")+Count(a, a.db, "contacts"), 0)
			}
		})
	})
}

func TestDetachedIDIsATombstone(t *testing.T) {
	each(t, func(a *app) {
		a.eachSharer(func(a, sharer *app) {
			row := a.put("a", "a", created, integrations.AtVersion(3))
			sharer.shareRow("b", row)
			a.remove("a", &Ticket{}, stale, integrations.AtVersion(2))
			Equal(a, a.ticket("a"), row)
			a.remove("a", &Ticket{}, integrations.Detached, integrations.AtVersion(5))
			a.put("a", "late", stale, integrations.AtVersion(5))

			// A replay of the delete does not take the row for the ID's last.
			Must(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, "a", &Ticket{}, integrations.AtVersion(5))))
			Equal(a, sharer.ticket("b"), row)
			ids, err := sharer.in.FindExternalIDs(a.ctx, a.db, []*Ticket{row})
			Must(a, err)
			Equal(a, ids, [][]string{{"b"}})
		})
	})
}

func TestDetachedIDGetsItsOwnRowWhileAnotherOfItsIntegrationHasTheOld(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			a.shareRow("b", a.put("a", "shared", created))
			a.remove("a", &Ticket{}, integrations.Detached)
			way.sync(a, tickets("a", "a", "b", "shared"), title, created, unchanged)
			Equal(a, []string{a.ticket("a").Title, a.ticket("b").Title}, []string{"a", "shared"})
		})
	})
}

func TestDetachedIDRejoinsTheRowOfAnotherIntegration(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"contacts"}, func(a *app, way writeWay) {
			other, records := a.asIntegration("other"), selfNamedContacts("a")
			a.batch(records, []string{"Name"}, created)
			other.shareRow("b", records[0].Row)
			a.remove("a", &Contact{}, integrations.Detached)
			way.sync(a, selfNamedContacts("a"), []string{"Name"}, restored)
			Equal(a, resolve[Contact](a, "a"), resolve[Contact](other, "b"))
			other.remove("b", &Contact{}, integrations.Detached)
		})
	})
}

func TestTwoTombstonesNeverBothTakeARowBack(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			row := a.put("a", "shared", created)
			a.shareRow("b", row)
			a.asIntegration("other").shareRow("c", row)
			a.remove("a", &Ticket{}, integrations.Detached)
			a.remove("b", &Ticket{}, integrations.Detached)
			Must(a, errorOf(way.try(a, tickets("a", "a", "b", "b"), title)))
			Equal(a, []string{a.ticket("a").Title, a.ticket("b").Title}, []string{"a", "b"})
		})
	})
}

func TestOnlyTheIDThatARowWasDeletedWithRestoresIt(t *testing.T) {
	each(t, func(a *app) {
		a.eachWriteWay([]string{"tickets"}, func(a *app, way writeWay) {
			row := a.put("a", "shared", created)
			a.shareRow("b", row)
			a.remove("a", &Ticket{}, integrations.Detached)
			a.remove("b", &Ticket{}, deleted)
			way.sync(a, tickets("a", "a", "b", "b"), title, created, restored)
			Equal(a, a.ticket("b").ID, row.ID)
		})
	})
}

func TestTombstoneLeavesARowThatWasGivenToAnotherID(t *testing.T) {
	// Each maps the ID "b" to the row with the key 1, whose title is "b".
	mappers := map[string]func(a *app){
		"claimed":    func(a *app) { a.shareRow("b", &Ticket{ID: 1}) },
		"moved":      func(a *app) { Must(a, errorOf(a.in.RemapExternalID(a.ctx, a.db, "b", &Ticket{ID: 1}))) },
		"backfilled": func(a *app) { Must(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, &Ticket{}, "title"))) },
	}
	each(t, func(a *app) {
		for name, mapRow := range mappers {
			for _, way := range writeWays {
				a.startingEmpty(name+" "+way.name, []string{"tickets"}, func(a *app) {
					a.put("a", "a", created)
					a.remove("a", &Ticket{}, deleted)
					Exec(a, a.db, "UPDATE tickets SET deleted_at = NULL, title = 'b'")
					mapRow(a)
					way.sync(a, tickets("a", "a"), title, created)
					Equal(a, []string{a.ticket("a").Title, a.ticket("b").Title}, []string{"a", "b"})
				})
			}
		}
	})
}

func TestOnlyLiveIDsOfTheSameTypeShareARow(t *testing.T) {
	each(t, func(a *app) {
		row, gone := a.put("a", "a", created), a.asIntegration("gone")
		a.upsert("contact", &Contact{ID: row.ID}, []string{"Name"}, created)
		a.shareRow("unmapped", row)
		a.shareRow("moved", row)
		gone.shareRow("b", row)
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "unmapped", row))
		Must(a, errorOf(a.in.RemapExternalID(a.ctx, a.db, "moved", a.put("c", "c", created))))
		Must(a, a.db.Delete(gone.in).Error)
		a.remove("a", &Ticket{}, deleted)
		Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NULL"), []string{"c"})
	})
}

func TestRacingDeletesOfEveryIDDeleteTheRowOnce(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(3)
		a.eachSharer(func(a, sharer *app) {
			holders := []*app{a, a, sharer}
			for round := range 10 {
				row := a.put(fmt.Sprint(round, 0), "a", created)
				a.shareRow(fmt.Sprint(round, 1), row)
				sharer.shareRow(fmt.Sprint(round, 2), row)
				got := make([]integrations.Outcome, len(dbs))
				Together(a, len(dbs), func(i int) error {
					result, err := holders[i].in.DeleteByExternalID(a.ctx, dbs[i], fmt.Sprint(round, i), &Ticket{})
					got[i] = result.Outcome
					return err
				})
				slices.Sort(got)
				Equal(a, got, []integrations.Outcome{deleted, integrations.Detached, integrations.Detached})
				Equal(a, Count(a, a.db, "tickets WHERE deleted_at IS NULL"), 0)
			}
		})
	})
}

func TestDeleteInAnOldSnapshotSeesARowsNewID(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("a transaction that has read cannot write after another has")
		}
		row := a.put("a", "a", created)
		err := a.db.Transaction(func(tx *gorm.DB) error {
			a.on(tx).ticket("a")
			a.shareRow("b", row)
			result, err := a.in.DeleteByExternalID(a.ctx, tx, "a", &Ticket{})
			if err == nil {
				Equal(a, result.Outcome, integrations.Detached)
			}
			return err
		})
		if a.refusesNewerRows() {
			Fails(a, err, integrations.ErrRetryTransaction)
		} else {
			Must(a, err)
		}
		Equal(a, a.ticket("b"), row)
	})
}

func TestHardDeleteRemovesTheRowsLinks(t *testing.T) {
	type Topic struct {
		ID    uint
		Title string
	}
	type Essay struct {
		ID      uint
		Title   string
		Topics  []Topic  `gorm:"many2many:essay_topics"`
		Sources []*Essay `gorm:"many2many:essay_sources"`
	}
	each(t, func(a *app) {
		a.migrate(&Essay{}, &Topic{})
		a.batch(numbered(3, func(int) *Essay { return &Essay{} }), title)
		a.batch(numbered(2, func(int) *Topic { return &Topic{} }), title)
		Exec(a, a.db,
			"INSERT INTO essay_topics (essay_id, topic_id) VALUES (1, 1), (1, 2), (2, 1), (2, 2)",
			"INSERT INTO essay_sources (essay_id, source_id) VALUES (1, 2), (2, 1), (2, 3)")
		links := func() []int {
			return slices.Concat(
				Column[int](a, a.db, "SELECT essay_id * 10 + topic_id FROM essay_topics ORDER BY 1"),
				Column[int](a, a.db, "SELECT essay_id * 10 + source_id FROM essay_sources ORDER BY 1"))
		}
		a.remove("id0", &Essay{}, deleted)
		Equal(a, links(), []int{21, 22, 23})
		a.remove("id0", &Topic{}, deleted) // the side that does not declare the association
		Equal(a, links(), []int{22, 23})

		a.shareRow("second", &Essay{ID: 2})
		a.remove("id1", &Essay{}, integrations.Detached)
		Equal(a, links(), []int{22, 23})
	})
}

func TestLinksStayWithARowThatIsStillThere(t *testing.T) {
	type Board struct {
		ID       uint
		Tickets  []Ticket  `gorm:"many2many:board_tickets"`
		Contacts []Contact `gorm:"many2many:board_contacts"`
	}
	each(t, func(a *app) {
		a = a.inAnotherProcess(a.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)"))
		a.migrate(&Board{})
		a.put("a", "a", created)
		a.batch(selfNamedContacts("a"), []string{"Name"})
		a.create(&Board{Tickets: []Ticket{{ID: 1}}, Contacts: []Contact{{ID: 1}}})
		Exec(a, a.db,
			"CREATE TABLE calls (contact_id "+a.Pick("bigint", "bigint unsigned", "integer")+", FOREIGN KEY (contact_id) REFERENCES contacts (id))",
			"INSERT INTO calls VALUES (1)")

		a.remove("a", &Ticket{}, deleted)
		a.refusesDeletes("a", &Contact{}, nil)
		Equal(a, []int{Count(a, a.db, "board_tickets"), Count(a, a.db, "board_contacts")}, []int{1, 1})
	})
}
