package integrations

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
)

// An input is the records of one call, checked as far as that needs no database.
type input struct {
	*writer // nil if no record tells the model
	all     []*record
	valid   []*record // those that are fit to write
}

// readInput finds the model of some records, and checks their IDs and rows. Once it knows the model, it
// gets from newCheck the check that does the rest.
func (in *Integration) readInput(
	ctx context.Context, db *gorm.DB, given []Record, o options, newCheck func(*writer) (func(*record) error, error),
) (input, error) {
	if len(given) > MaxBatchSize {
		return input{}, tooLarge(len(given))
	}
	w, err := in.writerFor(ctx, db, given)
	if err != nil {
		return input{}, err
	}
	var check func(*record) error
	var outer *inFlight
	if w != nil {
		outer, w.conn.Patience = enclosing(w.conn), o.patience
		if check, err = newCheck(w); err != nil {
			return input{}, err
		}
	}
	records := make([]record, len(given))
	result := input{writer: w, all: make([]*record, len(given)), valid: make([]*record, 0, len(given))}
	for i := range records {
		r := &records[i]
		*r, result.all[i] = record{Record: given[i], index: i, flags: o.flags}, r
		rowType, err := r.readRow()
		if err == nil && rowType != w.model.Schema.ModelType {
			return input{}, r.blame(fmt.Errorf("%w: a batch of *%s cannot hold a %T", ErrInvalidModel, w.model.Schema.ModelType, r.Row))
		}
		if err == nil {
			err = cmp.Or(w.checkID(r.ExternalID, outer), checkVersion(r.Version), check(r))
		}
		r.err = err
		switch {
		case err == nil:
			result.valid = append(result.valid, r)
		case !o.has(continueOnError):
			return input{}, r.blame(err)
		}
	}
	return result, nil
}

func tooLarge(records int) error {
	return fmt.Errorf("%w: %d records; split it into batches of at most %d", ErrBatchTooLarge, records, MaxBatchSize)
}

// writerFor returns the writer for the model of the first record that tells one, or nil if none does.
func (in *Integration) writerFor(ctx context.Context, db *gorm.DB, given []Record) (*writer, error) {
	for _, r := range given {
		if _, err := (&record{Record: r}).readRow(); err == nil {
			return in.newWriter(ctx, db, r.Row)
		}
	}
	_, err := in.open(ctx, db, conn.OpenToWrite)
	return nil, err
}

// readRow finds the struct behind the record's Row, and returns its type.
func (r *record) readRow() (t reflect.Type, err error) {
	if r.Deleted {
		return model.StructType(r.Row)
	}
	if r.given, err = model.Deref(r.Row); err != nil {
		return nil, err
	}
	return r.given.Type(), nil
}

// results gives the caller the rows and results of a write that has committed.
func (in input) results() []Result {
	results := make([]Result, len(in.all))
	for i, r := range in.all {
		if r.err != nil {
			results[i].Err = r.blame(r.err)
		} else {
			results[i] = r.finish(in.model)
		}
	}
	return results
}
