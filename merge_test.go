package integrations_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// mergeTickets merges two IDs, and checks which row, if any, was displaced.
func mergeTickets(a *app, from, into string, displaced *Ticket) {
	a.Helper()
	key, err := a.in.MergeExternalID(a.ctx, a.db, from, into, &Ticket{})
	Must(a, err)
	want := ""
	if displaced != nil {
		want = fmt.Sprint(displaced.ID)
	}
	Equal(a, key, want)
}

// mergedOnto checks that each of the IDs resolves to the row, alone and in a batch.
func mergedOnto(a *app, row *Ticket, ids ...string) {
	a.Helper()
	rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, ids)
	Must(a, err)
	Equal(a, len(rows), len(ids))
	for _, id := range ids {
		Equal(a, []uint{a.ticket(id).ID, rows[id].ID}, []uint{row.ID, row.ID})
	}
}

func TestMergeOfTwoRowsDisplacesOne(t *testing.T) {
	each(t, func(a *app) {
		loser, survivor := a.put("from", "loser", created), a.put("into", "survivor", created)
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook }) // no row is written
		mergeTickets(h, "from", "into", loser)
		mergeTickets(h, "from", "into", nil)
		mergedOnto(a, survivor, "from", "into")
		Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NULL ORDER BY id"), []string{"loser", "survivor"})
		Equal(a, a.keys(a.in.FindOrphans(a.ctx, a.db, &Ticket{})), []string{fmt.Sprint(loser.ID)})
	})
}

// A pending transaction is posted under another ID, and the pending event is replayed.
func TestMergeIntoANewIDKeepsTheRowButNotItsVersion(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("pending", "pending", created, at(100))
		Must(a, a.db.Model(row).Update("slug", "a local note").Error)
		mergeTickets(a, "pending", "posted", nil)
		mergedOnto(a, row, "pending", "posted")

		a.put("posted", "posted", updated, at(1))
		a.put("pending", "pending", stale, at(100))
		stored := a.ticket("pending")
		Equal(a, []any{stored.ID, stored.Title, stored.Slug}, []any{row.ID, "posted", "a local note"})
		Equal(a, Count(a, a.db, "tickets"), 1)
	})
}

func TestWritesOfAMergedIDAreStale(t *testing.T) {
	each(t, func(a *app) {
		a.put("into", "survivor", created)
		a.create(&Ticket{Title: "local"})
		mergeTickets(a, "from", "into", nil)
		for _, option := range []integrations.Option{
			{}, at(1 << 62), integrations.Partial(), integrations.CreateOnly(), integrations.UpdateOnly(), integrations.RestoreDeleted(), integrations.AdoptBy("Title"),
		} {
			a.put("from", "local", stale, option)
		}
		a.remove("from", &Ticket{}, stale)
		a.remove("from", &Ticket{}, stale, at(1<<62))
		a.batch(append(tickets("from", "x", "into", "y", "from", "z"), feedDeletes(&Ticket{}, "from")...), title, stale, updated, stale, stale)
		Equal(a, a.ticket("from").Title, "y")
		Equal(a, Count(a, a.db, "tickets"), 2)
	})
}

func TestMergeOfIDsThatAreUnknownSoFar(t *testing.T) {
	each(t, func(a *app) {
		mergeTickets(a, "from", "into", nil)
		a.misses("from")
		a.misses("into")
		a.put("from", "late", stale)
		Equal(a, Count(a, a.db, "tickets"), 0)
		Equal(a, Count(a, a.db, "integration_mappings WHERE external_id = 'into' AND tombstoned_at IS NULL"), 0)
		mergedOnto(a, a.put("into", "survivor", created), "from", "into")
	})
}

func TestNoScanOrReverseLookUpReportsAMergedID(t *testing.T) {
	each(t, func(a *app) {
		loser, renamed := a.put("merged", "a", created), a.put("old name", "b", created)
		survivor := a.put("survivor", "c", created)
		mergeTickets(a, "merged", "survivor", loser)
		mergeTickets(a, "old name", "new name", nil)
		mergeTickets(a, "never seen", "nor this", nil)

		ids, err := a.in.FindExternalIDs(a.ctx, a.db, []*Ticket{renamed, survivor})
		Must(a, err)
		Equal(a, ids, [][]string{{"new name"}, {"survivor"}})
		Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, loser)), gorm.ErrRecordNotFound)
		missing := a.in.FindMissing(a.ctx, a.db, &Ticket{}, func(string) bool { return false }, time.Time{})
		Equal(a, a.ids(missing), []string{"new name", "survivor"})
		Exec(a, a.db, "DELETE FROM tickets")
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Ticket{})), []string{"new name", "survivor"})
	})
}

func TestChainOfMergesIsFollowedInAnyOrder(t *testing.T) {
	each(t, func(a *app) {
		for n, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}, {0, 2, 1}} {
			ids := strings.Fields(fmt.Sprintf("a%d b%[1]d c%[1]d d%[1]d", n))
			row := a.put(ids[0], "first", created)
			for _, link := range order {
				mergeTickets(a, ids[link], ids[link+1], nil)
			}
			mergedOnto(a, row, ids...)
			a.batch(tickets(ids[0], "x", ids[1], "x", ids[2], "x", ids[3], "x"), title, stale, stale, stale, updated)
		}
		Equal(a, Count(a, a.db, "tickets"), 4)
	})
}

func TestLongChainOfMerges(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("0", "a", created)
		for i := range 40 {
			mergeTickets(a, fmt.Sprint(i), fmt.Sprint(i+1), nil)
		}
		mergedOnto(a, row, "0", "20", "40")
		Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "40", "0", &Ticket{})), integrations.ErrInvalidExternalID)
	})
}

func TestCycleOfMergesIsRefused(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("c", "survivor", created)
		mergeTickets(a, "a", "b", nil)
		mergeTickets(a, "b", "c", nil)
		for _, pair := range [][2]string{{"c", "c"}, {"c", "b"}, {"c", "a"}, {"unseen", "unseen"}} {
			Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, pair[0], pair[1], &Ticket{})), integrations.ErrInvalidExternalID)
		}
		mergeTickets(a, "a", "b", nil)
		mergedOnto(a, row, "a", "b", "c")
		Equal(a, Count(a, a.db, "tickets"), 1)
	})
}

func TestMergedIDCanBePointedElsewhere(t *testing.T) {
	each(t, func(a *app) {
		first, second := a.put("first", "a", created), a.put("second", "b", created)
		mergeTickets(a, "from", "first", nil)
		mergeTickets(a, "from", "second", nil)
		mergedOnto(a, first, "first")
		mergedOnto(a, second, "from", "second")
	})
}

func TestMergeOfTwoIDsOfOneRowDisplacesNothing(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("from", "shared", created)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "into", row))
		mergeTickets(a, "from", "into", nil)
		mergedOnto(a, row, "from", "into")
		a.remove("into", &Ticket{}, deleted) // it is the row's last live ID
	})
}

func TestMergedIDFollowsItsTargetsRow(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("from", "a", created)
		mergeTickets(a, "from", "into", nil)
		a.remove("into", &Ticket{}, deleted)
		a.misses("from")
		a.put("from", "b", stale)
		a.put("into", "b", restored)
		mergedOnto(a, row, "from")
		Fails(a, a.in.ResolveMapping(a.ctx, a.db.Where("title = ?", "a"), "from", &Ticket{}), gorm.ErrRecordNotFound)

		other := &Ticket{Title: "other"}
		a.create(other)
		Must(a, errorOf(a.in.RemapExternalID(a.ctx, a.db, "into", other)))
		mergedOnto(a, other, "from")
	})
}

func TestMergeWithADeletedID(t *testing.T) {
	each(t, func(a *app) {
		displaced := a.put("live", "a", created)
		a.remove("deleted", &Ticket{}, deleted, at(5))
		mergeTickets(a, "live", "deleted", displaced)
		a.misses("live")
		a.misses("deleted")
		a.put("deleted", "late", stale, at(5))
		Equal(a, Count(a, a.db, "tickets WHERE deleted_at IS NULL"), 1)

		row := a.put("pending", "b", created, at(7))
		a.remove("pending", &Ticket{}, deleted, at(8))
		mergeTickets(a, "pending", "posted", nil)
		a.misses("posted")
		a.put("posted", "c", restored, at(1))
		mergedOnto(a, row, "pending", "posted")
	})
}

func TestMergeIntoADanglingIDGivesItTheRow(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("from", "a", created)
		Must(a, a.db.Unscoped().Delete(a.put("into", "gone", created)).Error)
		mergeTickets(a, "from", "into", nil)
		mergedOnto(a, row, "from", "into")
	})
}

func TestUnmapOrAClaimEndsAMerge(t *testing.T) {
	each(t, func(a *app) {
		survivor, other := a.put("into", "survivor", created), &Ticket{Title: "other"}
		a.create(other)
		for _, from := range []string{"unmapped", "mapped", "remapped", "untouched"} {
			mergeTickets(a, from, "into", nil)
		}
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "unmapped", &Ticket{}))
		a.misses("unmapped")
		a.put("unmapped", "its own", created)

		Must(a, errors.Join(a.in.MapExternalID(a.ctx, a.db, "mapped", other), errorOf(a.in.RemapExternalID(a.ctx, a.db, "remapped", other))))
		mergedOnto(a, other, "mapped", "remapped")
		a.put("mapped", "written", updated)
		mergedOnto(a, survivor, "untouched", "into")
	})
}

func TestMergeOutlivesPurgesAndPrunes(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("from", "a", created)
		a.remove("once deleted", &Ticket{}, deleted)
		mergeTickets(a, "from", "into", nil)
		mergeTickets(a, "once deleted", "into", nil)
		Must(a, a.db.Where("tombstoned_at < ?", time.Now().AddDate(0, 0, 2)).Delete(&integrations.IntegrationMapping{}).Error)
		pruned, err := integrations.PruneDangling(a.ctx, a.db, &Ticket{})
		Must(a, err)
		Equal(a, pruned, 0)
		mergedOnto(a, row, "from", "once deleted")
	})
}

func TestMergeStaysWithinItsIntegrationAndModel(t *testing.T) {
	each(t, func(a *app) {
		other := *a
		other.in = a.integration("other")
		other.put("into", "theirs", created)
		mergeTickets(a, "from", "into", nil)
		a.misses("from")
		other.put("from", "theirs", created)
		a.upsert("from", &Contact{Email: "a"}, email, created)
	})
}

func TestMergeKeepsIDsExact(t *testing.T) {
	each(t, func(a *app) {
		for i, into := range []string{"a", "A", "a ", `é'"\?@x`, strings.Repeat("😀", 500)} {
			row := a.put(into, fmt.Sprint(i), created)
			mergeTickets(a, fmt.Sprint("from", i), into, nil)
			mergedOnto(a, row, fmt.Sprint("from", i))
		}
	})
}

func TestMergeRollsBackWithTheCallersTransaction(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("from", "a", created)
		tx := a.db.Begin()
		defer tx.Rollback()
		mergeTickets(a.on(tx), "from", "into", nil)
		mergedOnto(a.on(tx), row, "from", "into")
		Must(a, tx.Rollback().Error)
		a.misses("into")
		a.put("from", "b", updated)
	})
}

func TestMergeInputIsCheckedFirst(t *testing.T) {
	each(t, func(a *app) {
		for _, id := range []string{"", strings.Repeat("x", 501), "\xff", "a\x00"} {
			Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, id, "good", &Ticket{})), integrations.ErrInvalidExternalID)
			Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "good", id, &Ticket{})), integrations.ErrInvalidExternalID)
		}
		Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "a", "b", nil)), integrations.ErrInvalidModel)
		Fails(a, errorOf(a.in.MergeExternalID(a.ctx, a.db.Limit(1), "a", "b", &Ticket{})), integrations.ErrInvalidDB)
		Fails(a, errorOf(new(integrations.Integration).MergeExternalID(a.ctx, a.db, "a", "b", &Ticket{})), integrations.ErrInvalidIntegration)
		a.holds("tickets", 0, 0)
	})
}

// In every order, both IDs end on one row with the data of into, and a second row is one that the merge reported.
func TestMergeRacesUpsertsOfBothIDs(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(3)
		var displaced []string
		for round := range 30 {
			from, into := fmt.Sprint("b", round), fmt.Sprint([]string{"a", "c"}[round%2], round) // on both sides in the order of locks
			if round%3 == 0 {
				a.put(from, "before", created)
			}
			var key string
			Together(a, len(dbs), func(worker int) (err error) {
				if worker == 2 {
					key, err = a.in.MergeExternalID(a.ctx, dbs[worker], from, into, &Ticket{})
					return err
				}
				id := []string{from, into}[worker]
				return errorOf(a.in.UpsertByExternalID(a.ctx, dbs[worker], id, &Ticket{Title: id}, title))
			})
			row := a.ticket(into)
			Equal(a, row.Title, into)
			mergedOnto(a, row, from)
			if key != "" {
				displaced = append(displaced, key)
			}
		}
		Equal(a, a.keys(a.in.FindOrphans(a.ctx, a.db, &Ticket{})), displaced)
		Equal(a, Count(a, a.db, "tickets"), 30+len(displaced))
	})
}

func TestRacingMergesMakeNoCycle(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(3)
		for round := range 20 {
			ids := strings.Fields(fmt.Sprintf("a%d b%[1]d c%[1]d", round))[:2+round%2]
			row := a.put(ids[0], "a", created)
			errs := make([]error, len(ids))
			Together(a, len(ids), func(i int) error {
				_, errs[i] = a.in.MergeExternalID(a.ctx, dbs[i], ids[i], ids[(i+1)%len(ids)], &Ticket{})
				return nil
			})
			refused := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
			Equal(a, len(refused), 1)
			Fails(a, refused[0], integrations.ErrInvalidExternalID)
			mergedOnto(a, row, ids...)
		}
	})
}
