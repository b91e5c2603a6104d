package migrate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestBackfillReportsWhatItCannotMap(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		long := strings.Repeat("x", 501)
		for _, id := range []*string{new("a"), new("A"), new("a "), new("soft"), nil, new(""), new("twin"), new("twin"), &long, new("taken"), new("buried")} {
			Must(t, db.Create(&Ticket{ZendeskID: id}).Error)
		}
		Must(t, db.Delete(&Ticket{ID: 4}).Error)
		Must(t, in.MapExternalID(t.Context(), db, "taken", &Ticket{ID: 5}))
		Must(t, errorOf(in.DeleteByExternalID(t.Context(), db, "buried", &Ticket{})))

		want := migrate.BackfillReport{Rows: 11, Mapped: 4, Empty: 2, Duplicate: 2, Invalid: 1, Claimed: 2, Problems: []migrate.Problem{
			{Kind: migrate.Duplicate, Key: "7", ExternalID: "twin"},
			{Kind: migrate.Duplicate, Key: "8", ExternalID: "twin"},
			{Kind: migrate.Invalid, Key: "9", ExternalID: long},
			{Kind: migrate.Claimed, Key: "10", ExternalID: "taken", ClaimedBy: "5"},
			{Kind: migrate.Claimed, Key: "11", ExternalID: "buried"},
		}}
		run := func(model any, column string, mappings int, opts ...migrate.BackfillOption) {
			t.Helper()
			report, err := migrate.Backfill(t.Context(), db, in, model, column, opts...)
			Must(t, err)
			Equal(t, report, want)
			Equal(t, Count(t, db, "integration_mappings"), mappings)
		}
		problems := 0
		run(&Ticket{}, "ZendeskID", 2, migrate.DryRun(), migrate.OnProblem(func(migrate.Problem) { problems++ }))
		Equal(t, problems, 7)
		run(&Ticket{}, "zendesk_id", 6)
		want.Mapped, want.AlreadyMapped = 0, 4
		run(integrations.Table{Name: "tickets"}, "zendesk_id", 6)

		Equal(t, upsert(t, db, in, "A", "", integrations.Unchanged).ID, 2)
		upsert(t, db, in, "soft", "x", integrations.Skipped)
	})
}

func TestBackfillOfNumbers(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		Must(t, db.Create([]Ticket{{Number: new(int64(9007199254740993))}, {Number: new(int64(9007199254740992))}, {Number: new(int64(0))}}).Error)
		report, err := migrate.Backfill(t.Context(), db, in, &Ticket{}, "number")
		Must(t, err)
		Equal(t, report, migrate.BackfillReport{Rows: 3, Mapped: 2, Empty: 1})
		Equal(t, upsert(t, db, in, "9007199254740993", "", integrations.Unchanged).ID, 1)

		for column, word := range map[string]string{"score": "text or an integer", "deleted_at": "text or an integer", "nope": "no column"} {
			Fails(t, errorOf(migrate.Backfill(t.Context(), db, in, &Ticket{}, column)), integrations.ErrInvalidField, word)
		}
		Fails(t, errorOf(migrate.Backfill(t.Context(), db, nil, &Ticket{}, "number")), integrations.ErrInvalidIntegration)
	})
}

func seed(t *testing.T, db *gorm.DB, n int) {
	t.Helper()
	rows := make([]Ticket, n)
	for i := range rows {
		rows[i].ZendeskID = new(fmt.Sprint("z", i))
	}
	Must(t, db.CreateInBatches(rows, 1000).Error)
}

func TestBackfillStopsAndGoesOn(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		seed(t, db, 4500)
		Exec(t, db, "UPDATE tickets SET zendesk_id = 'z0' WHERE id = 4500") // its twin is chunks away
		ctx, cancel := context.WithCancel(t.Context())
		first, err := migrate.Backfill(ctx, db, in, &Ticket{}, "zendesk_id", migrate.OnProgress(func(migrate.BackfillReport) { cancel() }))
		Fails(t, err, context.Canceled)
		Equal(t, []int64{first.Rows, first.Mapped}, []int64{2000, int64(Count(t, db, "integration_mappings"))})

		var progress []int64
		second, err := migrate.Backfill(t.Context(), db, in, &Ticket{}, "zendesk_id",
			migrate.OnProgress(func(r migrate.BackfillReport) { progress = append(progress, r.Rows) }))
		Must(t, err)
		Equal(t, progress, []int64{2000, 4000, 4500})
		Equal(t, []int64{second.AlreadyMapped, second.Mapped, second.Duplicate}, []int64{1999, 2499, 2})
	})
}

func TestBackfillBesideLiveUpserts(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		const n = 3000
		seed(t, db, n)
		Together(t, 3, func(worker int) error {
			if worker < 2 {
				return errorOf(migrate.Backfill(t.Context(), db, in, &Ticket{}, "zendesk_id"))
			}
			for i := n - 1; i >= 0; i -= 50 {
				id := fmt.Sprint("z", i)
				if _, err := in.UpsertByExternalID(t.Context(), db, id, &Ticket{Title: "live", ZendeskID: &id}, title, integrations.AdoptBy("ZendeskID")); err != nil {
					return err
				}
			}
			return nil
		})
		Equal(t, []int{Count(t, db, "tickets"), Count(t, db, "integration_mappings"), Count(t, db, "tickets WHERE title = 'live'")}, []int{n, n, n / 50})
		Equal(t, Collect(t, integrations.FindOrphans(t.Context(), db, &Ticket{})), nil)
	})
}
