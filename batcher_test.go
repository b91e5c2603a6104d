package integrations_test

import (
	"context"
	"database/sql"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// batcherPatience is how long a test waits for something that would otherwise hang.
const batcherPatience = 30 * time.Second

func newBatcher(a *app, model any, fields []string, opts ...integrations.Option) *integrations.Batcher {
	a.Helper()
	b, err := a.in.NewBatcher(a.ctx, a.db, model, fields, opts...)
	Must(a, err)
	return b
}

// A batcherCall is an Upsert in a goroutine of its own.
type batcherCall struct {
	done   chan struct{}
	result integrations.Result
	err    error
}

func callBatcher(ctx context.Context, b *integrations.Batcher, record integrations.Record) *batcherCall {
	c, started := &batcherCall{done: make(chan struct{})}, make(chan struct{})
	go func() {
		defer close(c.done)
		close(started)
		c.result, c.err = b.Upsert(ctx, record)
	}()
	<-started
	return c
}

func (c *batcherCall) wait(a *app) (integrations.Result, error) {
	a.Helper()
	select {
	case <-c.done:
	case <-time.After(batcherPatience):
		a.Fatal("Upsert has not returned")
	}
	return c.result, c.err
}

func (c *batcherCall) gives(a *app, want integrations.Outcome) {
	a.Helper()
	result, err := c.wait(a)
	Must(a, err)
	Equal(a, result.Outcome, want)
}

func (c *batcherCall) fails(a *app, want error, words ...string) {
	a.Helper()
	result, err := c.wait(a)
	Fails(a, err, want, words...)
	Equal(a, result, integrations.Result{})
}

// queueOnBatcher starts a call for each record, and gives them a moment to join the queue.
func queueOnBatcher(ctx context.Context, b *integrations.Batcher, records []integrations.Record) []*batcherCall {
	calls := make([]*batcherCall, len(records))
	for i, r := range records {
		calls[i] = callBatcher(ctx, b, r)
	}
	time.Sleep(50 * time.Millisecond)
	return calls
}

func batcherPool(a *app) *sql.DB {
	a.Helper()
	pool, err := a.db.DB()
	Must(a, err)
	return pool
}

// stallBatcher takes the pool's only connection, so that no batch can be written until resume is called.
func stallBatcher(a *app) (resume func()) {
	a.Helper()
	pool := batcherPool(a)
	pool.SetMaxOpenConns(1)
	conn, err := pool.Conn(a.ctx)
	Must(a, err)
	resume = func() { _ = conn.Close() }
	a.Cleanup(resume)
	return resume
}

func awaitBatcher(a *app, what string, condition func() bool) {
	a.Helper()
	for deadline := time.Now().Add(batcherPatience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			a.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestBatcherAppliesEveryKindOfRecord(t *testing.T) {
	each(t, func(a *app) {
		b, elsewhere := newBatcher(a, &Ticket{}, title), a.on(a.processes(1)[0])
		row := &Ticket{Title: "a"}
		callBatcher(a.ctx, b, integrations.Record{ExternalID: "1", Row: row, Version: 2}).gives(a, created)
		Equal(a, row, elsewhere.ticket("1"))

		for _, step := range []struct {
			record integrations.Record
			want   integrations.Result
		}{
			{integrations.Record{Row: &Ticket{Title: "a"}}, integrations.Result{Outcome: unchanged}},
			{integrations.Record{Row: &Ticket{Title: "a"}, Version: 1}, integrations.Result{Outcome: stale}},
			{integrations.Record{Row: &Ticket{Status: "open"}, Version: 4, Fields: []string{"Status"}}, integrations.Result{Outcome: updated, Changed: []string{"Status"}}},
			{integrations.Record{Row: &Ticket{Title: "b"}, Version: 3}, integrations.Result{Outcome: updated, Changed: title}},
			{integrations.Record{Row: &Ticket{}, Version: 5, Deleted: true}, integrations.Result{Outcome: deleted}},
		} {
			step.record.ExternalID = "1"
			result, err := b.Upsert(a.ctx, step.record)
			Must(a, err)
			Equal(a, result, step.want)
		}
		elsewhere.misses("1")
	})
}

func TestBatcherKeepsItsOptionsAndConditions(t *testing.T) {
	each(t, func(a *app) {
		local := &Ticket{Title: "a", Status: "ours"}
		a.create(&Ticket{Title: "a", Status: "theirs"}, local)
		b := newBatcher(a.on(a.db.Where("status = ?", "ours")), &Ticket{}, title, integrations.AdoptBy("Title"), integrations.UpdateOnly())
		callBatcher(a.ctx, b, tickets("1", "no match")[0]).gives(a, skipped)
		callBatcher(a.ctx, b, tickets("2", "a")[0]).gives(a, adopted)
		Equal(a, a.ticket("2").ID, local.ID)
	})
}

func TestCallsThatWaitOnABatcherShareABatch(t *testing.T) {
	each(t, func(a *app) {
		b := newBatcher(a, &Ticket{}, title)
		resume := stallBatcher(a)
		records := numbered(200, func(i int) *Ticket { return &Ticket{Title: fmt.Sprint("id", i)} })
		calls := queueOnBatcher(a.ctx, b, records)
		a.log.Statements()
		resume()
		for _, call := range calls {
			call.gives(a, created)
		}
		if n := len(a.log.Statements()); n >= len(records) {
			a.Fatalf("%d statements for %d calls", n, len(records))
		}
		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, externalIDs(records))
		Must(a, err)
		for _, r := range records {
			Equal(a, []any{r.Row, r.Row.(*Ticket).Title}, []any{rows[r.ExternalID], r.ExternalID})
		}
	})
}

func TestBatcherServesACrowd(t *testing.T) {
	each(t, func(a *app) {
		const callers, ids = 2000, 500
		b := newBatcher(a, &Ticket{}, title)
		got := make([]integrations.Outcome, callers)
		Together(a, callers, func(i int) error {
			version := int64(i/ids + 1)
			result, err := b.Upsert(a.ctx, integrations.Record{ExternalID: fmt.Sprint(i % ids), Row: &Ticket{Title: fmt.Sprint("v", version)}, Version: version})
			got[i] = result.Outcome
			return err
		})
		creates := slices.DeleteFunc(got, func(o integrations.Outcome) bool { return o != created })
		Equal(a, []int{len(creates), Count(a, a.db, "tickets WHERE title = 'v4'")}, []int{ids, ids})
		a.holds("tickets", ids, ids)
	})
}

func TestBadRecordFailsOnlyItsOwnCall(t *testing.T) {
	each(t, func(a *app) {
		a.create(&Contact{Email: "taken"})
		b := newBatcher(a, &Contact{}, email)
		records := numbered(20, func(i int) *Contact { return &Contact{Email: fmt.Sprint(i)} })
		records[8].Row = &Ticket{}
		records[10].Row = nil
		records[12].ExternalID = ""
		records[14].Version = -1
		records[16].Fields = []string{"Emial"}
		records[18].Row = &Contact{Email: "taken"}
		bad := map[int]error{
			8: integrations.ErrInvalidModel, 10: integrations.ErrInvalidModel, 12: integrations.ErrInvalidExternalID,
			14: integrations.ErrInvalidOption, 16: integrations.ErrInvalidField, 18: nil,
		}
		resume := stallBatcher(a)
		calls := queueOnBatcher(a.ctx, b, records)
		resume()
		for i, call := range calls {
			if want, ok := bad[i]; ok {
				call.fails(a, want)
			} else {
				call.gives(a, created)
			}
		}
		Equal(a, records[18].Row, any(&Contact{Email: "taken"}))
		// Alone in its batch, a row of another model is still not the Batcher's.
		callBatcher(a.ctx, b, integrations.Record{ExternalID: "alone", Row: &Ticket{}, Fields: title}).fails(a, integrations.ErrInvalidModel)
		a.holds("contacts", 15, 14)
	})
}

func TestHookThatPanicsFailsOnlyItsOwnCall(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(name string, _ *gorm.DB, t *Ticket) error {
			if name == t.Title {
				panic("boom")
			}
			return map[string]error{"refused": errHook}[t.Title]
		})
		b := newBatcher(h, &Ticket{}, title)
		records := numbered(20, func(int) *Ticket { return &Ticket{} })
		records[10].Row, records[13].Row, records[16].Row = &Ticket{Title: "BeforeCreate"}, &Ticket{Title: "AfterSave"}, &Ticket{Title: "refused"}
		resume := stallBatcher(a)
		calls := queueOnBatcher(a.ctx, b, records)
		resume()
		for i, call := range calls {
			switch i {
			case 10, 13:
				call.fails(a, nil, "boom")
			case 16:
				call.fails(a, errHook)
			default:
				call.gives(a, created)
			}
		}
		callBatcher(a.ctx, b, tickets("alone", "AfterCreate")[0]).fails(a, nil, "boom")
		a.holds("tickets", 17, 17)
		callBatcher(a.ctx, b, tickets("id13", "mended")[0]).gives(a, created)
	})
}

func TestCallerWhoseContextEndsReturnsAtOnce(t *testing.T) {
	type Upload struct {
		ID      uint
		Caption *string
		Photo   []byte
	}
	each(t, func(a *app) {
		a.migrate(&Upload{})
		b := newBatcher(a, &Upload{}, []string{"Caption", "Photo"})
		records := numbered(20, func(int) *Upload { return &Upload{Caption: new("given"), Photo: []byte("given")} })
		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		resume := stallBatcher(a)
		// The first is in a batch that is being written, and the rest are queued with patient callers.
		impatient := queueOnBatcher(ctx, b, records[:1])
		impatient = append(impatient, queueOnBatcher(ctx, b, records[1:10])...)
		patient := queueOnBatcher(a.ctx, b, records[10:])

		cancel()
		for i, call := range impatient {
			call.fails(a, context.Canceled)
			row := records[i].Row.(*Upload)
			*row.Caption = "reuse"
			copy(row.Photo, "reuse")
		}
		resume()
		for _, call := range patient {
			call.gives(a, created)
		}
		for _, r := range records[:10] {
			result, err := callBatcher(a.ctx, b, integrations.Record{ExternalID: r.ExternalID, Row: &Upload{Caption: new("given"), Photo: []byte("given")}}).wait(a)
			Must(a, err)
			Equal(a, result.Changed, nil) // it was applied as given, or not at all
			Equal(a, r.Row, any(&Upload{Caption: new("reuse"), Photo: []byte("reuse")}))
		}
		a.holds("uploads", 20, 20)
	})
}

func TestEndOfTheBatchersContextFailsItsCalls(t *testing.T) {
	each(t, func(a *app) {
		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		b, err := a.in.NewBatcher(ctx, a.db, &Ticket{}, title)
		Must(a, err)
		resume := stallBatcher(a)
		calls := queueOnBatcher(a.ctx, b, numbered(10, func(int) *Ticket { return &Ticket{} }))
		cancel()
		for _, call := range append(calls, callBatcher(a.ctx, b, tickets("later", "a")[0])) {
			call.fails(a, context.Canceled)
		}
		resume()
		a.holds("tickets", 0, 0)
	})
}

func TestHooksAndCallbacksSeeTheBatchersContext(t *testing.T) {
	type owner struct{}
	each(t, func(a *app) {
		var mu sync.Mutex
		saw := map[string]bool{}
		note := func(who string, tx *gorm.DB) {
			mu.Lock()
			defer mu.Unlock()
			saw[fmt.Sprint(who, " saw ", tx.Statement.Context.Value(owner{}))] = true
		}
		Must(a, a.db.Callback().Create().Before("gorm:create").Register("note", func(tx *gorm.DB) {
			if tx.Statement.Table == "tickets" {
				note("a callback", tx)
			}
		}))
		h := a.hooked(func(_ string, tx *gorm.DB, _ *Ticket) error {
			note("a hook", tx)
			return nil
		})
		b, err := a.in.NewBatcher(context.WithValue(h.ctx, owner{}, "the Batcher"), a.db, &Ticket{}, title)
		Must(a, err)

		caller := context.WithValue(h.ctx, owner{}, "a caller")
		callBatcher(caller, b, tickets("alone", "a")[0]).gives(a, created)
		for _, call := range queueOnBatcher(caller, b, numbered(10, func(int) *Ticket { return &Ticket{} })) {
			call.gives(a, created)
		}
		Equal(a, saw, map[string]bool{"a hook saw the Batcher": true, "a callback saw the Batcher": true})
	})
}

// Providers send an event again when it is not answered, so calls for a blocked row pile up.
func TestBlockedRowDoesNotStallABatcher(t *testing.T) {
	for _, deliveries := range []int{1, 10} {
		t.Run(fmt.Sprint(deliveries, " deliveries"), func(t *testing.T) {
			each(t, func(a *app) {
				if a.Kind == SQLite {
					a.Skip("it has no row locks")
				}
				row := a.put("held", "a", created)
				b := newBatcher(a, &Ticket{}, title)
				rival := a.processes(1)[0].Begin()
				defer rival.Rollback()
				Must(a, rival.Model(row).Update("status", "the rival's").Error)

				var blocked []*batcherCall
				for i := range deliveries {
					blocked = append(blocked, queueOnBatcher(a.ctx, b, tickets("held", fmt.Sprint(i)))...)
					awaitBatcher(a, "a batch to begin", func() bool { return batcherPool(a).Stats().InUse > 0 })
				}
				for _, call := range queueOnBatcher(a.ctx, b, numbered(20, func(int) *Ticket { return &Ticket{} })) {
					call.gives(a, created)
				}
				Must(a, rival.Commit().Error)
				for _, call := range blocked {
					call.gives(a, updated)
				}
				Equal(a, a.ticket("held").Status, "the rival's")
				a.holds("tickets", 21, 21)
			})
		})
	}
}

// batcherGoroutines reports whether any goroutine with this test's label is in the package's code.
func batcherGoroutines(a *app) bool {
	var profile strings.Builder
	Must(a, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	return slices.ContainsFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool {
		return strings.Contains(stack, fmt.Sprintf("%q", a.Name())) && strings.Contains(stack, "gorm-integrations/integrations.")
	})
}

func TestIdleBatcherHoldsNoGoroutineAndNoConnection(t *testing.T) {
	each(t, func(a *app) {
		// A goroutine inherits the labels of the one that starts it.
		pprof.Do(a.ctx, pprof.Labels("test", a.Name()), func(ctx context.Context) {
			b := newBatcher(a, &Ticket{}, title)
			Equal(a, batcherGoroutines(a), false)
			for _, want := range []integrations.Outcome{created, unchanged} {
				resume := stallBatcher(a)
				calls := queueOnBatcher(ctx, b, numbered(10, func(int) *Ticket { return &Ticket{} }))
				awaitBatcher(a, "the profile to show a call", func() bool { return batcherGoroutines(a) })
				resume()
				for _, call := range calls {
					call.gives(a, want)
				}
				awaitBatcher(a, "the Batcher to be idle", func() bool { return !batcherGoroutines(a) && batcherPool(a).Stats().InUse == 0 })
			}
		})
	})
}

func TestNewBatcherChecksItsInput(t *testing.T) {
	each(t, func(a *app) {
		Fails(a, errorOf(a.in.NewBatcher(a.ctx, a.db, nil, title)), integrations.ErrInvalidModel)
		Fails(a, errorOf(a.in.NewBatcher(a.ctx, a.db, &Ticket{}, []string{"Titel"})), integrations.ErrInvalidField, "Titel")
		Fails(a, errorOf(a.in.NewBatcher(a.ctx, a.db, &Ticket{}, title, at(1))), integrations.ErrInvalidOption, "AtVersion")
		Fails(a, errorOf(a.in.NewBatcher(a.ctx, a.db, &Ticket{}, title, integrations.CreateOnly(), integrations.UpdateOnly())), integrations.ErrInvalidOption)
		Fails(a, errorOf(new(integrations.Integration).NewBatcher(a.ctx, a.db, &Ticket{}, title)), integrations.ErrInvalidIntegration)
		Fails(a, errorOf(a.in.NewBatcher(a.ctx, a.Open(a.T, gorm.Config{}), &Ticket{}, title)), integrations.ErrPluginNotRegistered)
		Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
			return errorOf(a.in.NewBatcher(a.ctx, tx, &Ticket{}, title))
		}), integrations.ErrInvalidDB, "transaction")

		// With no field list, each upsert needs its own.
		b := newBatcher(a, Ticket{}, nil)
		callBatcher(a.ctx, b, tickets("1", "a")[0]).fails(a, integrations.ErrInvalidField)
		callBatcher(a.ctx, b, integrations.Record{ExternalID: "1", Row: &Ticket{}, Fields: title}).gives(a, created)
	})
}

func TestBatcherGoesOnBesideABlockedInsert(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("it has no row locks")
		}
		a.upsert("warm", &Contact{Email: "warm"}, email, created)
		rival := a.db.Begin()
		defer rival.Rollback()
		Must(a, rival.Create(&Contact{Email: "20"}).Error)
		batcher, err := a.in.NewBatcher(a.ctx, a.db, &Contact{}, email)
		Must(a, err)
		ctx, cancel := context.WithTimeout(a.ctx, 30*time.Second) // less than InnoDB's own timeout
		defer cancel()
		var others sync.WaitGroup
		others.Add(39)
		Together(a, 41, func(i int) error {
			if i == 40 {
				others.Wait()
				return rival.Rollback().Error
			}
			if i != 20 {
				defer others.Done()
			}
			return errorOf(batcher.Upsert(ctx, integrations.Record{ExternalID: fmt.Sprint(i), Row: &Contact{Email: fmt.Sprint(i)}}))
		})
		a.holds("contacts", 41, 41)
		if a.InnoDB() {
			Together(a, 8, func(int) error {
				return a.db.Transaction(func(tx *gorm.DB) error {
					pause() // so that each takes another connection
					Equal(a, Column[bool](a, tx, "SELECT @@innodb_lock_wait_timeout = @@GLOBAL.innodb_lock_wait_timeout"), []bool{true})
					return nil
				})
			})
		}
	})
}
