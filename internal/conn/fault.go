package conn

import (
	"database/sql/driver"
	"errors"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A recordError marks an error that the data of one record caused, such as a hook's.
type recordError struct{ error }

func (f recordError) Unwrap() error { return f.error }

// Blame marks err, which may be nil, as the fault of a record.
func Blame(err error) error {
	if err == nil {
		return nil
	}
	return recordError{err}
}

// Unmarked returns err as it was before [Blame].
func Unmarked(err error) error {
	if fault, ok := err.(recordError); ok { //nolint:errorlint // What wraps the mark must stay.
		return Unmarked(fault.error)
	}
	return err
}

// IsRecordFault reports whether a record can have caused err: by a value, a constraint or a hook. What the
// database says outranks a mark, since a hook passes on the failures of its own statements.
func (c *Conn) IsRecordFault(err error) bool {
	if err == nil || c.ContextErr() != nil || errors.Is(err, ErrRolledBack) || errors.Is(err, driver.ErrBadConn) {
		return false
	}
	if failure := c.Classify(err); failure != dialect.NotFromDatabase {
		return failure.IsRowsFault()
	}
	_, marked := errors.AsType[recordError](err)
	return marked
}
