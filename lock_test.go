package integrations_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/locker"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

// A spyLocker notes its calls, and fails as it is told to.
type spyLocker struct {
	mu                 sync.Mutex
	keys               []string
	ttl                time.Duration
	held               int
	lockErr, unlockErr error
}

func (s *spyLocker) Lock(_ context.Context, key string, ttl time.Duration) (func(context.Context) error, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lockErr != nil {
		return nil, s.lockErr
	}
	s.keys, s.ttl = append(s.keys, key), ttl
	s.held++
	return func(ctx context.Context) error {
		s.held--
		return errors.Join(ctx.Err(), s.unlockErr)
	}, nil
}

func TestOnlyASingleUpsertThatWritesTakesTheLock(t *testing.T) {
	each(t, func(a *app) {
		spy := &spyLocker{}
		a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{Locker: spy, LockTTL: time.Minute}))
		a.put("1", "a", created)
		a.put("1", "b", updated)
		a.upsert("1", &Contact{}, email, created)
		a.put("1", "b", unchanged)
		a.batch(tickets("2", "a"), title, created)
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			a.on(tx).put("3", "a", created)
			return nil
		}))
		Equal(a, []any{len(spy.keys), spy.keys[0] == spy.keys[1], spy.keys[0] == spy.keys[2], spy.ttl, spy.held}, []any{3, true, false, time.Minute, 0})
	})
}

func TestFailingLockerIsLoggedOnce(t *testing.T) {
	each(t, func(a *app) {
		for id, spy := range map[string]*spyLocker{"lock": {lockErr: errHook}, "unlock": {unlockErr: errHook}} {
			log := &Log{}
			b := a.on(a.Open(a.T, gorm.Config{Logger: log}, integrations.Plugin{Locker: spy}))
			b.put(id, "a", created)
			b.put(id, "b", updated)
			Equal(a, len(log.Warnings()), 1)
		}
	})
}

func TestWaitingPastLockWaitTimesOut(t *testing.T) {
	lockers := map[string]func(t *testing.T) locker.Locker{
		"in process": func(*testing.T) locker.Locker { return nil },
		"redis": func(t *testing.T) locker.Locker {
			client := redis.NewClient(&redis.Options{Addr: Redis(t)})
			t.Cleanup(func() { _ = client.Close() })
			return redislock.New(client)
		},
	}
	for name, newLocker := range lockers {
		t.Run(name, func(t *testing.T) {
			each(t, func(a *app) {
				a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{Locker: newLocker(a.T), LockWait: 50 * time.Millisecond}))
				id := a.DSN // the tests share one Redis
				h := a.hooked(func(name string, _ *gorm.DB, _ *Ticket) error {
					if name == "AfterCreate" {
						Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, id, &Ticket{}, title)), integrations.ErrLockTimeout)
						hurried, cancel := context.WithTimeout(a.ctx, 10*time.Millisecond)
						defer cancel()
						_, err := a.in.UpsertByExternalID(hurried, a.db, id, &Ticket{}, title)
						Equal(a, []bool{errors.Is(err, context.DeadlineExceeded), errors.Is(err, integrations.ErrLockTimeout)}, []bool{true, false})
					}
					return nil
				})
				h.put(id, "a", created)
				a.put(id, "b", updated)
			})
		})
	}
}
