package conn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

const (
	// A transaction that loses to another runs again until both of these are used up.
	minAttempts = 5
	patience    = 10 * time.Second

	maxBackoff = 100 * time.Millisecond
)

// ErrNoWriteLock marks a failure to take a single writer's lock.
var ErrNoWriteLock = errors.New("integrations: could not take the write lock")

// A Patience is how long a Conn's transactions wait for the locks of others.
type Patience int

// The kinds of patience. A transaction that runs out of it fails as [dialect.LockUnavailable].
const (
	// WaitForLocks leaves it to the database's settings.
	WaitForLocks Patience = iota
	// RefuseHeldRows does not wait to lock a row that exists. That costs no statement.
	RefuseHeldRows
	// LimitEveryWait also cuts short the waits of inserts and constraints.
	LimitEveryWait
)

// WritesOverlap reports whether two transactions can write at once. If not, each has the database to itself.
func (c *Conn) WritesOverlap() bool { return !c.Traits.SingleWriter }

// InTransaction reports whether the statements are part of a transaction.
func (c *Conn) InTransaction() bool {
	_, ok := c.base.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// InCallersTransaction reports whether the caller gave a transaction, whose snapshot may be of any age.
func (c *Conn) InCallersTransaction() bool {
	_, ok := c.chain.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// LockClause ends a SELECT so that it reads in the given way.
func (c *Conn) LockClause(lock dialect.Lock) string {
	if lock == dialect.Latest && (c.readsLatest || !c.InTransaction()) {
		return ""
	}
	if lock == dialect.ForUpdate && c.Patience == RefuseHeldRows {
		lock = dialect.ForUpdateNoWait
	}
	if lock == dialect.ForUpdate && c.Patience == LimitEveryWait {
		lock = dialect.ForUpdateBriefly
	}
	return c.Dialect.LockClause(lock)
}

// WriteTx is Tx for work that writes. On a database with a single writer it takes the write lock first: a
// transaction that has read cannot wait for that lock, and fails at once if another has it.
func (c *Conn) WriteTx(isolation dialect.Isolation, fn func() error) error {
	return c.Tx(isolation, func() error {
		if c.writeLock != nil {
			// Sent as a query, for which SQLite's drivers start no goroutine.
			err := c.Raw(c.writeLock, func(db *gorm.DB) error { return c.ScanAll(db, nil) })
			if err != nil {
				return fmt.Errorf("%w: %w", ErrNoWriteLock, err)
			}
		}
		return fn()
	})
}

// Tx runs fn so that all of its writes happen or none do. Outside a transaction it opens one, and runs fn
// again if that loses to another. Inside one it uses a savepoint.
func (c *Conn) Tx(isolation dialect.Isolation, fn func() error) (err error) {
	if c.InTransaction() {
		err = c.Savepoint(fn)
		if c.Classify(err) == dialect.Contention && !errors.Is(err, ErrRetryTransaction) {
			err = fmt.Errorf("%w%s: %w", ErrRetryTransaction, c.Dialect.ContentionAdvice(), err)
		}
	} else {
		err = c.retry(func() error { return c.beginInTurn(isolation, fn) })
	}
	return c.WithContextErr(err)
}

// Snapshot runs fn on a view of the database that does not change between its statements.
func (c *Conn) Snapshot(fn func() error) error { return c.begin(dialect.Snapshot, fn) }

func (c *Conn) retry(attempt func() error) error {
	start, backoff := time.Now(), time.Millisecond
	for n := 1; ; n++ {
		err := attempt()
		if c.Classify(err) != dialect.Contention || n >= minAttempts && time.Since(start) > patience {
			return err
		}
		backoff = min(2*backoff, maxBackoff)
		select {
		case <-time.After(rand.N(backoff)): //nolint:gosec // Jitter needs no secrecy.
		case <-c.Ctx.Done():
			return c.Ctx.Err()
		}
	}
}

// beginInTurn queues the transactions of a single writer. That is fair and prompt, which the database's own
// polling is not.
func (c *Conn) beginInTurn(isolation dialect.Isolation, fn func() error) error {
	if c.Traits.SingleWriter {
		select {
		case c.writer <- struct{}{}:
			defer func() { <-c.writer }()
		case <-time.After(patience): // the holder may be waiting for this very call
		case <-c.Ctx.Done():
			return c.Ctx.Err()
		}
	}
	return c.begin(isolation, fn)
}

func (c *Conn) begin(isolation dialect.Isolation, fn func() error) error {
	outside := c.base
	defer func() { c.base, c.readsLatest = outside, false }()
	db := outside.Session(&gorm.Session{NewDB: true, Context: c.Ctx, SkipDefaultTransaction: true})
	switchToPrimary(db)
	committing := false
	err := db.Transaction(func(tx *gorm.DB) (err error) {
		c.base, c.readsLatest = tx, isolation == dialect.ReadCommitted
		if c.Patience == LimitEveryWait && isolation != dialect.Snapshot {
			err = c.withLimitedWaits(fn)
		} else {
			err = fn()
		}
		committing = err == nil
		return err
	}, &sql.TxOptions{Isolation: c.Dialect.Isolation(isolation)})
	if err != nil && committing && c.Traits.SingleWriter {
		// SQLite keeps a transaction open when it refuses its COMMIT, and the pure-Go driver returns the connection
		// to the pool like that. The pool hands it out next. On any other connection, this fails and does nothing.
		_, _ = unprepared(db.Statement.ConnPool).ExecContext(context.WithoutCancel(c.Ctx), "ROLLBACK")
	}
	return err
}

func (c *Conn) withLimitedWaits(fn func() error) (err error) {
	limit, restore := c.Dialect.LimitLockWaits()
	if limit == "" {
		return fn()
	}
	if _, err := c.Exec(dialect.SQL{limit}); err != nil {
		return err
	}
	if restore != "" {
		defer func() { err = cmp.Or(err, c.CleanUp(restore)) }()
	}
	return fn()
}
