package integrations

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
)

// A batch is an upsert of many records, which finds the ones to blame when it fails.
type batch struct {
	*upsert
	all   []record
	valid []*record
}

func (in *Integration) newBatch(ctx context.Context, db *gorm.DB, records []Record, fields []string, o options) (*batch, error) {
	b := &batch{all: make([]record, len(records)), valid: make([]*record, 0, len(records))}
	first := slices.IndexFunc(records, func(r Record) bool {
		_, err := model.Deref(r.Row)
		return err == nil
	})
	var err error
	var outer *inFlight
	if first < 0 { // no record tells the model
		_, err = in.open(ctx, db, store.OpenToWrite)
	} else if b.upsert, err = in.newUpsert(ctx, db, records[first].Row, fields, o); err == nil {
		outer = enclosing(b.session)
	}
	if err != nil {
		return nil, err
	}
	for i := range records {
		r := &b.all[i]
		r.Record, r.index = records[i], i
		if r.given, r.err = model.Deref(r.Row); r.err == nil {
			if want := reflect.TypeOf(records[first].Row); reflect.TypeOf(r.Row) != want {
				return nil, r.blame(fmt.Errorf("%w: a batch of %s cannot hold a %T", ErrInvalidModel, want, r.Row))
			}
			r.err = b.check(r, outer)
		}
		if r.err == nil {
			b.valid = append(b.valid, r)
		} else if !o.has(continueOnError) {
			return nil, r.blame(r.err)
		}
	}
	return b, nil
}

// commit applies the batch whole and, if a record may be to blame for that failing, in parts.
func (b *batch) commit() error {
	if len(b.valid) == 0 {
		return nil
	}
	var hint store.Hint
	if !b.surelyWrites() {
		var done bool
		if done, hint = b.glance(b.valid); done {
			return nil
		}
	}
	err := b.run(b.valid, hint)
	if !isBlamed(err) {
		return unblamed(err)
	}
	if len(b.valid) == 1 {
		return b.reject(b.valid[0], err)
	}
	return unblamed(b.transact(b.session, b.isolate))
}

// surelyWrites glances at a few records of a long batch, where the glance at all of them is wasted if any
// must be written: with a single writer, a hint saves no step.
func (b *batch) surelyWrites() bool {
	const sampled, longBatch = 8, 128
	if !b.session.Traits.SingleWriter || len(b.valid) < longBatch {
		return false
	}
	sample := make([]*record, sampled)
	for i := range sample {
		sample[i] = b.valid[i*(len(b.valid)-1)/(sampled-1)]
	}
	done, _ := b.glance(sample)
	return !done
}

// isolate halves the batch under savepoints until each bad record stands alone, which costs a few
// statements for each bad record and each halving. It may find none: records that must be written in order,
// as when a hook reads or writes another of them, succeed in parts.
func (b *batch) isolate(tx *store.Session, t *store.Table) error {
	for _, r := range b.valid {
		r.err = nil
	}
	// Parts would lock out of order, so lock everything first.
	if err := tx.Hold(t, b.scope.IntegrationID, attach(b.valid), store.Hint{}); err != nil {
		return err
	}
	if err := b.halve(tx, t, b.valid); err != nil {
		return err
	}
	rejected := slices.DeleteFunc(slices.Clone(b.valid), func(r *record) bool { return r.err == nil })
	entries := attach(rejected) // saving them removes their placeholders
	if err := tx.Lock(b.scope, entries, store.Hint{Present: true}); err != nil {
		return err
	}
	return tx.Save(b.scope, entries)
}

// halve applies each half of some records that failed together.
func (b *batch) halve(tx *store.Session, t *store.Table, records []*record) error {
	for part := range slices.Chunk(records, (len(records)+1)/2) {
		err := tx.Savepoint(func(tx *store.Session) error { return b.apply(tx, t, part, store.Hint{Present: true}) })
		switch {
		case !isBlamed(err):
		case len(part) == 1:
			err = b.reject(part[0], err)
		default:
			err = b.halve(tx, t, part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) reject(r *record, err error) error {
	if r.err = unblamed(err); b.has(continueOnError) {
		return nil
	}
	return r.blame(r.err)
}

func (b *batch) results() []Result {
	results := make([]Result, len(b.all))
	for i := range b.all {
		results[i] = b.finish(&b.all[i])
	}
	return results
}

// A blamedError marks an error that some record, and not the database or the call, may have caused.
type blamedError struct{ error }

func (f blamedError) Unwrap() error { return f.error }

// blamed marks err if it may be a record's.
func blamed(s *store.Session, err error) error {
	if err == nil || s.Ended() != nil || errors.Is(err, store.ErrRolledBack) {
		return err
	}
	if failure := s.Classify(err); failure == dialect.Contention || failure == dialect.Blameless {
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
