package integrations_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// unwillingToWait returns the app in another process, whose statements fail if a lock holds them up.
func (a *app) unwillingToWait() *app {
	a.Helper()
	if a.Kind == SQLite {
		a.Skip("SQLite has one lock for all writers")
	}
	return a.inAnotherProcess(a.Pick("lock_timeout=2s", "innodb_lock_wait_timeout=2", ""))
}

func TestIntegrationsThatRaceToAdoptANewValueShareOneRow(t *testing.T) {
	type Subscriber struct {
		ID    uint
		Email string `gorm:"size:50;index"`
	}
	const rounds = 50
	rows := map[string]func(address string) any{
		"subscribers": func(address string) any { return &Subscriber{Email: address} },
		"contacts":    func(address string) any { return &Contact{Email: address} }, // whose addresses are unique
	}
	each(t, func(a *app) {
		a.migrate(&Subscriber{})
		for table, row := range rows {
			a.startingEmpty(table, nil, func(a *app) {
				rivals := []*app{a.inAnotherProcess(""), a.asIntegration("other").inAnotherProcess("")}
				for round := range rounds {
					address, got := fmt.Sprint(round, "@example.com"), make([][]integrations.Outcome, len(rivals))
					Together(a, len(rivals), func(i int) (err error) {
						records := []integrations.Record{{ExternalID: address, Row: row(address)}}
						got[i], err = writeWay{batch: round%2 == 1}.try(rivals[i], records, []string{"Email"}, integrations.AdoptBy("Email"))
						return err
					})
					Equal(a, slices.Sorted(slices.Values(slices.Concat(got...))), []integrations.Outcome{created, adopted})
				}
				a.holds(table, rounds, 2*rounds)
			})
		}
	})
}

func TestBatchesThatRaceToAdoptInOppositeOrders(t *testing.T) {
	each(t, func(a *app) {
		rivals := []*app{a.inAnotherProcess(""), a.asIntegration("other").inAnotherProcess("")}
		for round := range 5 {
			Together(a, len(rivals), func(i int) error {
				records := numbered(20*(round+1), func(n int) *Ticket { return &Ticket{Title: fmt.Sprint("title ", n)} })
				if i == 1 {
					slices.Reverse(records)
				}
				return errorOf(writeWay{batch: true}.try(rivals[i], records, title, integrations.AdoptBy("Title")))
			})
		}
		a.holds("tickets", 100, 200)
	})
}

func TestAdoptionWaitsForARivalsOpenTransaction(t *testing.T) {
	each(t, func(a *app) {
		other, byItsTitle := a.asIntegration("other").inAnotherProcess(""), integrations.AdoptBy("Title")
		var result integrations.Result
		done := make(chan error, 1)
		writeWay{transaction: true}.within(a, func(tx *app) {
			tx.put("a", "same", created, byItsTitle)
			go func() {
				var err error
				result, err = other.in.UpsertByExternalID(a.ctx, other.db, "b", &Ticket{Title: "same"}, title, byItsTitle)
				done <- err
			}()
			pause()
		})
		Must(a, <-done)
		Equal(a, result.Outcome, adopted)
	})
}

func TestOpenWriteLetsOthersInsertChildRows(t *testing.T) {
	t.Parallel()
	a := newApp(t, New(t, Postgres), integrations.Plugin{})
	Exec(a, a.db, "CREATE TABLE replies (ticket_id bigint REFERENCES tickets (id))")
	other := a.unwillingToWait()
	a.batch(tickets("updated", "a", "unchanged", "a", "in a batch", "a", "deleted softly", "a"), title)
	a.create(&Ticket{Title: "adopted"}, &Ticket{Title: "claimed"})
	writeWay{transaction: true}.within(a, func(tx *app) {
		tx.put("updated", "b", updated)
		tx.put("unchanged", "a", unchanged)
		tx.batch(tickets("in a batch", "b", "new", "b"), title, updated, created)
		tx.remove("deleted softly", &Ticket{}, deleted)
		tx.put("adopter", "adopted", adopted, integrations.AdoptBy("Title"))
		tx.shareRow("claimer", &Ticket{ID: 6})
		Exec(a, other.db, "INSERT INTO replies SELECT id FROM tickets")
	})
	Equal(a, Count(a, a.db, "replies"), 6)
}

func TestOpenWriteHoldsUpNoOtherRecord(t *testing.T) {
	each(t, func(a *app) {
		same := a.unwillingToWait()
		other := same.asIntegration("other")
		a.batch(tickets("a", "a", "c", "c", "e", "e"), title)
		other.put("first", "a", created)
		writeWay{transaction: true}.within(a, func(tx *app) {
			tx.batch(tickets("a", "changed", "m", "new"), title, updated, created)
			tx.remove("e", &Ticket{}, deleted)
			for _, b := range []*app{same, other} {
				b.batch(tickets("b", "new", "l", "new", "n", "new"), title, created, created, created)
				b.put("z", "new", created)
				b.remove("z", &Ticket{}, deleted)
			}
			same.put("c", "changed", updated)
			Must(a, same.db.Model(&integrations.Integration{ID: a.in.ID}).Update("updated_at", time.Now()).Error)
		})
	})
}

// An interruptingLog calls a function after each statement that deletes mappings, while its locks are held.
type interruptingLog struct {
	logger.Interface
	interrupt func()
}

func (l interruptingLog) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	if sql, _ := statement(); strings.Contains(sql, "DELETE") && strings.Contains(sql, "integration_mappings") {
		l.interrupt()
	}
}

func TestDeletingAnIntegrationHoldsUpNoOther(t *testing.T) {
	each(t, func(a *app) {
		before := a.unwillingToWait()
		doomed, after := a.asIntegration("doomed"), before.asIntegration("after")
		before.put("m", "a", created)
		after.put("m", "a", created)
		doomed.batch(numbered(1000, func(int) *Ticket { return &Ticket{} }), title)

		interruptions := 0
		log := interruptingLog{logger.Discard, func() {
			interruptions++
			for _, neighbour := range []*app{before, after} {
				neighbour.put(fmt.Sprint("a", interruptions), "a", created)
				neighbour.batch(tickets(fmt.Sprint("b", interruptions), "b", fmt.Sprint("z", interruptions), "z"), title, created, created)
			}
			before.asIntegration(fmt.Sprint("new ", interruptions)).put("a", "a", created)
		}}
		Must(a, a.db.Session(&gorm.Session{Logger: log}).Delete(doomed.in).Error)
		Equal(a, interruptions > 0, true)
		Equal(a, Count(a, a.db, "integration_mappings"), 2+7*interruptions)
	})
}

func TestRecordWrittenDuringAPollIsNotMissing(t *testing.T) {
	each(t, func(a *app) {
		for _, id := range []string{"changed", "in a batch", "newer but equal", "restored", "untouched"} {
			a.put(id, "a", created, integrations.AtVersion(10))
		}
		a.remove("restored", &Ticket{}, deleted, integrations.AtVersion(15))
		began := time.Now()
		pause()
		a.put("changed", "b", updated, integrations.AtVersion(20))
		a.batch([]integrations.Record{{ExternalID: "in a batch", Row: &Ticket{Title: "b"}, Version: 20}}, title, updated)
		a.put("newer but equal", "a", unchanged, integrations.AtVersion(20))
		a.put("restored", "a", restored, integrations.AtVersion(20))
		Equal(a, a.ids(a.in.FindMissing(a.ctx, a.db, &Ticket{}, func(string) bool { return false }, began)), []string{"untouched"})
	})
}
