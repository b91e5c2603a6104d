package redislock

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-redsync/redsync/v4/redis"
)

const (
	// answerTimeout is how long a server has to answer. A client with default settings waits for seconds,
	// whatever its context says.
	answerTimeout = 500 * time.Millisecond
	// restTime is how long a server that failed is left alone.
	restTime = 5 * time.Second
)

// A node is one Redis as redsync sees it, made to fail quickly while it is down.
type node struct {
	pool    redis.Pool
	failure atomic.Pointer[failure]
}

type failure struct {
	err   error
	until time.Time
}

// Get implements [redis.Pool]. It ignores the caller's context: a command cut short may still take the
// lock, and nobody would release it.
func (n *node) Get(context.Context) (redis.Conn, error) {
	if n.pool == nil {
		return nil, errors.New("the client is nil")
	}
	// After the rest, one caller tries the server while the others go on failing.
	if f := n.failure.Load(); f != nil {
		if time.Now().Before(f.until) || !n.failure.CompareAndSwap(f, &failure{f.err, time.Now().Add(restTime)}) {
			return nil, f.err
		}
	}
	return conn{node: n}, nil
}

// conn has the commands that taking and releasing a lock need.
type conn struct {
	redis.Conn
	node *node
}

func (c conn) SetNX(name, value string, expiry time.Duration) (bool, error) {
	return call(c.node, func(c redis.Conn) (bool, error) { return c.SetNX(name, value, expiry) })
}

func (c conn) Eval(script *redis.Script, keysAndArgs ...any) (any, error) {
	return call(c.node, func(c redis.Conn) (any, error) { return c.Eval(script, keysAndArgs...) })
}

func (conn) Close() error { return nil }

// call runs a command, gives up on it after answerTimeout, and notes whether the node is up.
func call[T any](n *node, command func(redis.Conn) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	answers := make(chan answer, 1)
	go func() {
		var a answer
		var c redis.Conn
		if c, a.err = n.pool.Get(ctx); a.err == nil {
			a.value, a.err = command(c)
			_ = c.Close()
		}
		answers <- a
	}()
	var a answer
	select {
	case a = <-answers:
	case <-ctx.Done():
		a.err = ctx.Err()
	}
	if a.err == nil {
		n.failure.Store(nil)
		return a.value, nil
	}
	// The cause is not wrapped, lest this deadline be taken for the caller's.
	f := &failure{fmt.Errorf("the server is down or slow: %s", a.err.Error()), time.Now().Add(restTime)}
	n.failure.Store(f)
	return a.value, f.err
}
