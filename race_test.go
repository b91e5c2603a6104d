package integrations_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// race upserts one ID from every handle at once, each with its own title, and returns the sorted outcomes.
func (a *app) race(dbs []*gorm.DB, id string) []integrations.Outcome {
	a.Helper()
	all := make([]integrations.Outcome, len(dbs))
	Together(a, len(dbs), func(i int) error {
		result, err := a.in.UpsertByExternalID(a.ctx, dbs[i], id, &Ticket{Title: fmt.Sprint("worker ", i)}, title)
		all[i] = result.Outcome
		return err
	})
	slices.Sort(all)
	return all
}

func oneCreated(n int) []integrations.Outcome {
	return append([]integrations.Outcome{created}, slices.Repeat([]integrations.Outcome{updated}, n-1)...)
}

func TestRaceWithNoSharedLockMakesOneRow(t *testing.T) {
	each(t, func(a *app) {
		h, creates := a.counting("BeforeCreate")
		dbs := a.processes(8)
		for round := range 10 {
			Equal(a, h.race(dbs, fmt.Sprint("ch_", round)), oneCreated(8))
		}
		Equal(a, creates.Load(), 10)
		a.holds("tickets", 10, 10)
	})
}

func TestRaceOnAUniqueColumn(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(2)
		for round := range 10 {
			id := fmt.Sprint("u", round)
			Together(a, 2, func(i int) error {
				return errorOf(a.in.UpsertByExternalID(a.ctx, dbs[i], id, &Contact{Email: id}, []string{"Email"}))
			})
		}
		a.holds("contacts", 10, 10)
	})
}

func TestRaceToHealMakesOneRow(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(4)
		a.put("1", "a", created)
		for range 10 {
			Exec(a, a.db, "DELETE FROM tickets")
			Equal(a, a.race(dbs, "1"), oneCreated(4))
			Equal(a, Column[uint](a, a.db, "SELECT id FROM tickets"), []uint{a.ticket("1").ID})
		}
	})
}

func TestRaceLosesNoUpdate(t *testing.T) {
	each(t, func(a *app) {
		dbs, fields := a.processes(3), []string{"Title", "Status", "Slug"}
		for round := range 10 {
			id := fmt.Sprint(round)
			Together(a, 3, func(i int) error {
				row := []*Ticket{{Title: "x"}, {Status: "y"}, {Slug: "z"}}[i]
				return errorOf(a.in.UpsertByExternalID(a.ctx, dbs[i], id, row, fields[i:i+1]))
			})
			row := a.ticket(id)
			Equal(a, row.Title+row.Status+row.Slug, "xyz")
		}
	})
}

func TestWaitersSurviveAWinnerThatRollsBack(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(4)
		for round := range 5 {
			var failed atomic.Bool
			h := a.hooked(func(name string, _ *gorm.DB, _ *Ticket) error {
				if name == "AfterCreate" && failed.CompareAndSwap(false, true) {
					pause()
					return errHook
				}
				return nil
			})
			var errs atomic.Int64
			Together(a, len(dbs), func(i int) error {
				if _, err := a.in.UpsertByExternalID(h.ctx, dbs[i], fmt.Sprint(round), &Ticket{Title: "a"}, title); err != nil {
					errs.Add(1)
				}
				return nil
			})
			Equal(a, errs.Load(), 1)
		}
		a.holds("tickets", 5, 5)
	})
}

func TestOverlappingBatchesInAnyOrder(t *testing.T) {
	each(t, func(a *app) {
		h, creates := a.counting("BeforeCreate")
		dbs := a.processes(4)
		for round := range 4 {
			Together(a, len(dbs), func(worker int) error {
				records := numbered(300*(round+1), func(int) *Ticket { return &Ticket{Title: fmt.Sprint(round, worker)} })
				if worker%2 == 1 {
					slices.Reverse(records)
				}
				return errorOf(a.in.UpsertManyByExternalID(h.ctx, dbs[worker], records, title))
			})
			Equal(a, len(Column[string](a, a.db, "SELECT DISTINCT title FROM tickets")), 1)
		}
		Equal(a, creates.Load(), 1200)
		a.holds("tickets", 1200, 1200)
	})
}

// With no hook and no unique column, a new ID is claimed after its row is made.
func TestRaceToClaimLastMakesOneRow(t *testing.T) {
	type Note struct {
		ID    uint
		Title string
		Body  *string `gorm:"not null"`
	}
	each(t, func(a *app) {
		a.migrate(&Note{})
		// The rival comes between the loser's first read and its transaction.
		for i, body := range []*string{new("mine"), nil} { // the second row could not be created, only updated
			id, loser := fmt.Sprint(i), a.Open(a.T, gorm.Config{Logger: a.log}, integrations.Plugin{})
			a.on(loser).upsert("warm "+id, &Note{Body: new("")}, title, created) // a handle's first write reads twice
			winner := &Note{Title: "winner", Body: new("kept")}
			Must(a, loser.Callback().Query().After("gorm:query").Register("rival", func(db *gorm.DB) {
				if db.Statement.Table == "notes" && winner.ID == 0 {
					a.upsert(id, winner, title, created)
					a.log.Statements()
				}
			}))
			row := &Note{Title: "loser", Body: body}
			a.on(loser).upsert(id, row, title, updated)
			Equal(a, row, &Note{winner.ID, "loser", winner.Body})

			// The loser starts with a row of its own, and then follows the plain protocol.
			lost := [][]string{{insertRow, insertMapping}, {insertRow}}[i]
			if a.Kind != SQLite {
				lost = append(lost, claimMapping)
			}
			Equal(a, withoutReads(a.steps()), append(lost, updateRow))
		}
		a.holds("notes", 4, 4)
	})
}
