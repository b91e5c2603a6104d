package integrations

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/locker"
)

// locks is a database's Locker with its settings. It registers as a plugin so that calls can find it.
type locks struct {
	locker    locker.Locker
	ttl, wait time.Duration
	// When each kind of warning was last logged, in Unix nanoseconds.
	lockWarned, unlockWarned atomic.Int64
}

const (
	locksName       = "integrations:locks"
	defaultLockTime = 10 * time.Second
	unlockTimeout   = 2 * time.Second
	warningGap      = 30 * time.Second
)

func newLocks(p Plugin) *locks {
	l := &locks{locker: p.Locker, ttl: cmp.Or(p.LockTTL, defaultLockTime), wait: cmp.Or(p.LockWait, defaultLockTime)}
	if l.locker == nil {
		l.locker = &locker.InProcess{}
	}
	return l
}

func (*locks) Name() string { return locksName }

func (*locks) Initialize(*gorm.DB) error { return nil }

// A queue decides when the write of an external ID may start.
type queue func(w *writer, externalID string, write func() error) error

func withoutLock(_ *writer, _ string, write func() error) error { return write() }

// withLock runs fn under the lock on one external ID. The row locks inside fn keep the data right, so a
// Locker that fails is only reported.
func withLock(w *writer, externalID string, fn func() error) error {
	c, config := w.conn, w.conn.Config()
	l, ok := config.Plugins[locksName].(*locks)
	if !ok || c.InTransaction() { // the lock would end before the caller's commit
		return fn()
	}
	waiting, cancel := context.WithTimeout(c.Ctx, l.wait)
	defer cancel()
	unlock, err := l.locker.Lock(waiting, lockKey(w.owner(), externalID), l.ttl)
	switch {
	case err == nil:
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Ctx), unlockTimeout)
			defer cancel()
			if err := unlock(ctx); err != nil && due(&l.unlockWarned) {
				config.Logger.Warn(ctx, "integrations: could not unlock; the lock ends with its TTL: %v", err)
			}
		}()
	case c.Ctx.Err() != nil:
		return c.Ctx.Err()
	case waiting.Err() != nil && errors.Is(err, waiting.Err()):
		return fmt.Errorf("%w on external ID %.60q after %v", ErrLockTimeout, externalID, l.wait)
	case due(&l.lockWarned):
		config.Logger.Warn(c.Ctx, "integrations: the locker failed; carrying on with row locks alone: %v", err)
	}
	return fn()
}

// lockKey is a digest, so that an ID's length, characters and meaning all stay out of Redis.
func lockKey(owner idOwner, externalID string) string {
	digest := sha256.Sum256([]byte(owner.mappingType + "\x00" + externalID))
	return "integrations:" + strconv.FormatUint(owner.integrationID, 10) + ":" + hex.EncodeToString(digest[:16])
}

// due reports whether a warning may be logged now, and if so notes that it was.
func due(last *atomic.Int64) bool {
	then, now := last.Load(), time.Now().UnixNano()
	return now-then > int64(warningGap) && last.CompareAndSwap(then, now)
}
