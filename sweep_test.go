package integrations_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A sweepRun is a sweep of one model, with checks.
type sweepRun struct {
	*app
	model any
	sweep integrations.Sweep
}

func beginSweep(a *app, model any) sweepRun {
	a.Helper()
	sweep, err := a.in.BeginSweep(a.ctx, a.db, model)
	Must(a, err)
	return sweepRun{a, model, sweep}
}

// by returns the sweep as another handle or context sees it.
func (s sweepRun) by(a *app) sweepRun { return sweepRun{a, s.model, s.sweep} }

func (s sweepRun) see(ids ...string) {
	s.Helper()
	Must(s, s.in.MarkSeen(s.ctx, s.db, s.model, ids))
}

func (s sweepRun) leaves(unseen ...string) {
	s.Helper()
	Equal(s, s.ids(s.in.FindUnseen(s.ctx, s.db, s.model, s.sweep)), unseen)
}

func (s sweepRun) finish(opts ...integrations.Option) (int64, error) {
	return s.in.FinishSweep(s.ctx, s.db, s.model, s.sweep, opts...)
}

// deletes finishes the sweep and checks its count.
func (s sweepRun) deletes(want int64, opts ...integrations.Option) {
	s.Helper()
	n, err := s.finish(opts...)
	Must(s, err)
	Equal(s, n, want)
}

// sweptTickets upserts a Ticket for each ID, with the ID as its title.
func sweptTickets(a *app, ids ...string) {
	a.Helper()
	var records []integrations.Record
	for _, id := range ids {
		records = append(records, tickets(id, id)...)
	}
	a.batch(records, title)
}

// sweptTo checks the titles of the live Tickets.
func sweptTo(a *app, titles ...string) {
	a.Helper()
	Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NULL ORDER BY title"), titles)
}

func TestSweepDeletesWhatWasNotListed(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "b", "c", "tombstone")
		a.remove("tombstone", &Ticket{}, deleted)
		a.create(&Ticket{Title: "local"})
		a.upsert("b", &Contact{Email: "another model"}, email, created)
		other := *a
		other.in = a.integration("other")
		other.put("b", "theirs", created)

		s := beginSweep(a, &Ticket{})
		s.leaves("a", "b", "c")
		sweptTickets(a, "a", "c", "d")
		other.put("b", "theirs", unchanged)
		a.upsert("b", &Contact{Email: "another model"}, email, unchanged)
		s.leaves("b")
		sweptTo(a, "a", "b", "c", "d", "local", "theirs")

		h, deletes := a.counting("BeforeDelete")
		s.by(h).deletes(1)
		Equal(a, deletes.Load(), 1)
		sweptTo(a, "a", "c", "d", "local", "theirs")
		Equal(a, resolve[Contact](a, "b").Email, "another model")
		s.leaves()
		s.deletes(0)
	})
}

func TestFindUnseenYieldsWholeMappings(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("a", "a", created, at(7))
		unseen := Collect(a, a.in.FindUnseen(a.ctx, a.db, &Ticket{}, beginSweep(a, &Ticket{}).sweep))
		Equal(a, len(unseen), 1)
		m := unseen[0]
		Equal(a, []any{m.IntegrationID, m.ExternalID, m.InternalType, m.InternalID, m.Version}, []any{a.in.ID, "a", "tickets", fmt.Sprint(row.ID), new(int64(7))})
	})
}

func TestEveryUpsertClearsItsMark(t *testing.T) {
	each(t, func(a *app) {
		refusing := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook })
		elsewhere := a.on(a.processes(1)[0])
		rejected := func(a *app, want error, page ...integrations.Record) {
			results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, page, title, integrations.ContinueOnError())
			Must(a, err)
			Fails(a, results[0].Err, want)
		}
		listings := map[string]func(id string){
			"updated":              func(id string) { a.put(id, "b", updated) },
			"unchanged":            func(id string) { a.put(id, "a", unchanged) },
			"unchanged at version": func(id string) { a.put(id, "a", unchanged, at(5)) },
			"unchanged in a batch": func(id string) { a.batch(tickets(id, "a", id, "a"), title, unchanged, unchanged) },
			"in another process":   func(id string) { elsewhere.put(id, "a", unchanged) },
			"patched":              func(id string) { a.put(id, "a", unchanged, at(6), integrations.Partial()) },
			"stale":                func(id string) { a.put(id, "b", stale, at(4)) },
			"skipped by an option": func(id string) { a.put(id, "b", skipped, integrations.CreateOnly()) },
			"deleted locally": func(id string) {
				Must(a, a.db.Delete(a.ticket(id)).Error)
				a.put(id, "b", skipped)
			},
			"healed": func(id string) {
				Must(a, a.db.Unscoped().Delete(a.ticket(id)).Error)
				a.put(id, "b", created)
			},
			"in a transaction": func(id string) {
				Must(a, a.db.Transaction(func(tx *gorm.DB) error {
					a.on(tx).put(id, "a", unchanged)
					return nil
				}))
			},
			"rejected alone":   func(id string) { rejected(refusing, errHook, tickets(id, "b")...) },
			"rejected by hook": func(id string) { rejected(refusing, errHook, tickets(id, "b", "unknown", "a")...) },
			"rejected as input": func(id string) {
				rejected(a, integrations.ErrInvalidOption, integrations.Record{ExternalID: id, Row: &Ticket{}, Version: -1})
			},
		}
		a.put("unlisted", "a", created)
		for id := range listings {
			a.put(id, "a", created, at(5))
		}
		elsewhere.put("unlisted", "a", unchanged) // it has worked before the sweep, and is not told of it
		s := beginSweep(a, &Ticket{})
		for id, list := range listings {
			list(id)
		}
		s.leaves("unlisted")
	})
}

func TestOnlyAnUpsertThatCommitsClearsAMark(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "resolved", "rolled back")
		a.put("stale delete", "a", created, at(5))
		s := beginSweep(a, &Ticket{})
		Must(a, errorOf(a.in.FindExternalID(a.ctx, a.db, a.ticket("resolved"))))
		a.remove("stale delete", &Ticket{}, stale, at(4))
		Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
			a.on(tx).put("rolled back", "b", updated)
			return errHook
		}), errHook)
		s.leaves("resolved", "rolled back", "stale delete")
	})
}

func TestMarkSeenClearsMarksAndNothingElse(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("a", "seen", "A", "other case", "a ", "padded", "deleted", ""), title)
		a.remove("deleted", &Ticket{}, deleted)
		a.upsert("A", &Contact{Email: "a"}, email, created)
		s := beginSweep(a, &Ticket{})
		s.see()
		s.see("a", "a", "unknown", "deleted")
		Must(a, a.in.MarkSeen(a.ctx, a.db, &Contact{}, []string{"A"}))
		Must(a, a.integration("other").MarkSeen(a.ctx, a.db, &Ticket{}, []string{"A"}))
		s.leaves("A", "a ")
		s.deletes(2)
		sweptTo(a, "seen")
		a.holds("tickets", 4, 5)
	})
}

func TestUpsertWritesForASweepOnlyToClearAMark(t *testing.T) {
	each(t, func(a *app) {
		writes := func() int {
			a.log.Statements()
			a.put("a", "a", unchanged)
			a.batch(tickets("b", "b", "c", "c"), title, unchanged, unchanged)
			return len(a.log.Writes())
		}
		sweptTickets(a, "a", "b", "c")
		Equal(a, writes(), 0)
		s := beginSweep(a, &Ticket{})
		Equal(a, writes() > 0, true)
		Equal(a, writes(), 0)
		s.deletes(0)
		Equal(a, writes(), 0)
	})
}

func TestSweepRefusesToDeleteTooMuch(t *testing.T) {
	none, share := integrations.Option{}, integrations.MaxDeleted
	each(t, func(a *app) {
		for i, c := range []struct {
			marked, unseen int
			option         integrations.Option
			refused        bool
		}{
			{0, 0, none, false},
			{1, 1, none, true},
			{5, 5, none, true},
			{5, 4, none, false},
			{20, 10, none, false},
			{20, 11, none, true},
			{100, 30, none, false},
			{100, 31, none, true},
			{100, 50, none, true},
			{5, 5, share(1), false},
			{100, 50, share(0.5), false},
			{100, 51, share(0.5), true},
			{10, 2, share(0.1), true},
			{5, 1, share(0), true},
			{5, 0, share(0), false},
		} {
			Exec(a, a.db, "DELETE FROM tickets", "DELETE FROM integration_mappings")
			records := numbered(c.marked, func(int) *Ticket { return &Ticket{} })
			a.batch(records, title)
			s := beginSweep(a, &Ticket{})
			s.see(externalIDs(records)[c.unseen:]...)
			n, err := s.finish(c.option)
			want := c.unseen
			if c.refused {
				Fails(a, err, integrations.ErrSweepRefused, fmt.Sprint(c.marked), fmt.Sprint(c.unseen), "MaxDeleted")
				want = 0
			} else if err != nil {
				a.Fatalf("case %d: %v", i, err)
			}
			Equal(a, []int{i, int(n), Count(a, a.db, "tickets WHERE deleted_at IS NOT NULL")}, []int{i, want, want})
		}
	})
}

func TestRefusedSweepCanBeFinishedLater(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "b")
		s := beginSweep(a, &Ticket{})
		sweptTickets(a, "x", "y", "z") // these were not marked, so they do not make the listing look whole
		Fails(a, errorOf(s.finish()), integrations.ErrSweepRefused)
		s.leaves("a", "b")
		s.see("a")
		s.deletes(1)
		sweptTo(a, "a", "x", "y", "z")
	})
}

func TestSweptRecordComesBackAtItsOldVersion(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("soft", "a", created, at(5))
		a.put("confirmed", "a", created, at(5))
		a.upsert("hard", &Contact{Email: "a"}, email, created, at(5))
		beginSweep(a, &Ticket{}).deletes(2, integrations.MaxDeleted(1))
		beginSweep(a, &Contact{}).deletes(1, integrations.MaxDeleted(1))
		a.misses("soft")
		a.holds("contacts", 0, 3)

		a.put("soft", "older", stale, at(4))
		Equal(a, a.put("soft", "a", restored, at(5)).ID, row.ID)
		a.upsert("hard", &Contact{Email: "older"}, email, stale, at(4))
		a.upsert("hard", &Contact{Email: "a"}, email, created, at(5))

		// A delete that the provider reports is not a guess, before a sweep's or after it.
		for _, id := range []string{"confirmed", "soft"} {
			a.remove(id, &Ticket{}, deleted, at(5))
			a.put(id, "a", stale, at(5))
		}
	})
}

func TestSweepComparesNoClocks(t *testing.T) {
	each(t, func(a *app) {
		skewed := func(by time.Duration) *app {
			return a.on(a.Open(a.T, gorm.Config{NowFunc: func() time.Time { return time.Now().Add(by) }}, integrations.Plugin{}))
		}
		behind, ahead := skewed(-2*time.Second), skewed(time.Hour)
		sweptTickets(a, "edited", "listed")
		sweptTickets(ahead, "gone")
		s := beginSweep(a, &Ticket{})
		sweptTickets(behind, "created", "edited")
		sweptTickets(a, "listed")
		s.deletes(1)
		sweptTo(a, "created", "edited", "listed")
	})
}

func TestSweepSurvivesJSONAndAnotherProcess(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "b")
		saved, err := json.Marshal(beginSweep(a, &Ticket{}).sweep)
		Must(a, err)
		// A job queue may well decode its arguments as any, where numbers are floats.
		var arguments any
		Must(a, json.Unmarshal(saved, &arguments))
		saved, err = json.Marshal(arguments)
		Must(a, err)

		s := sweepRun{app: a.on(a.processes(1)[0]), model: Ticket{}}
		Must(a, json.Unmarshal(saved, &s.sweep))
		Fails(a, errorOf(s.finish()), integrations.ErrSweepRefused)
		s.see("a")
		s.deletes(1)
		sweptTo(a, "a")
	})
}

func TestSweepCoversTheRowsThatMatch(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a1", "a2", "a3", "b1", "b2")
		where := func(pattern string) *app {
			return a.on(a.db.Where("title LIKE ?", pattern).Or("title = ?", "none").Session(&gorm.Session{}))
		}
		s := beginSweep(where("a%"), &Ticket{}).by(a)
		s.leaves("a1", "a2", "a3")
		Fails(a, errorOf(s.finish()), integrations.ErrSweepRefused)
		s.see("a1")
		s.by(where("%2")).leaves("a2")
		s.by(where("%2")).deletes(1)
		sweptTo(a, "a1", "a3", "b1", "b2")
		s.deletes(1)
		sweptTo(a, "a1", "b1", "b2")
	})
}

func TestLaterSweepTakesOverTheMarksThatItShares(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a1", "a2", "b1", "b2")
		earlier := beginSweep(a, &Ticket{})
		earlier.see("a1", "b1")
		later := beginSweep(a.on(a.db.Where("title LIKE ?", "b%")), &Ticket{}).by(a)
		earlier.leaves("a2")
		later.leaves("b1", "b2")

		earlier.deletes(1)
		sweptTo(a, "a1", "b1", "b2")
		later.see("b2")
		later.deletes(1)
		sweptTo(a, "a1", "b2")
	})
}

func TestRowThatCannotBeSweptDoesNotStopTheRest(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "protected", "seen", "z")
		h := a.hooked(func(_ string, _ *gorm.DB, t *Ticket) error { return map[string]error{"protected": errHook}[t.Title] })
		s := beginSweep(a, &Ticket{})
		s.see("seen")
		n, err := s.by(h).finish()
		Fails(a, err, errHook, "protected")
		Equal(a, n, 2)
		sweptTo(a, "protected", "seen")
		s.leaves("protected")
		s.deletes(1)
	})
}

func TestSweepOfRowsThatAreSharedOrAlreadyGone(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "dangling", "deleted locally", "deleted upstream", "listed", "theirs too")
		other := a.integration("other")
		Must(a, errors.Join(
			a.in.MapExternalID(a.ctx, a.db, "alias", a.ticket("listed")),
			other.MapExternalID(a.ctx, a.db, "1", a.ticket("theirs too")),
			a.db.Unscoped().Delete(a.ticket("dangling")).Error,
			a.db.Delete(a.ticket("deleted locally")).Error,
		))
		s := beginSweep(a, &Ticket{})
		s.see("listed")
		a.remove("deleted upstream", &Ticket{}, deleted, at(5))
		s.leaves("alias", "dangling", "deleted locally", "theirs too")
		s.deletes(4)
		sweptTo(a, "listed", "theirs too")
		a.misses("alias")
		a.misses("theirs too")
		a.put("deleted upstream", "replayed", stale, at(5))
	})
}

func TestSweepKeepsTheSurvivorOfAMerge(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "merged", "renamed", "renamed midway", "survivor")
		mergeTickets(a, "merged", "survivor", a.ticket("merged"))
		mergeTickets(a, "renamed", "new", nil)
		s := beginSweep(a, &Ticket{})
		s.leaves("new", "renamed midway", "survivor")
		mergeTickets(a, "renamed midway", "newer", nil)
		sweptTickets(a, "new", "newer", "survivor")
		s.leaves()
		s.deletes(0)
		sweptTo(a, "merged", "new", "newer", "survivor")
		Equal(a, a.ticket("merged").Title, "survivor")
	})
}

func TestSecondPollSettlesAUniqueValueThatChangedHands(t *testing.T) {
	each(t, func(a *app) {
		poll := func(id string, deletes int64, want ...integrations.Outcome) {
			a.Helper()
			s := beginSweep(a, &Contact{})
			page := []integrations.Record{{ExternalID: "other", Row: &Contact{Email: "other"}}, {ExternalID: id, Row: &Contact{Email: "shared"}}}
			results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, page, email, integrations.ContinueOnError())
			Must(a, err)
			Equal(a, outcomes(results), want)
			s.deletes(deletes)
		}
		poll("old", 0, created, created)
		poll("new", 1, unchanged, 0)
		poll("new", 0, unchanged, created)
		a.holds("contacts", 2, 3)
	})
}

// FinishSweep reads the mark of a record whose upsert has not committed, and then waits for its lock.
func TestSweepChecksEachMarkAgainUnderItsLock(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "gone", "late", "listed")
		s := beginSweep(a, &Ticket{})
		s.see("listed")
		tx := a.processes(1)[0].Begin()
		defer tx.Rollback()
		a.on(tx).put("late", "late", unchanged)
		var n int64
		Together(a, 2, func(worker int) (err error) {
			if worker == 0 {
				n, err = s.finish()
				return err
			}
			time.Sleep(300 * time.Millisecond)
			return tx.Commit().Error
		})
		Equal(a, n, 1)
		sweptTo(a, "late", "listed")
	})
}

func TestSweepOfManyPagesTakesFewStatements(t *testing.T) {
	each(t, func(a *app) {
		listing := func() []integrations.Record {
			return numbered(5200, func(i int) *Contact { return &Contact{Email: fmt.Sprint(i)} })
		}
		a.batch(listing(), email)
		a.log.Statements()
		s := beginSweep(a, &Contact{})
		a.batch(listing()[1200:3000], email)
		s.see(externalIDs(listing()[3000:])...)
		Equal(a, len(Collect(a, a.in.FindUnseen(a.ctx, a.db, &Contact{}, s.sweep))), 1200)
		s.deletes(1200)
		if n := len(a.log.Statements()); n > 150 {
			a.Fatalf("%d statements to sweep 5,200 records", n)
		}
		a.holds("contacts", 4000, 5200)
		kept, err := integrations.ResolveMany[Contact](a.ctx, a.db, a.in, externalIDs(listing()[1200:]))
		Must(a, err)
		Equal(a, len(kept), 4000)
	})
}

func TestSweepInputIsCheckedFirst(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "b")
		s := beginSweep(a, &Ticket{})
		s.see("a")
		other := *a
		other.in = a.integration("other")
		for _, sweep := range []integrations.Sweep{{}, beginSweep(a, &Contact{}).sweep, beginSweep(&other, &Ticket{}).sweep} {
			Fails(a, errorOf(a.in.FinishSweep(a.ctx, a.db, &Ticket{}, sweep, integrations.MaxDeleted(1))), integrations.ErrInvalidOption)
			Fails(a, firstError(a.in.FindUnseen(a.ctx, a.db, &Ticket{}, sweep)), integrations.ErrInvalidOption)
		}
		for _, share := range []float64{-0.1, 1.1, 30, math.NaN()} {
			Fails(a, errorOf(s.finish(integrations.MaxDeleted(share))), integrations.ErrInvalidOption, "MaxDeleted")
		}
		Fails(a, errorOf(s.finish(at(1))), integrations.ErrInvalidOption, "AtVersion")
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "b", &Ticket{}, title, integrations.MaxDeleted(1))), integrations.ErrInvalidOption, "MaxDeleted")

		for want, call := range map[error]struct {
			in    *integrations.Integration
			db    *gorm.DB
			model any
		}{
			integrations.ErrInvalidIntegration: {nil, a.db, &Ticket{}},
			integrations.ErrInvalidDB:          {a.in, a.db.Limit(1).Session(&gorm.Session{}), &Ticket{}},
			integrations.ErrInvalidModel:       {a.in, a.db, nil},
		} {
			Fails(a, errorOf(call.in.BeginSweep(a.ctx, call.db, call.model)), want)
			Fails(a, call.in.MarkSeen(a.ctx, call.db, call.model, []string{"b"}), want)
			Fails(a, firstError(call.in.FindUnseen(a.ctx, call.db, call.model, s.sweep)), want)
			Fails(a, errorOf(call.in.FinishSweep(a.ctx, call.db, call.model, s.sweep)), want)
		}
		s.leaves("b")
		sweptTo(a, "a", "b")
	})
}
