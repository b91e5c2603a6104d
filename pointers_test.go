package integrations_test

// These tests are about the other mappings of a key, when they change in the middle of a call.

import (
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestMappingThatABatchHasHealedKeepsItsRowWhenItsOldKeyComesBack(t *testing.T) {
	each(t, func(a *app) {
		a.upsert("a", &Contact{ID: 7, Email: "a"}, email, created)
		Exec(a, a.db, "DELETE FROM contacts")
		a.batch([]integrations.Record{
			{ExternalID: "a", Row: &Contact{ID: 8, Email: "a"}},
			{ExternalID: "b", Row: &Contact{ID: 9, Email: "b"}},
			{ExternalID: "b", Row: &Contact{}, Deleted: true},
			{ExternalID: "b", Row: &Contact{ID: 7, Email: "b"}},
		}, email, created, created, deleted, created)
		Equal(a, []uint{resolve[Contact](a, "a").ID, resolve[Contact](a, "b").ID}, []uint{8, 7})
	})
}

func TestMappingThatARivalHasMovedKeepsItsRowWhenItsOldKeyComesBack(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("it has one writer")
		}
		a.upsert("a", &Contact{ID: 7, Email: "a"}, email, created)
		Exec(a, a.db, "DELETE FROM contacts")
		a.create(&Contact{ID: 8, Email: "a"})

		// The rival comes between the search for the key's mappings and their lock.
		taker, moved := a.inAnotherProcess(""), false
		Must(a, taker.db.Callback().Query().After("gorm:query").Register("rival", func(db *gorm.DB) {
			if strings.Contains(db.Statement.SQL.String(), "integration_id, external_id AS") && !moved {
				moved = true
				Exec(a, a.db, "UPDATE integration_mappings SET internal_id = '8' WHERE integration_id = 1 AND external_id = 'a' AND internal_type = 'contacts'")
			}
		}))
		taker.upsert("b", &Contact{ID: 7, Email: "b"}, email, created)
		Equal(a, []uint{resolve[Contact](a, "a").ID, resolve[Contact](a, "b").ID}, []uint{8, 7})
	})
}

func TestMappingThatLetGoOfAKeyInABatchDoesNotShareItsNextRow(t *testing.T) {
	type Visit struct {
		ID        uint
		Title     string
		CreatedAt time.Time
	}
	each(t, func(a *app) {
		a.migrate(&Visit{})
		first := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		a.asIntegration("globex").upsert("stale", &Visit{ID: 7, CreatedAt: first}, title, created)
		Exec(a, a.db, "DELETE FROM visits")
		later := &Visit{ID: 7}
		a.create(later)
		a.shareRow("a", later)

		a.batch([]integrations.Record{
			{ExternalID: "a", Row: &Visit{}, Deleted: true},
			{ExternalID: "a", Row: &Visit{ID: 7, CreatedAt: first}},
			{ExternalID: "a", Row: &Visit{}, Deleted: true},
		}, title, deleted, created, deleted)
	})
}

func TestRowIsStillSharedAfterABatchMovesItsCreationTime(t *testing.T) {
	each(t, func(a *app) {
		row, globex := a.put("a", "shared", created), a.asIntegration("globex")
		a.shareRow("b", row)
		globex.shareRow("g", row)
		a.batch([]integrations.Record{
			{ExternalID: "b", Row: &Ticket{}, Deleted: true},
			{ExternalID: "a", Row: &Ticket{CreatedAt: row.CreatedAt.Add(time.Hour)}},
			{ExternalID: "a", Row: &Ticket{}, Deleted: true},
		}, []string{"CreatedAt"}, integrations.Detached, updated, integrations.Detached)
		Equal(a, globex.ticket("g").Title, "shared")
	})
}
