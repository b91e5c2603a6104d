package integrations_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// claimableTickets saves n Tickets with GORM alone, and returns a claim of each.
func claimableTickets(a *app, n int) []integrations.Record {
	a.Helper()
	rows := make([]Ticket, n)
	for i := range rows {
		rows[i] = Ticket{ID: uint(i + 1), Title: fmt.Sprint("id", i)}
	}
	a.create(rows)
	return numbered(n, func(i int) *Ticket { return &Ticket{ID: rows[i].ID} })
}

// mapMany claims records and checks the outcomes.
func mapMany(a *app, records []integrations.Record, want ...integrations.Outcome) {
	a.Helper()
	results, err := a.in.MapExternalIDs(a.ctx, a.db, records)
	Must(a, err)
	Equal(a, outcomes(results), want)
}

func TestMapManyClaimsEachRowAndWritesNone(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 2)
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook })
		mapMany(h, []integrations.Record{
			claims[0],
			{ExternalID: "second ID", Row: &Ticket{ID: 1, Title: "not written"}},
			claims[0],
			{ExternalID: "dangling", Row: &Ticket{ID: 99}},
		}, adopted, adopted, unchanged, adopted)
		mapMany(h, claims, unchanged, adopted)

		Equal(a, []string{a.ticket("id0").Title, a.ticket("second ID").Title, a.ticket("id1").Title}, []string{"id0", "id0", "id1"})
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Ticket{})), []string{"dangling"})
		a.holds("tickets", 2, 4)
	})
}

func TestMapManyReplacesTombstonesAndEndsMerges(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 2)
		a.remove("id0", &Ticket{}, deleted, at(5))
		mergeTickets(a, "id1", "id0", nil)
		mapMany(a, claims, adopted, adopted)
		a.put("id0", "late", stale, at(4))
		Equal(a, a.put("id1", "b", updated).ID, 2)
	})
}

func TestMapManyIsAtomicAndNamesTheClaimedID(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 3)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "id1", &Ticket{ID: 3}))
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			_, err := a.in.MapExternalIDs(a.ctx, tx, claims)
			Fails(a, err, integrations.ErrMappingAlreadyClaimed)
			blamed, _ := errors.AsType[*integrations.RecordError](err)
			Equal(a, blamed, &integrations.RecordError{
				Index: 1, ExternalID: "id1", Err: &integrations.ClaimError{ExternalID: "id1", Type: "tickets", ClaimedBy: "3", RequestedBy: "2"},
			})
			return tx.Create(&Contact{Email: "the transaction is usable"}).Error
		}))
		a.holds("contacts", 1, 1)
	})
}

func TestMapManyContinuesOnError(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 3)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "id1", &Ticket{ID: 3}))
		claims = append(claims,
			integrations.Record{ExternalID: "id0", Row: &Ticket{ID: 2}}, // claimed earlier in this batch
			integrations.Record{ExternalID: "", Row: &Ticket{ID: 2}},
			integrations.Record{ExternalID: "unsaved", Row: &Ticket{}},
		)
		results, err := a.in.MapExternalIDs(a.ctx, a.db, claims, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{adopted, 0, adopted, 0, 0, 0})
		for i, want := range map[int]error{
			1: integrations.ErrMappingAlreadyClaimed, 3: integrations.ErrMappingAlreadyClaimed,
			4: integrations.ErrInvalidExternalID, 5: integrations.ErrInvalidModel,
		} {
			Fails(a, results[i].Err, want, fmt.Sprint("record ", i))
		}
		Equal(a, []uint{a.ticket("id0").ID, a.ticket("id1").ID, a.ticket("id2").ID}, []uint{1, 3, 3})
		a.holds("tickets", 3, 3)
	})
}

func TestMapManyRefusesAHiddenRow(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 2)
		results, err := a.in.MapExternalIDs(a.ctx, a.db.Where("title = ?", "id0"), claims, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{adopted, 0})
		Fails(a, results[1].Err, integrations.ErrRowHidden)
		a.holds("tickets", 2, 1)
	})
}

func TestMapManyTakesCompositeKeys(t *testing.T) {
	type Berth struct {
		Dock int    `gorm:"primaryKey;autoIncrement:false"`
		Code string `gorm:"primaryKey;size:20"`
	}
	each(t, func(a *app) {
		a.migrate(&Berth{})
		rows := []Berth{{1, "2"}, {2, "1"}, {1, `"é`}}
		a.create(rows)
		mapMany(a, numbered(3, func(i int) *Berth { return &rows[i] }), adopted, adopted, adopted)
		for i, row := range rows {
			Equal(a, *resolve[Berth](a, fmt.Sprint("id", i)), row)
		}
	})
}

func TestMapManyTakesAFewStatements(t *testing.T) {
	each(t, func(a *app) {
		claims := claimableTickets(a, 1201)
		mapMany(a, claims[1200:], adopted)
		for _, want := range []integrations.Outcome{adopted, unchanged} {
			a.log.Statements()
			mapMany(a, claims[:1200], slices.Repeat([]integrations.Outcome{want}, 1200)...)
			if n := len(a.log.Statements()); n > 30 {
				a.Fatalf("%d statements for 1,200 claims that are %s", n, want)
			}
		}
		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, externalIDs(claims))
		Must(a, err)
		Equal(a, len(rows), len(claims))
		for id, row := range rows {
			Equal(a, row.Title, id)
		}
	})
}

func TestRacingBatchesOfClaimsGiveEachIDOneRow(t *testing.T) {
	each(t, func(a *app) {
		const workers, ids = 3, 40
		claimableTickets(a, workers)
		dbs := a.processes(workers)
		won := make([][]string, workers)
		Together(a, workers, func(worker int) error {
			claims := numbered(ids, func(int) *Ticket { return &Ticket{ID: uint(worker + 1)} })
			if worker == 1 {
				slices.Reverse(claims)
			}
			results, err := a.in.MapExternalIDs(a.ctx, dbs[worker], claims, integrations.ContinueOnError())
			for i, result := range results {
				if result.Err == nil {
					won[worker] = append(won[worker], claims[i].ExternalID)
				} else if !errors.Is(result.Err, integrations.ErrMappingAlreadyClaimed) {
					return result.Err
				}
			}
			return err
		})
		Equal(a, len(slices.Concat(won...)), ids)
		for worker := range won {
			for _, id := range won[worker] {
				Equal(a, a.ticket(id).ID, uint(worker+1))
			}
		}
	})
}

func TestMapManyInputIsCheckedFirst(t *testing.T) {
	each(t, func(a *app) {
		good := claimableTickets(a, 1)
		row := good[0].Row
		for _, bad := range []struct {
			record integrations.Record
			want   error
		}{
			{integrations.Record{ExternalID: "", Row: row}, integrations.ErrInvalidExternalID},
			{integrations.Record{ExternalID: "2"}, integrations.ErrInvalidModel},
			{integrations.Record{ExternalID: "2", Row: &Ticket{}}, integrations.ErrInvalidModel},
			{integrations.Record{ExternalID: "2", Row: &Contact{ID: 1}}, integrations.ErrInvalidModel},
			{integrations.Record{ExternalID: "2", Row: row, Fields: title}, integrations.ErrInvalidOption},
			{integrations.Record{ExternalID: "2", Row: row, Deleted: true}, integrations.ErrInvalidOption},
			{integrations.Record{ExternalID: "2", Row: row, Version: 1}, integrations.ErrInvalidOption},
		} {
			Fails(a, errorOf(a.in.MapExternalIDs(a.ctx, a.db, append(good, bad.record))), bad.want, "record 1")
		}
		for _, option := range []integrations.Option{at(1), integrations.CreateOnly(), integrations.AdoptBy("Title"), integrations.Partial()} {
			Fails(a, errorOf(a.in.MapExternalIDs(a.ctx, a.db, good, option)), integrations.ErrInvalidOption, "MapExternalIDs")
		}
		Fails(a, errorOf(a.in.MapExternalIDs(a.ctx, a.db, make([]integrations.Record, integrations.MaxBatchSize+1))), integrations.ErrBatchTooLarge)
		results, err := a.in.MapExternalIDs(a.ctx, a.db, nil)
		Must(a, err)
		Equal(a, len(results), 0)
		a.holds("tickets", 1, 0)
	})
}
