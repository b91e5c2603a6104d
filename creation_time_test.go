package integrations_test

import (
	"testing"
	"time"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestMovingACreationTimeGivesNoReplacedRowBack(t *testing.T) {
	each(t, func(a *app) {
		replacement := a.replaceTicket(a.put("old", "a", created))
		a.shareRow("new", replacement)
		a.upsert("new", &Ticket{CreatedAt: replacement.CreatedAt.Add(time.Hour)}, []string{"CreatedAt"}, updated)
		a.misses("old")
		a.refusesUpserts("old", &Ticket{Title: "b"}, title, integrations.ErrRowReplaced)
	})
}

// timelessTicket is Ticket with no creation time.
type timelessTicket struct {
	ID    uint
	Title string
}

func (timelessTicket) TableName() string { return "tickets" }

func TestModelWithNoCreationTimeKeepsThatOfAFullerOne(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("a", "a", created)
		a.upsert("a", &timelessTicket{Title: "b"}, title, updated)
		a.replaceTicket(row)
		a.misses("a")
	})
}

func TestRoundingCreationTimesUpReplacesNoRow(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("its columns have no precision")
		}
		a.upsert("a", &Ticket{CreatedAt: time.Date(2020, 1, 1, 0, 0, 0, 700e6, time.UTC)}, title, created)
		Exec(a, a.db, a.Pick("ALTER TABLE tickets ALTER created_at TYPE timestamptz(0)", "ALTER TABLE tickets MODIFY created_at datetime(0)", ""))
		a = a.inAnotherProcess("")
		row := a.ticket("a")
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Ticket{})), nil)
		a.put("a", "b", updated)

		Must(a, a.db.Model(row).UpdateColumn("created_at", row.CreatedAt.Add(time.Second)).Error)
		a.misses("a")
	})
}
