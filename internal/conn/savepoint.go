package conn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

const (
	savepointPrefix = "integrations_savepoint_"
	cleanupTimeout  = time.Minute
)

var savepoints atomic.Uint64

// ErrRolledBack marks an error after which the whole transaction is gone, and not only a savepoint.
var ErrRolledBack = errors.New("integrations: the whole transaction was rolled back")

// Savepoint runs fn so that its failure undoes only its own writes. It sends its own statements:
// GORM's nested transactions do not roll back on a cancelled context and can be switched off, and some of
// its dialectors drop savepoint errors.
func (c *Conn) Savepoint(fn func() error) (err error) {
	name := savepointPrefix + strconv.FormatUint(savepoints.Add(1), 36)
	if _, err := c.Exec(dialect.SQL{"SAVEPOINT ", name}); err != nil {
		return err
	}
	succeeded := false
	defer func() {
		end := []string{"ROLLBACK TO SAVEPOINT " + name, "RELEASE SAVEPOINT " + name}
		if succeeded {
			end = end[1:]
		}
		if endErr := c.CleanUp(end...); endErr != nil {
			// The server may have ended the transaction. Were it left open here, a placeholder could
			// commit, or the caller's next write would commit by itself.
			c.Statement().Rollback()
			err = errors.Join(err, fmt.Errorf("%w: %w", ErrRolledBack, endErr))
		}
	}()
	err = fn()
	succeeded = err == nil
	return err
}

var errUndo = errors.New("undo")

// Rehearse runs fn under a savepoint, and undoes it whatever it returns.
func (c *Conn) Rehearse(fn func() error) error {
	err := c.Savepoint(func() error { return cmp.Or(fn(), errUndo) })
	if err == errUndo { //nolint:errorlint // Joined to another, it means that the rollback failed.
		return nil
	}
	return err
}

// DeferredViolations counts the rows that break deferred constraints, or returns the error for one.
func (c *Conn) DeferredViolations() (count int, err error) {
	query := c.Dialect.DeferredViolations()
	if query == nil {
		return 0, nil
	}
	err = c.Rehearse(func() error {
		return c.Raw(query, func(db *gorm.DB) error {
			return c.Fetch(db, true, func(*sql.Rows) error {
				count++
				return nil
			})
		})
	})
	return count, err
}

// CleanUp runs statements even if the context has ended.
func (c *Conn) CleanUp(statements ...string) error {
	detached := *c
	var cancel context.CancelFunc
	detached.Ctx, cancel = context.WithTimeout(context.WithoutCancel(c.Ctx), cleanupTimeout)
	defer cancel()
	for _, statement := range statements {
		if _, err := detached.Exec(dialect.SQL{statement}); err != nil {
			return err
		}
	}
	return nil
}
