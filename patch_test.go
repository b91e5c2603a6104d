package integrations_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var patchableFields = []string{"Title", "Status", "Slug"}

// patchRow returns a Ticket with one text in each of the fields.
func patchRow(text string, fields ...string) *Ticket {
	row := &Ticket{}
	for _, name := range fields {
		*patchField(row, name) = text
	}
	return row
}

func patchField(row *Ticket, name string) *string {
	return map[string]*string{"Title": &row.Title, "Status": &row.Status, "Slug": &row.Slug}[name]
}

// patchAt patches some fields of an ID with the text of the version, such as "v3".
func patchAt(a *app, id string, version int64, want integrations.Outcome, fields ...string) integrations.Result {
	a.Helper()
	return a.upsert(id, patchRow(fmt.Sprint("v", version), fields...), fields, want, at(version), integrations.Partial())
}

// snapshotAt is patchAt for a record that has every field, and is not a patch.
func snapshotAt(a *app, id string, version int64, want integrations.Outcome) {
	a.Helper()
	a.upsert(id, patchRow(fmt.Sprint("v", version), patchableFields...), patchableFields, want, at(version))
}

// patchedTo checks the title, status and slug of an ID's row.
func patchedTo(a *app, id string, want ...string) {
	a.Helper()
	row := a.ticket(id)
	Equal(a, []string{row.Title, row.Status, row.Slug}, want)
}

func TestPatchOrdersOnlyItsOwnFields(t *testing.T) {
	each(t, func(a *app) {
		patchAt(a, "1", 3, created, "Title")
		patchAt(a, "1", 2, updated, "Status")
		patchAt(a, "1", 2, stale, "Title")
		patchAt(a, "1", 1, stale, "Title", "Status")
		patchedTo(a, "1", "v3", "v2", "")

		patchAt(a, "1", 1, updated, "Title", "Slug")
		patchedTo(a, "1", "v3", "v2", "v1")
		// A column's name and a Go name are one field.
		a.upsert("1", &Ticket{Title: "late"}, []string{"title"}, stale, at(2), integrations.Partial())
	})
}

func TestEitherFieldsOrPartialMakesAPatch(t *testing.T) {
	each(t, func(a *app) {
		a.batch([]integrations.Record{
			{ExternalID: "fields", Row: &Ticket{Title: "v3"}, Version: 3, Fields: title},
			{ExternalID: "neither", Row: &Ticket{Title: "v3"}, Version: 3},
		}, title, created, created)
		partial := []integrations.Record{{ExternalID: "partial", Row: &Ticket{Title: "v3"}, Version: 3}}
		Must(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, partial, title, integrations.Partial())))

		patchAt(a, "fields", 2, updated, "Status")
		patchAt(a, "partial", 2, updated, "Status")
		patchAt(a, "neither", 2, stale, "Status")
	})
}

func TestSnapshotLeavesNewerPatchesAlone(t *testing.T) {
	each(t, func(a *app) {
		patchAt(a, "1", 5, created, "Title")
		patchAt(a, "1", 2, updated, "Status")
		row := patchRow("v3", patchableFields...)
		a.upsert("1", row, patchableFields, updated, at(3))
		Equal(a, row, a.ticket("1"))
		patchedTo(a, "1", "v5", "v3", "v3")

		patchAt(a, "1", 2, stale, "Slug")
		patchAt(a, "1", 4, stale, "Title")
		snapshotAt(a, "1", 2, stale)
		a.put("1", "v4", stale, at(4)) // its one field has a newer patch

		snapshotAt(a, "1", 6, updated)
		patchAt(a, "1", 5, stale, "Title")
		patchedTo(a, "1", "v6", "v6", "v6")
	})
}

func TestChangedLeavesOutWhatANewerPatchKept(t *testing.T) {
	each(t, func(a *app) {
		patchAt(a, "1", 6, created, "Title")
		Equal(a, patchAt(a, "1", 4, updated, "Title", "Status").Changed, []string{"Status"})
		a.upsert("1", &Ticket{Title: "other", Status: "v4"}, []string{"Title", "Status"}, unchanged, at(5))
		patchedTo(a, "1", "v6", "v4", "")
	})
}

func TestUnchangedPatchKeepsItsVersion(t *testing.T) {
	each(t, func(a *app) {
		snapshotAt(a, "1", 1, created)
		patchAt(a, "1", 9, updated, "Slug")
		a.upsert("1", &Ticket{Title: "v1"}, title, unchanged, at(5), integrations.Partial())
		patchAt(a, "1", 4, stale, "Title")
		snapshotAt(a, "1", 4, updated)
		patchedTo(a, "1", "v1", "v4", "v9")
	})
}

func TestPatchAtAnEqualVersionOrNoneApplies(t *testing.T) {
	each(t, func(a *app) {
		patchAt(a, "1", 5, created, "Title")
		a.put("1", "equal", updated, at(5), integrations.Partial())
		a.put("1", "unversioned patch", updated, integrations.Partial())
		a.put("1", "unversioned snapshot", updated)
		patchAt(a, "1", 4, stale, "Title")
	})
}

func TestDeleteIsOrderedAgainstTheHighestPatch(t *testing.T) {
	each(t, func(a *app) {
		snapshotAt(a, "1", 1, created)
		patchAt(a, "1", 5, updated, "Title")
		a.remove("1", &Ticket{}, stale, at(4))
		a.remove("1", &Ticket{}, deleted, at(6))

		patchAt(a, "1", 3, stale, "Status")
		patchAt(a, "1", 6, stale, "Status")
		a.misses("1")
		patchAt(a, "1", 8, restored, "Status")
		patchAt(a, "1", 3, stale, "Slug")
		patchAt(a, "1", 7, updated, "Slug")
		patchedTo(a, "1", "v5", "v8", "v7")
	})
}

func TestRejectedPatchLeavesNoVersion(t *testing.T) {
	each(t, func(a *app) {
		snapshotAt(a, "1", 1, created)
		a.put("1", "v9", skipped, at(9), integrations.Partial(), integrations.CreateOnly())
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook })
		page := []integrations.Record{{ExternalID: "1", Row: &Ticket{Title: "v8"}, Version: 8, Fields: title}}
		results, err := a.in.UpsertManyByExternalID(h.ctx, a.db, page, nil, integrations.ContinueOnError())
		Must(a, err)
		Fails(a, results[0].Err, errHook)
		patchAt(a, "1", 2, updated, "Title")
	})
}

func TestUnmapForgetsTheVersionsOfPatches(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("1", "v9", created, at(9), integrations.Partial())
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "1", &Ticket{}))
		Must(a, a.in.MapExternalID(a.ctx, a.db, "1", row))
		patchAt(a, "1", 1, updated, "Title")
	})
}

func TestPartialAppliesOnlyToUpserts(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "a", created)
		Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, "1", &Ticket{}, integrations.Partial())), integrations.ErrInvalidOption, "Partial")
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{}, nil, integrations.Partial())), integrations.ErrInvalidField)
		Equal(a, a.ticket("1").Title, "a")
	})
}

func TestRacingPatchesLoseNoField(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(len(patchableFields))
		Together(a, len(dbs), func(worker int) error {
			fields := patchableFields[worker:][:1]
			for i := range 20 {
				version := int64(10*(2-i%2) + worker) // each ID gets its newer patch first
				row := patchRow(fmt.Sprint("v", version), fields...)
				if _, err := a.in.UpsertByExternalID(a.ctx, dbs[worker], fmt.Sprint(i/2), row, fields, at(version), integrations.Partial()); err != nil {
					return err
				}
			}
			return nil
		})
		for i := range 10 {
			patchedTo(a, fmt.Sprint(i), "v20", "v21", "v22")
		}
		a.holds("tickets", 10, 10)
	})
}

// patchHistory returns what happened to one record at the provider, and the row that it ended as, or nil.
// A record that comes back after a delete does so with a snapshot.
func patchHistory(random *rand.Rand) (events []integrations.Record, last *Ticket) {
	last = &Ticket{}
	for i := range 2 + random.IntN(7) {
		event := integrations.Record{Row: &Ticket{}, Version: int64(i + 1)}
		listed := patchableFields
		switch kind := random.IntN(10); {
		case last == nil:
			last = &Ticket{}
		case kind == 0:
			event.Deleted, last, listed = true, nil, nil
		case kind > 2:
			listed = nil
			for _, f := range random.Perm(3)[:1+random.IntN(2)] {
				listed = append(listed, patchableFields[f])
			}
			event.Fields = listed
		}
		for _, name := range listed {
			text := []string{"", "a", "b"}[random.IntN(3)] // few, so that some events change nothing
			*patchField(event.Row.(*Ticket), name), *patchField(last, name) = text, text
		}
		events = append(events, event)
	}
	return events, last
}

// Each history is delivered under several IDs, in another order for each and with some events twice.
func TestAnyOrderAndBatchingOfEventsEndsInOneRow(t *testing.T) {
	each(t, func(a *app) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			var stream []integrations.Record
			want := map[string]*Ticket{}
			for history := range 5 {
				events, last := patchHistory(random)
				for delivery := range 4 {
					id := fmt.Sprintf("seed %d, history %d, delivery %d", seed, history, delivery)
					want[id] = last
					for _, event := range events {
						for range 1 + random.IntN(4)/3 {
							event.ExternalID, event.Row = id, new(*event.Row.(*Ticket))
							stream = append(stream, event)
						}
					}
				}
			}
			random.Shuffle(len(stream), func(i, j int) { stream[i], stream[j] = stream[j], stream[i] })
			arrivals := map[string][]string{}
			for _, r := range stream {
				row := r.Row.(*Ticket)
				arrivals[r.ExternalID] = append(arrivals[r.ExternalID],
					fmt.Sprintf("\n@%d %q fields %v deleted %t", r.Version, []string{row.Title, row.Status, row.Slug}, r.Fields, r.Deleted))
			}
			for page := range slices.Chunk(stream, []int{1, 5, 30, len(stream)}[seed%4]) {
				a.batch(page, patchableFields)
			}

			for id, last := range want {
				var got *Ticket
				row, err := integrations.Resolve[Ticket](a.ctx, a.db, a.in, id)
				if !errors.Is(err, gorm.ErrRecordNotFound) {
					Must(a, err)
					got = &Ticket{Title: row.Title, Status: row.Status, Slug: row.Slug}
				}
				if (got == nil) != (last == nil) || got != nil && *got != *last {
					a.Fatalf("%s ended as %+v, want %+v, after %v", id, got, last, arrivals[id])
				}
			}
		}
	})
}
