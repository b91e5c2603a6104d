package integrations

import (
	"context"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
)

// An upsert is what the records of one call share.
type upsert struct {
	*writer
	options
	fields      []*model.Field
	adoptFields []*model.Field
}

// A record is a [Record] on its way. The caller's row is only read until finish.
type record struct {
	Record
	index int
	given reflect.Value
	err   error
	attempt
}

// An attempt is the part of a record that a rollback undoes.
type attempt struct {
	entry      *store.Entry
	candidates *candidates
	changed    []*model.Field
	outcome    Outcome
	write      *store.Write
	stored     reflect.Value // the row as this record left it

	next  *record // the next record for the same row
	waits bool    // for an earlier one
}

func (in *Integration) newUpsert(ctx context.Context, db *gorm.DB, row any, fields []string, o options) (*upsert, error) {
	w, err := in.newWriter(ctx, db, row)
	if err != nil {
		return nil, err
	}
	if w.model.Unwritable != nil {
		return nil, w.model.Unwritable
	}
	u := &upsert{writer: w, options: o}
	u.fields, err = w.model.FieldList(fields, func(f *model.Field) bool { return f.Updatable || f.Creatable && o.has(createOnly) })
	if err == nil && o.has(adoptBy) {
		u.adoptFields, err = w.model.FieldList(o.adoptBy, func(f *model.Field) bool { return f.Readable })
	}
	return u, err
}

func (u *upsert) check(r *record, outer *inFlight) error {
	if err := u.checkID(r.ExternalID, outer); err != nil {
		return err
	}
	return checkVersion(r.Version)
}

// attach starts a fresh attempt, in which the records of one ID share an entry.
func attach(records []*record) store.Entries {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ExternalID
	}
	entries := store.NewEntries(ids)
	for _, r := range records {
		r.attempt = attempt{entry: entries.Find(r.ExternalID)}
	}
	return entries
}

// compare notes how the record differs from its row, if it has one.
func (u *upsert) compare(s *store.Session, t *store.Table, r *record) {
	if row := r.entry.Row; row != nil {
		r.changed, r.stored = s.Changed(t, u.fields, r.given, row), row.Value
	}
}

// updatable returns the fields that may be written to a row that exists.
func (u *upsert) updatable() []*model.Field {
	if u.has(createOnly) {
		return nil
	}
	return u.fields
}

// draft returns the write for a record. Hooks get a copy, so that a retry starts from what the caller gave.
func (u *upsert) draft(r *record) *store.Write {
	w := &store.Write{Row: r.entry.Row, Draft: u.model.Draft(r.given, r.stored, u.updatable())}
	if !u.has(createOnly) {
		w.Fields = r.changed
	}
	if soft := u.model.SoftDelete; r.outcome == Restored && soft != nil && !slices.Contains(u.updatable(), soft) {
		soft.Put(w.Draft, reflect.Zero(soft.FieldType))
	}
	return w
}

// finish gives the caller the stored row, once nothing can fail.
func (u *upsert) finish(r *record) Result {
	if r.err != nil {
		return Result{Err: r.blame(r.err)}
	}
	if r.write != nil {
		r.given.Set(r.write.Draft) // for what hooks put in fields that are not columns
	}
	if r.stored.IsValid() {
		u.model.Load(r.given, r.stored)
	}
	result := Result{Outcome: r.outcome}
	if len(r.changed) > 0 {
		result.Changed = make([]string, len(r.changed))
		for i, f := range r.changed {
			result.Changed[i] = f.Name
		}
	}
	return result
}

func (r *record) blame(err error) *RecordError {
	return &RecordError{Index: r.index, ExternalID: r.ExternalID, Err: err}
}
