package integrations

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
)

// newUpsert checks the input of an upsert. It returns every record, and those that are fit to write.
func (in *Integration) newUpsert(
	ctx context.Context, db *gorm.DB, given []Record, fields []string, o options,
) (u *upsert, all, valid []*record, err error) {
	if len(given) > MaxBatchSize {
		return nil, nil, nil, fmt.Errorf("%w: %d records; split it into batches of at most %d", ErrBatchTooLarge, len(given), MaxBatchSize)
	}
	u = &upsert{writer: &writer{}, options: o}
	var listed []*model.Field
	var outer *inFlight
	first := slices.IndexFunc(given, func(r Record) bool {
		_, err := model.Deref(r.Row)
		return err == nil
	})
	if first < 0 { // no record tells the model
		_, err = in.open(ctx, db, conn.OpenToWrite)
	} else if u.writer, err = in.newWriter(ctx, db, given[first].Row); err == nil {
		outer = enclosing(u.conn)
		listed, err = u.checkFields(fields)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	records := make([]record, len(given))
	for i := range records {
		r := &records[i]
		*r = record{Record: given[i], index: i, fields: listed, flags: o.flags}
		r.given, r.err = model.Deref(r.Row)
		if r.err == nil {
			if want := reflect.TypeOf(given[first].Row); reflect.TypeOf(r.Row) != want {
				return nil, nil, nil, r.blame(fmt.Errorf("%w: a batch of %s cannot hold a %T", ErrInvalidModel, want, r.Row))
			}
			r.err = cmp.Or(u.checkID(r.ExternalID, outer), checkVersion(r.Version))
		}
		all = append(all, r)
		if r.err == nil {
			valid = append(valid, r)
		} else if !o.has(continueOnError) {
			return nil, nil, nil, r.blame(r.err)
		}
	}
	return u, all, valid, nil
}

// checkFields resolves the call's field list, and those of [AdoptBy].
func (u *upsert) checkFields(names []string) ([]*model.Field, error) {
	if u.model.Unwritable != nil {
		return nil, u.model.Unwritable
	}
	listed, err := u.model.FieldList(names, func(f *model.Field) bool { return f.Updatable || f.Creatable && u.has(createOnly) })
	if err == nil && u.has(adoptBy) {
		u.adoptFields, err = u.model.FieldList(u.adoptBy, func(f *model.Field) bool { return f.Readable })
	}
	return listed, err
}
