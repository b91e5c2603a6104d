package integrations

import (
	"errors"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A divisible is a write of several records that can also be applied a part at a time.
type divisible interface {
	transact(isolation dialect.Isolation, fn func() error) error
	// lockAll locks everything that the records need, since parts would take their locks out of order.
	lockAll(records []*record) error
	applyPart(records []*record) error
	// release undoes lockAll for the records that were rejected.
	release(rejected []*record) error
}

// A blameSearch finds the records that made a write fail.
type blameSearch struct {
	write           divisible
	conn            *conn.Conn
	continueOnError bool
}

// after deals with the error, if any, from writing records together. If a record may be to blame, it writes
// them again in parts. It may find no bad record: those that must be written in order, as when a hook reads
// or writes another of them, succeed in parts.
func (s blameSearch) after(err error, records []*record) error {
	switch {
	case !isBlamed(err):
		return err
	case len(records) == 1:
		return s.reject(records[0], err)
	}
	return unblamed(s.write.transact(dialect.ReadCommitted, func() error {
		for _, r := range records {
			r.err = nil
		}
		if err := s.write.lockAll(records); err != nil {
			return err
		}
		if err := s.halve(records); err != nil {
			return err
		}
		return s.write.release(slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.err == nil }))
	}))
}

// halve applies each half of some records that failed together, under a savepoint.
func (s blameSearch) halve(records []*record) error {
	for part := range slices.Chunk(records, (len(records)+1)/2) {
		err := s.conn.Savepoint(func() error { return s.write.applyPart(part) })
		switch {
		case !isBlamed(err):
		case len(part) == 1:
			err = s.reject(part[0], err)
		default:
			err = s.halve(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s blameSearch) reject(r *record, err error) error {
	r.err = unblamed(err)
	if s.continueOnError {
		return nil
	}
	return r.blame(r.err)
}

// A blamedError marks an error that some record, and not the database or the call, may have caused.
type blamedError struct{ error }

func (f blamedError) Unwrap() error { return f.error }

// blamed marks err if it may be a record's.
func blamed(c *conn.Conn, err error) error {
	if err == nil || c.ContextErr() != nil || errors.Is(err, conn.ErrRolledBack) {
		return err
	}
	if failure := c.Classify(err); failure == dialect.Contention || failure == dialect.Blameless {
		return err
	}
	return blamedError{err}
}

// isBlamed does not look inside err: whatever wraps a blamedError, such as a failed rollback, outranks it.
func isBlamed(err error) bool {
	_, ok := err.(blamedError) //nolint:errorlint // See above.
	return ok
}

func unblamed(err error) error {
	if isBlamed(err) {
		return errors.Unwrap(err)
	}
	return err
}
