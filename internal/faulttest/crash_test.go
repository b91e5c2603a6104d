//go:build unix

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const workerKind, workerDSN, workerClock = "FAULTTEST_KIND", "FAULTTEST_DSN", "FAULTTEST_CLOCK"

// work is a worker process. It prints each write once it is acknowledged, until it is killed.
func work() {
	db, err := gorm.Open(Database{Kind: Kind(os.Getenv(workerKind)), DSN: os.Getenv(workerDSN)}.Dialector(), &gorm.Config{Logger: logger.Discard})
	if err == nil {
		err = db.Use(integrations.Plugin{})
	}
	l := &load{in: &integrations.Integration{ID: 1}}
	clock, _ := strconv.ParseInt(os.Getenv(workerClock), 10, 64)
	l.clock.Store(clock)
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		writes := l.next()
		if err = l.send(context.Background(), db, writes); err == nil {
			err = json.NewEncoder(os.Stdout).Encode(writes)
		}
	}
	log.Fatal("the worker was not killed: ", err)
}

// On SQLite this is also several processes on one file.
func TestWorkersKilledMidWrite(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		l := newLoad(t, db)
		for round := range 5 * *soak {
			Together(t, 3, func(int) error {
				worker := exec.CommandContext(t.Context(), os.Args[0])
				worker.Env = append(os.Environ(), workerKind+"="+string(d.Kind), workerDSN+"="+d.DSN, fmt.Sprint(workerClock, "=", round*30))
				worker.Stderr = os.Stderr
				acks, err := worker.StdoutPipe()
				if err = errors.Join(err, worker.Start()); err != nil {
					return err
				}
				decoder := json.NewDecoder(acks)
				for n, writes := 0, []write(nil); decoder.Decode(&writes) == nil; n++ {
					if l.acknowledge(writes); n == 10 {
						time.AfterFunc(rand.N(20*time.Millisecond), func() { _ = worker.Process.Kill() })
					}
				}
				if err := worker.Wait(); worker.ProcessState.Exited() {
					return err
				}
				return nil
			})
		}
		l.run(t.Context(), t, 10, db) // no lock is left behind
		l.check(t, db)
	})
}

// sweep returns, for one step of a sweep, a create, an update and a batch of both, for each model.
func sweep(step int) (calls [][]write) {
	for _, hooked := range []bool{false, true} {
		one, two := fmt.Sprint(step, "a"), fmt.Sprint(step, "b")
		calls = append(calls, []write{{hooked, one, 1}}, []write{{hooked, one, 2}}, []write{{hooked, two, 3}, {hooked, one, 3}})
	}
	return calls
}

// The connection is cut at each message of a call in turn, before and after the server gets it, which takes
// in both sides of COMMIT.
func TestConnectionCutAtEveryMessage(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		if d.Kind == SQLite {
			t.Skip("SQLite has no connection to cut; TestWorkersKilledMidWrite interrupts it")
		}
		direct := d.Open(t, gorm.Config{}, integrations.Plugin{})
		l, p := newLoad(t, direct), newProxy(t, d.Address(t))
		db := d.Through(t, p.address).Open(t, gorm.Config{}, integrations.Plugin{})
		unknown := 0 // calls that failed, and yet had committed
		for step, cut := 0, true; cut; step++ {
			cut = false
			for _, writes := range sweep(step) {
				p.deliver.Store(step%2 == 1)
				p.countdown.Store(int64(step/2 + 1))
				err := l.do(t.Context(), db, writes)
				cut = p.countdown.Swap(0) <= 0 || cut
				if w := writes[0]; err != nil {
					result, err := l.in.UpsertByExternalID(t.Context(), direct, w.ID, w.row(), fields, integrations.AtVersion(w.Version))
					Must(t, err)
					if result.Outcome == integrations.Unchanged {
						unknown++
					}
					Must(t, l.do(t.Context(), db, writes))
				}
			}
		}
		if unknown == 0 {
			t.Fatal("no cut fell between a commit and its answer")
		}
		l.check(t, direct)
		checkIdle(t, db)
	})
}

func TestDatabaseRestarts(t *testing.T) {
	for kind, dsn := range map[Kind]string{Postgres: "postgres://postgres@%s/postgres?sslmode=disable", MariaDB: "root@tcp(%s)/", MySQL: "root@tcp(%s)/"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newServer(t, string(kind)).start()
			var d Database
			eventually(t, "the server to start", func() (ok bool) {
				var err error
				d, _, err = Create(kind, fmt.Sprintf(dsn, s.address))
				return err == nil
			})
			db := d.Open(t, gorm.Config{}, integrations.Plugin{})
			l := newLoad(t, db)
			var stop atomic.Bool
			var succeeded, failed atomic.Int64
			Together(t, 5, func(worker int) error {
				for worker > 0 && !stop.Load() {
					if l.do(t.Context(), db, l.next()) == nil {
						succeeded.Add(1)
					} else {
						failed.Add(1)
						time.Sleep(20 * time.Millisecond)
					}
				}
				if worker == 0 {
					defer stop.Store(true)
					for restarts := *soak; restarts >= 0; restarts-- {
						enough := succeeded.Load() + 100
						eventually(t, "writes to succeed", func() bool { return succeeded.Load() > enough })
						if restarts > 0 {
							s.kill()
							s.start()
						}
					}
				}
				return nil
			})
			Equal(t, failed.Load() > 0, true)
			l.check(t, db)
			checkIdle(t, db)
		})
	}
}

// A canceller is a logger that cancels a context after some statements.
type canceller struct {
	logger.Interface
	countdown int
	cancel    func()
}

func (c *canceller) Trace(context.Context, time.Time, func() (string, int64), error) {
	if c.countdown--; c.countdown == 0 {
		c.cancel()
	}
}

// In a caller's transaction, the caller commits whatever the plugin returned.
func TestCancelledAfterEveryStatement(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{LockTTL: time.Hour, LockWait: time.Second})
		l := newLoad(t, db)
		for step := range 30 {
			for _, writes := range sweep(step) {
				ctx, cancel := context.WithCancel(t.Context())
				target := db.Session(&gorm.Session{Logger: &canceller{logger.Discard, step/2 + 1, cancel}})
				if step%2 == 1 {
					target = target.Begin()
				}
				err := l.send(ctx, target, writes)
				if cancel(); step%2 == 1 {
					Must(t, target.Commit().Error)
				}
				if err != nil {
					Fails(t, err, context.Canceled)
					err = l.send(t.Context(), db, writes)
				}
				Must(t, err)
				l.acknowledge(writes)
			}
		}
		l.check(t, db)
		checkIdle(t, db)
	})
}

func TestCancelledAtRandomAndPanicking(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{LockTTL: time.Hour})
		l := newLoad(t, db)
		var panics, timeouts atomic.Int64
		call := func() (err error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(50<<rand.N(12))*time.Microsecond)
			defer cancel()
			if rand.N(4) == 0 {
				ctx = withHook(ctx, func() { panic("boom") })
			}
			defer func() {
				if recover() != nil {
					panics.Add(1)
				}
			}()
			if err = l.do(ctx, db, l.next()); errors.Is(err, context.DeadlineExceeded) {
				timeouts.Add(1)
				return nil
			}
			return err
		}
		Together(t, 4, func(int) (err error) {
			for i := 0; err == nil && (i < 80**soak || i < 5000 && (panics.Load() == 0 || timeouts.Load() == 0)); i++ {
				err = call()
			}
			return err
		})
		Equal(t, []bool{panics.Load() > 0, timeouts.Load() > 0}, []bool{true, true})
		checkIdle(t, db)
		l.clock.Store(0) // over the same IDs, whose locks must all be free
		l.run(t.Context(), t, 80, db, db, db, db)
		l.check(t, db)
	})
}
