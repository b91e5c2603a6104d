//go:build unix

package faulttest

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/locker"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

// A client is one with default settings that counts the locks that it is asked for, and gets.
type client struct {
	*redis.Client
	asked, got atomic.Int64
}

func newClient(t *testing.T, address string) *client {
	t.Helper()
	c := &client{Client: redis.NewClient(&redis.Options{Addr: address})}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (c *client) SetNX(ctx context.Context, key string, value any, ttl time.Duration) *redis.BoolCmd {
	c.asked.Add(1)
	result := c.Client.SetNX(ctx, key, value, ttl)
	if result.Val() {
		c.got.Add(1)
	}
	return result
}

func TestRedisFailsAndReturns(t *testing.T) {
	for name, fault := range map[string]struct{ begin, end func(*server) }{
		"killed": {(*server).kill, func(s *server) { s.start() }},
		"frozen": {func(s *server) { s.signal(syscall.SIGSTOP) }, func(s *server) { s.signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, d Database) {
				s, log := newServer(t, "redis").start(), &Log{}
				c := newClient(t, s.address)
				db := d.Open(t, gorm.Config{Logger: log}, integrations.Plugin{Locker: redislock.New(c), LockTTL: 2 * time.Second})
				l := newLoad(t, db)
				l.run(t.Context(), t, 10, db, db, db, db)

				// The fault comes while a lock is held.
				Must(t, l.do(withHook(t.Context(), func() { fault.begin(s) }), db, []write{{true, "held", 1}}))
				asked, start := c.asked.Load(), time.Now()
				l.run(t.Context(), t, 40, db, db, db, db)
				// Each try stalls one call, so there may be one in each rest, and no more.
				rests := int64(time.Since(start)/(5*time.Second)) + 1
				if tries, warnings := c.asked.Load()-asked, int64(len(log.Warnings())); tries > rests || warnings == 0 || warnings > 1+rests {
					t.Fatalf("%d tries and %d warnings in %v without Redis", tries, warnings, time.Since(start))
				}

				fault.end(s)
				got := c.got.Load()
				eventually(t, "locks to be taken again", func() bool {
					Must(t, l.do(t.Context(), db, l.next()))
					return c.got.Load() > got+5
				})
				l.check(t, db)
			})
		})
	}
}

func TestLockEndsMidTransaction(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		log, c := &Log{}, newClient(t, Redis(t))
		dbs := handles(t, d, 4, gorm.Config{Logger: log}, integrations.Plugin{Locker: redislock.New(c), LockTTL: 10 * time.Millisecond})
		l := newLoad(t, dbs[0])
		slow := withHook(t.Context(), func() { time.Sleep(20 * time.Millisecond) })
		Together(t, len(dbs), func(i int) error { return l.do(slow, dbs[i], []write{{true, string(d.Kind), int64(i + 1)}}) })
		l.run(slow, t, 10, dbs...)
		l.check(t, dbs[0])
		Equal(t, strings.Contains(strings.Join(log.Warnings(), ""), "could not unlock"), true)
	})
}

// checkLocks checks that a Locker keeps a second caller out, and then that the plugin works on it.
func checkLocks(t *testing.T, locks locker.Locker) {
	t.Helper()
	for _, key := range []string{"a", "b", "c", "{a}"} { // in several cluster slots
		unlock, err := locks.Lock(t.Context(), key, time.Minute)
		Must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err = locks.Lock(ctx, key, time.Minute)
		cancel()
		Fails(t, err, context.DeadlineExceeded)
		Must(t, unlock(t.Context()))
	}
	Each(t, func(t *testing.T, d Database) {
		dbs := handles(t, d, 3, gorm.Config{}, integrations.Plugin{Locker: locks})
		l := newLoad(t, dbs[0])
		l.run(t.Context(), t, 20, dbs...)
		l.check(t, dbs[0])
	})
}

func TestQuorumWithANodeDown(t *testing.T) {
	t.Parallel()
	var clients []redis.UniversalClient
	var last *server
	for range 3 {
		last = newServer(t, "redis").start()
		clients = append(clients, newClient(t, last.address))
	}
	last.kill()
	checkLocks(t, redislock.New(clients[0], clients[1:]...))
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	var nodes []*client
	var meet []any
	for i := range 3 {
		_, busPort, _ := net.SplitHostPort(FreeAddress(t))
		s := newServer(t, "redis").start("--cluster-enabled", "yes", "--cluster-port", busPort)
		node := newClient(t, s.address)
		nodes = append(nodes, node)
		Must(t, node.ClusterAddSlotsRange(t.Context(), i*16384/3, (i+1)*16384/3-1).Err())
		if host, port, _ := net.SplitHostPort(s.address); i == 0 {
			meet = []any{"CLUSTER", "MEET", host, port, busPort}
		} else {
			Must(t, node.Do(t.Context(), meet...).Err())
		}
	}
	for _, node := range nodes {
		eventually(t, "the cluster to form", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{nodes[0].Options().Addr}})
	t.Cleanup(func() { _ = cluster.Close() })
	checkLocks(t, redislock.New(cluster))
}

func TestCancelledCallsLeaveNoLockInRedis(t *testing.T) {
	t.Parallel()
	c := newClient(t, newServer(t, "redis").start().address)
	db := New(t, SQLite).Open(t, gorm.Config{}, integrations.Plugin{Locker: redislock.New(c), LockTTL: time.Hour})
	l := newLoad(t, db)
	for i := range 400 * *soak {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%200)*20*time.Microsecond)
		if err := l.do(ctx, db, l.next()[:1]); !errors.Is(err, context.DeadlineExceeded) {
			Must(t, err)
		}
		cancel()
	}
	l.run(t.Context(), t, 5, db)
	Equal(t, c.Keys(t.Context(), "*").Val(), []string{})
	l.check(t, db)
}
