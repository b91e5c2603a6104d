package locker

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func mustLock(t *testing.T, p *InProcess, key string, ttl time.Duration) func() {
	t.Helper()
	unlock, err := p.Lock(t.Context(), key, ttl)
	if err != nil {
		t.Fatal(err)
	}
	return func() { _ = unlock(t.Context()) }
}

func TestExcludesAndForgets(t *testing.T) {
	var p InProcess
	var counts [50]int // the race detector checks that the lock guards them
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range counts {
				unlock := mustLock(t, &p, strconv.Itoa(i), time.Minute)
				counts[i]++
				unlock()
			}
		})
	}
	wg.Wait()
	if counts[49] != 8 || len(p.locks) != 0 {
		t.Fatalf("counted %d of 8, and %d keys are remembered", counts[49], len(p.locks))
	}
}

func TestLockEndsWithItsTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p InProcess
		start := time.Now()
		late := mustLock(t, &p, "a", time.Second)
		second := mustLock(t, &p, "a", time.Hour)
		if waited := time.Since(start); waited != time.Second {
			t.Fatalf("waited %v for a lock with a TTL of a second", waited)
		}
		late() // which must not release the second holder's lock
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := p.Lock(ctx, "a", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v while the lock was held", err)
		}
		if second(); len(p.locks) != 0 {
			t.Fatal("a waiter that gave up is remembered")
		}
	})
}
