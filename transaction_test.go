package integrations_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// pause gives other goroutines time to reach the lock that this one holds.
func pause() { time.Sleep(50 * time.Millisecond) }

func TestCallersTransactionDecides(t *testing.T) {
	each(t, func(a *app) {
		Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, a.on(tx).put("1", "a", created), a.on(tx).ticket("1"))
			return errHook
		}), errHook)
		a.holds("tickets", 0, 0)
	})
}

func TestFailureInACallersTransactionUndoesOnlyItself(t *testing.T) {
	each(t, func(a *app) {
		for _, config := range []gorm.Config{{}, {DisableNestedTransaction: true}, {PrepareStmt: true}} {
			Exec(a, a.db, "DELETE FROM tickets", "DELETE FROM contacts", "DELETE FROM integration_mappings")
			Must(a, a.Open(a.T, config, integrations.Plugin{}).Transaction(func(tx *gorm.DB) error {
				a.on(tx).upsert("1", &Contact{Email: "taken"}, []string{"Email"}, created)
				Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, tx, "2", &Contact{Email: "taken"}, []string{"Email"})), nil)

				ctx, cancel := context.WithCancel(a.ctx)
				ctx = context.WithValue(ctx, hookKey{}, hook(func(string, *gorm.DB, *Ticket) error {
					cancel()
					return nil
				}))
				Fails(a, errorOf(a.in.UpsertByExternalID(ctx, tx, "3", &Ticket{}, title)), context.Canceled)

				func() {
					defer func() { Equal(a, recover(), any("boom")) }()
					a.hooked(func(string, *gorm.DB, *Ticket) error { panic("boom") }).on(tx).put("4", "a", created)
				}()
				a.on(tx).put("5", "a", created)
				return nil
			}))
			a.holds("tickets", 1, 2)
		}
	})
}

// The caller's snapshot is older than the winner's row, which on InnoDB a plain read would not find.
// refusesNewerRows reports whether MariaDB fails a transaction that locks a row newer than its snapshot.
func (a *app) refusesNewerRows() bool {
	const setting = "information_schema.session_variables WHERE variable_name = 'INNODB_SNAPSHOT_ISOLATION' AND variable_value = 'ON'"
	return a.Kind == MariaDB && Count(a, a.db, setting) > 0
}

func TestLoserInACallersTransactionConverges(t *testing.T) {
	each(t, func(a *app) {
		err := a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, Count(a, tx, "tickets"), 0)
			winner := a.put("1", "winner", created)
			loser := &Ticket{Title: "loser"}
			result, err := a.in.UpsertByExternalID(a.ctx, tx, "1", loser, title)
			if err == nil {
				Equal(a, []any{result.Outcome, loser.ID}, []any{updated, winner.ID})
			}
			return err
		})
		switch {
		case a.Kind == SQLite:
			Fails(a, err, integrations.ErrRetryTransaction, "_txlock=immediate")
		case a.refusesNewerRows():
			Fails(a, err, integrations.ErrRetryTransaction)
			Equal(a, a.ticket("1").Title, "winner")
		default:
			Must(a, err)
			Equal(a, a.ticket("1").Title, "loser")
		}
		a.holds("tickets", 1, 1)
	})
}

func TestUpsertWaitsForTheRealCommit(t *testing.T) {
	each(t, func(a *app) {
		tx := a.db.Begin()
		first := a.on(tx).put("1", "first", created)
		second := &Ticket{Title: "second"}
		Together(a, 2, func(i int) error {
			if i == 0 {
				pause()
				return tx.Commit().Error
			}
			return errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", second, title))
		})
		Equal(a, second.ID, first.ID)
		Equal(a, a.ticket("1").Title, "second")
	})
}

func TestDeadlockInACallersTransactionAsksForARetry(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			return // its one write lock cannot deadlock; TestLoserInACallersTransactionConverges has its case
		}
		var holding sync.WaitGroup
		var retries atomic.Int64
		holding.Add(2)
		Together(a, 2, func(i int) error {
			ids := []string{"A", "B", "A"}[i:]
			err := a.db.Transaction(func(tx *gorm.DB) error {
				_, err := a.in.UpsertByExternalID(a.ctx, tx, ids[0], &Ticket{Title: ids[0]}, title)
				holding.Done()
				holding.Wait()
				return errors.Join(err, errorOf(a.in.UpsertByExternalID(a.ctx, tx, ids[1], &Ticket{Title: ids[0]}, title)))
			})
			if errors.Is(err, integrations.ErrRetryTransaction) {
				retries.Add(1)
				return nil
			}
			return err
		})
		Equal(a, retries.Load(), 1)
		Equal(a, a.ticket("A").Title, a.ticket("B").Title)
		a.holds("tickets", 2, 2)
	})
}

func TestOwnTransactionRetriesADeadlock(t *testing.T) {
	each(t, func(a *app) {
		// Each upsert's hook goes on to the other's ID.
		h := a.hooked(func(name string, tx *gorm.DB, t *Ticket) error {
			if name != "AfterSave" || t.Title == "inner" {
				return nil
			}
			pause()
			return errorOf(a.in.UpsertByExternalID(a.ctx, tx, t.Title, &Ticket{Title: "inner"}, title))
		})
		dbs := a.processes(2)
		Together(a, 2, func(i int) error {
			ids := []string{"A", "B", "A"}[i:]
			return errorOf(a.in.UpsertByExternalID(h.ctx, dbs[i], ids[0], &Ticket{Title: ids[1]}, title))
		})
		a.holds("tickets", 2, 2)
	})
}

// late is a context whose deadline has passed, and which has yet to notice.
type late struct{ context.Context }

func (late) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestFailureAtTheDeadlineIsTheDeadlines(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook })
		_, err := a.in.UpsertManyByExternalID(late{h.ctx}, a.db, tickets("1", "a"), title, integrations.ContinueOnError())
		Fails(a, err, context.DeadlineExceeded)
	})
}
