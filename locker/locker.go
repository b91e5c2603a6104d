// Package locker defines the lock that queues upserts of one external ID, and has the in-process default.
package locker

import (
	"context"
	"sync"
	"time"
)

// A Locker hands out named locks. It must be safe for concurrent use.
type Locker interface {
	// Lock waits until it holds key or ctx ends, and in that case returns an error that wraps ctx.Err().
	// Any other error means that the Locker is unavailable, and the plugin carries on without it.
	// The lock ends with unlock or after ttl, whichever is first.
	Lock(ctx context.Context, key string, ttl time.Duration) (unlock func(context.Context) error, err error)
}

// InProcess is a [Locker] for the goroutines of one process. Waiters are served in order, and a key takes
// memory only while it is held or waited for. The zero value is ready to use.
type InProcess struct {
	mu    sync.Mutex
	locks map[string]*lock
}

type lock struct {
	held  chan struct{}
	users int // the holder and the waiters
}

// Lock implements [Locker].
func (p *InProcess) Lock(ctx context.Context, key string, ttl time.Duration) (unlock func(context.Context) error, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := p.join(key)
	select {
	case l.held <- struct{}{}:
	case <-ctx.Done():
		p.leave(key, l)
		return nil, ctx.Err()
	}
	release := sync.OnceFunc(func() {
		<-l.held
		p.leave(key, l)
	})
	expiry := time.AfterFunc(ttl, release)
	return func(context.Context) error {
		expiry.Stop()
		release()
		return nil
	}, nil
}

func (p *InProcess) join(key string) *lock {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.locks == nil {
		p.locks = map[string]*lock{}
	}
	if p.locks[key] == nil {
		p.locks[key] = &lock{held: make(chan struct{}, 1)}
	}
	p.locks[key].users++
	return p.locks[key]
}

func (p *InProcess) leave(key string, l *lock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(p.locks, key)
	}
}
