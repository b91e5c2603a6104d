//go:build unix

package faulttest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A Swept is a Plain row whose hooks call the function in their context, when it is saved and when it is deleted.
type Swept Plain

func (Swept) TableName() string { return "plains" }

func (s *Swept) AfterSave(tx *gorm.DB) error   { return (*Hooked)(s).AfterSave(tx) }
func (s *Swept) AfterDelete(tx *gorm.DB) error { return (*Hooked)(s).AfterSave(tx) }

// A sweepJob is the work of one process: pages of a listing to upsert, or else a sweep to finish.
type sweepJob struct {
	Database    Database
	Integration uint64
	Listing     []write
	Sweep       integrations.Sweep
	// At the hook call with this number, the process prints a line and waits in its transaction to be killed.
	KillAt int
}

const sweepJobVariable = "FAULTTEST_SWEEP_JOB"

// With a job in its environment, the test binary does that and runs no test.
func init() {
	encoded := os.Getenv(sweepJobVariable)
	if encoded == "" {
		return
	}
	var job sweepJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		log.Fatal(err)
	}
	if err := job.do(); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (job sweepJob) do() error {
	db, err := gorm.Open(job.Database.Dialector(), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return err
	}
	if err := db.Use(integrations.Plugin{}); err != nil {
		return err
	}
	calls := 0
	ctx := withHook(context.Background(), func() {
		if calls++; calls == job.KillAt {
			fmt.Println("waiting")
			time.Sleep(time.Minute)
			log.Fatal("the worker was not killed")
		}
	})
	in := &integrations.Integration{ID: job.Integration}
	if job.Listing == nil {
		_, err := in.FinishSweep(ctx, db, &Swept{}, job.Sweep, integrations.MaxDeleted(0.95))
		return err
	}
	for page := range slices.Chunk(job.Listing, 20) {
		records := make([]integrations.Record, len(page))
		for i, w := range page {
			records[i] = integrations.Record{ExternalID: w.ID, Row: &Swept{Owner: w.ID, Version: w.Version}, Version: w.Version}
		}
		if _, err := in.UpsertManyByExternalID(ctx, db, records, fields); err != nil {
			return err
		}
	}
	return nil
}

// inProcess does the job in a process of its own, and kills that if the job says to.
func (job sweepJob) inProcess(ctx context.Context) error {
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	worker := exec.CommandContext(ctx, os.Args[0])
	worker.Env = append(os.Environ(), sweepJobVariable+"="+string(encoded))
	worker.Stderr = os.Stderr
	if job.KillAt == 0 {
		return worker.Run()
	}
	out, err := worker.StdoutPipe()
	if err = errors.Join(err, worker.Start()); err != nil {
		return err
	}
	if !bufio.NewScanner(out).Scan() {
		return errors.Join(errors.New("the worker ended before it could be killed"), worker.Wait())
	}
	err = worker.Process.Kill()
	_ = worker.Wait()
	return err
}

// seedSweep stores n records at version 1, and begins a sweep of them.
func seedSweep(t *testing.T, l *load, db *gorm.DB, n int) ([]write, integrations.Sweep) {
	t.Helper()
	all := make([]write, n)
	for i := range all {
		all[i] = write{ID: fmt.Sprintf("%04d", i), Version: 1}
	}
	Must(t, l.send(t.Context(), db, all))
	begun, err := l.in.BeginSweep(t.Context(), db, &Swept{})
	Must(t, err)
	return all, begun
}

// checkSwept checks the number of tombstones, that only acknowledged records have rows, and then the load's invariant.
func checkSwept(t *testing.T, l *load, db *gorm.DB, tombstones int) {
	t.Helper()
	Equal(t, Count(t, db, "integration_mappings WHERE tombstoned_at IS NOT NULL"), tombstones)
	Equal(t, Count(t, db, "plains"), len(l.acked))
	Exec(t, db, "DELETE FROM integration_mappings WHERE tombstoned_at IS NOT NULL")
	l.check(t, db)
}

func TestSweepByWorkersOfWhichOneIsKilled(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		ctx, db := t.Context(), d.Open(t, gorm.Config{}, integrations.Plugin{})
		l := newLoad(t, db)
		all, begun := seedSweep(t, l, db, 660)
		unlisted, listed := all[:60], all[60:]
		for i := 0; i < len(listed); i += 2 {
			listed[i].Version = 2
		}
		jobs := make([]sweepJob, 3)
		for i := range jobs {
			jobs[i] = sweepJob{Database: d, Integration: l.in.ID, Listing: listed[i*200:][:200]}
		}
		jobs[0].KillAt = 55 // in its sixth page, with ten changed rows to a page

		// The webhooks save five records that the listing skips, and go on to create others until the sweep is over.
		slow := d.Open(t, gorm.Config{NowFunc: func() time.Time { return time.Now().Add(-time.Hour) }}, integrations.Plugin{})
		rescued, over := make(chan struct{}), make(chan struct{})
		webhooks := func() error {
			err := l.do(ctx, slow, unlisted[:5])
			close(rescued)
			for i := 0; err == nil && i < 5000; i++ {
				err = l.do(ctx, slow, []write{{ID: fmt.Sprint("webhook", i), Version: 1}})
				select {
				case <-over:
					return err
				case <-time.After(10 * time.Millisecond):
				}
			}
			return err
		}
		webhooksErr := make(chan error, 1)
		go func() { webhooksErr <- webhooks() }()

		Together(t, len(jobs), func(i int) error { return jobs[i].inProcess(ctx) })
		<-rescued
		Equal(t, len(Collect(t, l.in.FindUnseen(ctx, db, &Swept{}, begun))), 55+100)
		jobs[0].KillAt = 0
		Must(t, jobs[0].inProcess(ctx))
		l.acknowledge(listed)

		deleted, err := l.in.FinishSweep(ctx, db, &Swept{}, begun)
		close(over)
		Must(t, errors.Join(err, <-webhooksErr))
		Equal(t, deleted, 55)
		checkSwept(t, l, db, 55)
	})
}

func TestSweepKilledWhileItFinishes(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		const unlisted = 1200
		ctx, db := t.Context(), d.Open(t, gorm.Config{}, integrations.Plugin{})
		l := newLoad(t, db)
		all, begun := seedSweep(t, l, db, unlisted+100)
		Must(t, l.do(ctx, db, all[unlisted:]))

		job := sweepJob{Database: d, Integration: l.in.ID, Sweep: begun, KillAt: unlisted - 100}
		Must(t, job.inProcess(ctx))
		// Each record is deleted wholly or still marked.
		unseen := Collect(t, l.in.FindUnseen(ctx, db, &Swept{}, begun))
		if len(unseen) <= 100 {
			t.Fatalf("only %d records are left, so the chunk that was interrupted was not rolled back", len(unseen))
		}
		Equal(t, Count(t, db, "plains"), 100+len(unseen))
		Equal(t, Count(t, db, "integration_mappings WHERE tombstoned_at IS NOT NULL"), unlisted-len(unseen))

		// One of them is listed before the job runs again.
		Must(t, l.do(ctx, db, []write{{ID: unseen[0].ExternalID, Version: 1}}))
		job.KillAt = 0
		Must(t, job.inProcess(ctx))
		checkSwept(t, l, db, unlisted-1)
	})
}
