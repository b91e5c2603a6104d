// Package redislock is a [locker.Locker] that processes share through Redis.
package redislock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/gorm-integrations/integrations/locker"
)

// A Locker holds its locks in Redis. It is safe for concurrent use.
//
// A server that fails, or takes over half a second to answer, is left alone for a while. If that leaves no
// quorum, Lock returns an error at once, and the plugin carries on without the lock.
type Locker struct {
	redsync *redsync.Redsync
	nodes   int
}

var _ locker.Locker = (*Locker)(nil)

// New returns a Locker on one Redis, be it a single server, a cluster or a Sentinel group. Several clients,
// each for an independent Redis, form a Redlock quorum. The caller keeps and closes the clients.
func New(client redis.UniversalClient, more ...redis.UniversalClient) *Locker {
	var pools []redsyncredis.Pool
	for _, c := range append([]redis.UniversalClient{client}, more...) {
		n := &node{}
		if c != nil {
			n.pool = goredis.NewPool(c)
		}
		pools = append(pools, n)
	}
	return &Locker{redsync: redsync.New(pools...), nodes: len(pools)}
}

// The wait between tries. With eight contenders, redsync's default makes the median wait over ten times longer.
const minRetry, retryJitter = time.Millisecond, 16 * time.Millisecond

// Lock implements [locker.Locker].
func (l *Locker) Lock(ctx context.Context, key string, ttl time.Duration) (unlock func(context.Context) error, err error) {
	mutex := l.redsync.NewMutex(key, redsync.WithExpiry(max(ttl, time.Millisecond)))
	for ctx.Err() == nil {
		err := mutex.TryLockContext(ctx)
		if err == nil {
			return func(ctx context.Context) error { return release(ctx, mutex) }, nil
		}
		if quorum := l.nodes/2 + 1; l.nodes-unreachable(err) < quorum || errors.Is(err, redsync.ErrFailed) {
			return nil, fmt.Errorf("redislock: no quorum in time: %w", err)
		}
		select {
		case <-time.After(minRetry + rand.N(retryJitter)): //nolint:gosec // Jitter needs no secrecy.
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func release(ctx context.Context, mutex *redsync.Mutex) error {
	if released, err := mutex.UnlockContext(ctx); !released {
		return fmt.Errorf("redislock: the lock had expired, or Redis did not answer: %w", err)
	}
	return nil
}

// unreachable counts the nodes that failed, as opposed to answering that the lock is taken.
func unreachable(err error) (n int) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first.
	case *redsync.RedisError:
		return 1
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			n += unreachable(inner)
		}
	}
	return n
}
