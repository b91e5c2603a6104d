package integrations

import (
	"errors"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A divisible is a write of several records that can also be applied a part at a time.
type divisible interface {
	binder
	// lockAll locks everything that the records need, since parts would take their locks out of order.
	lockAll(records []*record) error
	// units splits records into the smallest parts that can be applied by themselves, in order.
	units(records []*record) [][]*record
	applyPart(records []*record) error
	// tryEachAlone applies each record of a larger unit without what it needs of the others, and undoes that.
	tryEachAlone(unit []*record, failed func(*record, error) error) error
	// release undoes lockAll for the records that were rejected.
	release(records []*record) error
}

// A blameSearch finds the records that made a write fail.
type blameSearch struct {
	write           divisible
	continueOnError bool

	// commitErr is set once a commit has failed on a deferred constraint. Each part is then checked for those.
	commitErr  error
	violations int // before the part
}

// findBlame deals with the error, if any, from writing records together. If a record may be to blame, it
// writes them again in parts. It may find no bad record: those that must be written in order, as when a hook
// reads or writes another of them, succeed in parts.
func findBlame(write divisible, records []*record, continueOnError bool, err error) error {
	s, c := &blameSearch{write: write, continueOnError: continueOnError}, write.connection()
	if !c.IsRecordFault(err) {
		return err
	}
	if len(records) == 1 && !continueOnError {
		return s.reject(records[0], err)
	}
	applied, err := s.run(records)
	if applied && c.IsRecordFault(err) {
		s.commitErr = err
		_, err = s.run(records)
	}
	return err
}

// run writes the records in parts, in one transaction. It reports whether only the commit was left.
func (s *blameSearch) run(records []*record) (applied bool, err error) {
	err = transact(s.write, dialect.ReadCommitted, func() (err error) {
		applied = false
		for _, r := range records {
			r.err = nil
		}
		if s.commitErr != nil {
			if s.violations, err = s.write.connection().DeferredViolations(); err != nil {
				return err
			}
		}
		if err := s.write.lockAll(records); err != nil {
			return err
		}
		if err := s.applyInParts(s.write.units(records)); err != nil {
			return err
		}
		err = s.write.release(records)
		applied = err == nil
		return err
	})
	return applied, err
}

// applyInParts applies units that have failed together. It halves a
// part that fails until the bad record stands alone, and then takes parts that suit how often records are bad.
func (s *blameSearch) applyInParts(units [][]*record) error {
	suspects := len(units) // how many of the next units have failed together
	stride, good := 1, 0   // the size of a part with no suspect, and the units applied since the last bad one
	for len(units) > 0 {
		size := min(stride, len(units))
		if suspects > 0 {
			size = (suspects + 1) / 2
		}
		err := s.try(slices.Concat(units[:size]...))
		switch {
		case err == nil:
			suspects, stride, good = max(0, suspects-size), 2*size, good+size
		case !s.write.connection().IsRecordFault(err):
			return err
		case size > 1:
			suspects = size
			continue
		default:
			if err := s.rejectUnit(units[0], err); err != nil {
				return err
			}
			suspects, stride, good = 0, max(1, good/2), 0
		}
		units = units[size:]
	}
	return nil
}

// try applies a part under a savepoint.
func (s *blameSearch) try(part []*record) error {
	c := s.write.connection()
	return c.Savepoint(func() error {
		if err := s.write.applyPart(part); err != nil || s.commitErr == nil {
			return err
		}
		violations, err := c.DeferredViolations()
		if err != nil {
			return err
		}
		if violations > s.violations {
			return s.commitErr
		}
		s.violations = violations
		return nil
	})
}

// rejectUnit deals with a unit that has failed. The records of a larger one need each other, so it looks for
// those that fail even without what they need. If there are none, it applies the records one at a time.
func (s *blameSearch) rejectUnit(unit []*record, unitErr error) error {
	if len(unit) == 1 {
		return s.reject(unit[0], unitErr)
	}
	rejectIfAtFault := func(r *record, err error) error {
		if !s.write.connection().IsRecordFault(err) {
			return err
		}
		return s.reject(r, err)
	}
	if err := s.write.tryEachAlone(unit, rejectIfAtFault); err != nil {
		return err
	}
	if rest := slices.DeleteFunc(slices.Clone(unit), func(r *record) bool { return r.err != nil }); len(rest) < len(unit) {
		return s.applyInParts(s.write.units(rest))
	}
	for _, r := range unit {
		err := s.try([]*record{r})
		if errors.Is(err, ErrMissingReference) { // for want of the others
			err = unitErr
		}
		if err := rejectIfAtFault(r, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *blameSearch) reject(r *record, err error) error {
	r.err = conn.Unmarked(err)
	if s.continueOnError {
		return nil
	}
	return r.blame(r.err)
}

// The flat writes share these parts of [divisible].

func (w *writer) lockAll(records []*record) error {
	return w.scope.LockWithRows(startAttempt(records), mapping.LockAny)
}

func (*writer) units(records []*record) [][]*record { return slices.Collect(slices.Chunk(records, 1)) }

func (*writer) tryEachAlone([]*record, func(*record, error) error) error { return nil }

// release removes the placeholders of the rejected records, as any edit does.
func (w *writer) release(records []*record) error {
	rejected := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.err == nil })
	return w.scope.Edit(startAttempt(rejected), mapping.LockExisting, func() error { return nil })
}
