package redislock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

func newLocker(t *testing.T, address string) *redislock.Locker {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = client.Close() })
	return redislock.New(client)
}

func TestExcludesAcrossClients(t *testing.T) {
	key, address := rand.Text(), Redis(t)
	var holders atomic.Int64
	Together(t, 8, func(int) error {
		l := newLocker(t, address)
		for range 10 {
			unlock, err := l.Lock(t.Context(), key, time.Minute)
			if err != nil {
				return err
			}
			if holders.Add(1) != 1 {
				return errors.New("two hold the lock")
			}
			time.Sleep(time.Millisecond)
			holders.Add(-1)
			if err := unlock(t.Context()); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestLockEndsWithItsTTL(t *testing.T) {
	key, l := rand.Text(), newLocker(t, Redis(t))
	late, err := l.Lock(t.Context(), key, 300*time.Millisecond)
	Must(t, err)
	second, err := l.Lock(t.Context(), key, time.Minute)
	Must(t, err)
	Fails(t, late(t.Context()), nil, "expired")
	Must(t, second(t.Context()))
}

func TestUnreachableRedisIsNotATimeout(t *testing.T) {
	for _, l := range []*redislock.Locker{newLocker(t, FreeAddress(t)), redislock.New(nil)} {
		_, err := l.Lock(t.Context(), "key", time.Minute)
		Fails(t, err, nil, "no quorum")
		Equal(t, errors.Is(err, context.DeadlineExceeded), false)
	}
}
