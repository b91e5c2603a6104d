//go:build unix

package faulttest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// Callers share batches while a connection is cut at each message in turn, before and after the server gets
// it. Only a call that failed is repeated, so one that succeeded without its commit shows as a lost write.
func TestBatchersConnectionCutAtEveryMessage(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		if d.Kind == SQLite {
			t.Skip("SQLite has no connection to cut")
		}
		direct := d.Open(t, gorm.Config{}, integrations.Plugin{})
		l, p := newLoad(t, direct), newProxy(t, d.Address(t))
		db := d.Through(t, p.address).Open(t, gorm.Config{}, integrations.Plugin{})
		for _, hooked := range []bool{false, true} {
			batcher, err := l.in.NewBatcher(t.Context(), db, write{Hooked: hooked}.row(), fields)
			Must(t, err)
			send := func(w write) error {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				_, err := batcher.Upsert(ctx, integrations.Record{ExternalID: w.ID, Row: w.row(), Version: w.Version})
				if err == nil {
					l.acknowledge([]write{w})
				} else if ctx.Err() != nil {
					t.Errorf("the call for %+v was never answered", w)
				}
				return err
			}
			failures := 0
			for step, cut := 0, true; cut && step < 120; step++ {
				// Half of the IDs are new, and half are those of the step before.
				writes, errs := make([]write, 6), make([]error, 6)
				for i := range writes {
					writes[i] = write{hooked, fmt.Sprint(step*3 + i), int64(step + 1)}
				}
				p.deliver.Store(step%2 == 1)
				p.countdown.Store(int64(step/2 + 1))
				Together(t, len(writes), func(i int) error {
					errs[i] = send(writes[i])
					return nil
				})
				cut = p.countdown.Swap(0) <= 0
				for i, err := range errs {
					if err != nil {
						failures++
						Must(t, send(writes[i]))
					}
				}
				l.check(t, direct)
			}
			if failures == 0 {
				t.Fatal("no cut made a call fail")
			}
		}
		checkIdle(t, db)
	})
}
