package integrations_test

// These tests are about statements and tables that GORM knows of, and that the plugin must not take on trust.

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestCallbackThatBuildsItsOwnWriteIsRefused(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		building := a.withCallback("tickets", func(db *gorm.DB) { db.Statement.SQL.WriteString("UPDATE tickets SET slug = 'built'") }, "create", "update", "delete")
		a.leavesAlone([]string{"tickets"}, func() {
			for _, record := range append(tickets("new", "b", "a", "b"), feedDeletes(&Ticket{}, "a")...) {
				_, err := a.in.UpsertManyByExternalID(a.ctx, building.db, []integrations.Record{record}, title)
				Fails(a, err, integrations.ErrInvalidDB, "builds its own statement")
			}
		})
	})
}

func TestHardDeletePassesOverAJoinTableThatWasNeverMade(t *testing.T) {
	type Circle struct {
		ID      uint
		Members []Contact `gorm:"many2many:circle_members"`
	}
	each(t, func(a *app) {
		Must(a, (&gorm.Statement{DB: a.db}).Parse(&Circle{}))
		a.upsert("a", &Contact{Email: "a"}, email, created)
		a.remove("a", &Contact{}, deleted)
		a.holds("contacts", 0, 1)
	})
}
