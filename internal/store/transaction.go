package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

const (
	// A transaction that loses to another runs again until both of these are used up.
	minAttempts = 5
	patience    = 10 * time.Second

	maxBackoff     = 100 * time.Millisecond
	cleanupTimeout = time.Minute
)

// InTransaction reports whether the session's statements are part of a transaction.
func (s *Session) InTransaction() bool {
	_, ok := s.base.Statement.ConnPool.(gorm.TxCommitter)
	return ok
}

// Transact runs fn so that all of its writes happen or none do. Outside a transaction it opens one, and
// runs fn again if that loses to another. Inside one it uses a savepoint.
func (s *Session) Transact(fn func(tx *Session) error) error {
	return s.Atomically(func(tx *Session) error {
		if err := tx.LockForWriting(); err != nil {
			return err
		}
		return fn(tx)
	})
}

// ExpectingRows returns the session for a transaction that will lock only rows that exist. That needs no
// isolation level of its own, which saves a round trip.
func (s *Session) ExpectingRows() *Session {
	expecting := *s
	expecting.noGaps = true
	return &expecting
}

// LockForWriting takes the write lock of a database with a single writer. A transaction that reads first
// cannot wait for that lock, and fails at once if another has it.
func (s *Session) LockForWriting() error {
	if !s.Traits.SingleWriter {
		return nil
	}
	// Sent as a query, for which SQLite's drivers start no goroutine.
	err := s.raw(dialect.SQL{"DELETE FROM ", s.mappings, " WHERE false"}, func(db *gorm.DB) error { return s.scanAll(db, nil) })
	if err != nil && s.Classify(err) == dialect.OtherFailure {
		if missing := s.CheckFormat(); errors.Is(missing, ErrNotMigrated) {
			return missing
		}
	}
	return err
}

// Atomically is Transact for work that cannot count on the mapping table to exist.
func (s *Session) Atomically(fn func(tx *Session) error) (err error) {
	if s.InTransaction() {
		err = s.Savepoint(fn)
		if s.Classify(err) == dialect.Contention && !errors.Is(err, ErrRetryTransaction) {
			err = fmt.Errorf("%w%s: %w", ErrRetryTransaction, s.contentionAdvice(), err)
		}
	} else {
		err = s.retry(func() error { return s.own(fn) })
	}
	// Drivers report a cancelled context as a closed connection, or a finished transaction.
	if cause := s.Ended(); err != nil && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// Ended is the context's error. A dial can time out on the deadline just before the context notices it.
func (s *Session) Ended() error {
	if deadline, ok := s.Ctx.Deadline(); ok && s.Ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return s.Ctx.Err()
}

// Classify says what an error, which may be nil, means for the transaction that met it.
func (s *Session) Classify(err error) dialect.Failure {
	if err == nil {
		return dialect.OtherFailure
	}
	return s.Dialect.Classify(err)
}

func (s *Session) contentionAdvice() string {
	if s.Traits.SingleWriter {
		return " (open the database with _txlock=immediate, so that transactions wait for each other)"
	}
	return ""
}

func (s *Session) retry(attempt func() error) error {
	start, backoff := time.Now(), time.Millisecond
	for n := 1; ; n++ {
		err := attempt()
		if s.Classify(err) != dialect.Contention || n >= minAttempts && time.Since(start) > patience {
			return err
		}
		backoff = min(2*backoff, maxBackoff)
		select {
		case <-time.After(rand.N(backoff)): //nolint:gosec // Jitter needs no secrecy.
		case <-s.Ctx.Done():
			return s.Ctx.Err()
		}
	}
}

func (s *Session) own(fn func(tx *Session) error) error {
	if s.Traits.SingleWriter {
		// Queueing here is fair and prompt, which the database's own polling is not.
		select {
		case s.writer <- struct{}{}:
			defer func() { <-s.writer }()
		case <-time.After(patience): // the holder may be waiting for this very call
		case <-s.Ctx.Done():
			return s.Ctx.Err()
		}
	}
	if s.noGaps {
		return s.begin(nil, fn)
	}
	return s.begin(&sql.TxOptions{Isolation: s.Traits.GaplessIsolation}, fn)
}

// snapshot runs fn on a view of the database that does not change between its statements.
func (s *Session) snapshot(fn func(tx *Session) error) error {
	options := &sql.TxOptions{Isolation: sql.LevelRepeatableRead}
	if s.Traits.SingleWriter {
		options = nil // it has no other kind
	}
	return s.begin(options, fn)
}

func (s *Session) begin(options *sql.TxOptions, fn func(tx *Session) error) error {
	base := s.base.Session(&gorm.Session{NewDB: true, Context: s.Ctx, SkipDefaultTransaction: true})
	// Begin runs no callbacks, and the handle of an AfterFind hook points at the replica that was read.
	if toPrimary := base.Callback().Create().Get("gorm:db_resolver"); toPrimary != nil {
		toPrimary(base)
	}
	return base.Transaction(func(db *gorm.DB) error {
		tx := *s
		tx.base = db
		return fn(&tx)
	}, options)
}

const savepointPrefix = "integrations_savepoint_"

var savepoints atomic.Uint64

// Savepoint runs fn so that its failure undoes only its own writes. It sends its own statements:
// GORM's nested transactions do not roll back on a cancelled context and can be switched off, and some of
// its dialectors drop savepoint errors.
func (s *Session) Savepoint(fn func(tx *Session) error) (err error) {
	name := savepointPrefix + strconv.FormatUint(savepoints.Add(1), 36)
	if _, err := s.Exec(dialect.SQL{"SAVEPOINT ", name}); err != nil {
		return err
	}
	succeeded := false
	defer func() {
		end := []string{"ROLLBACK TO SAVEPOINT " + name, "RELEASE SAVEPOINT " + name}
		if succeeded {
			end = end[1:]
		}
		if endErr := s.CleanUp(end...); endErr != nil {
			// The server may have ended the transaction. Were it left open here, a placeholder could
			// commit, or the caller's next write would commit by itself.
			s.DB().Rollback()
			err = errors.Join(err, fmt.Errorf("%w: %w", ErrRolledBack, endErr))
		}
	}()
	err = fn(s)
	succeeded = err == nil
	return err
}

// ErrRolledBack marks an error after which the whole transaction is gone, and not only a savepoint.
var ErrRolledBack = errors.New("integrations: the whole transaction was rolled back")

// CleanUp runs statements even if the session's context has ended.
func (s *Session) CleanUp(statements ...string) error {
	detached := *s
	var cancel context.CancelFunc
	detached.Ctx, cancel = context.WithTimeout(context.WithoutCancel(s.Ctx), cleanupTimeout)
	defer cancel()
	for _, statement := range statements {
		if _, err := detached.Exec(dialect.SQL{statement}); err != nil {
			return err
		}
	}
	return nil
}
