package integrations

import (
	"reflect"
	"slices"

	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A Record is one upstream record in a batch, or one event about it.
type Record struct {
	ExternalID string
	Row        any   // a pointer to a struct, of one type throughout a batch
	Version    int64 // see [AtVersion]; 0 is none
	// Fields, unless nil, is this record's list in place of the call's. It makes the record a patch; see [Partial].
	Fields []string
	// Deleted makes the record a delete. Its Row then only tells the model.
	Deleted bool
	// Related holds, by the Go name of an association, all of its records: a parent, links or children. An
	// association that is not named is left alone. A related record is one of these:
	//
	//   - an ID alone, which must be mapped or be a record of the same call;
	//   - an ID with a Row, which is created from that if the ID is new;
	//   - those with Fields too, which is upserted, with its own Version and Related.
	Related map[string][]Record
}

// A record is a [Record] on its way through a write. The caller's row is only read until the write has committed.
type record struct {
	Record
	index  int            // in the call
	given  reflect.Value  // the struct that Row points to
	fields []*model.Field // the columns to sync
	nulls  []*model.Field // those of them that are to be NULL
	// associations are the names under which the record's associations have their versions.
	associations []string
	flags        flags // the options that apply to it
	// onlyIf, if set, skips a delete unless it holds under the lock.
	onlyIf func(*mapping.Entry) bool
	err    error // why it was rejected
	attempt
}

// An attempt is the part of a record that a rollback undoes.
type attempt struct {
	entry               *mapping.Entry
	candidates          *table.Match // the rows that it could adopt
	stale               bool
	applied             []*model.Field // those of the fields that are new enough
	appliedAssociations []string
	changed             []*model.Field // those of applied that differ from the row
	outcome             Outcome
	deletesRow          bool
	write               *table.Write
	row                 *model.Row    // its row, which later records may change
	stored              reflect.Value // the row as this record left it

	next  *record // the next record for the same row
	waits bool    // for an earlier one
}

// startAttempt resets records, and gives those of one ID the same entry.
func startAttempt(records []*record) mapping.Entries {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ExternalID
	}
	entries := mapping.NewEntries(ids)
	for _, r := range records {
		r.attempt = attempt{entry: entries.Find(r.ExternalID)}
	}
	return entries
}

// writesRow reports whether the record's outcome needs a statement on its row.
func (r *record) writesRow() bool {
	return r.outcome == Created || r.outcome == Updated || r.outcome == Adopted || r.outcome == Restored || r.deletesRow
}

// updatable returns the fields that may be written to a row that exists.
func (r *record) updatable() []*model.Field {
	if r.flags.has(createOnly) {
		return nil
	}
	return r.applied
}

// compare notes how the record differs from its row, if it has one.
func (r *record) compare(t *table.Table) {
	if row := r.entry.Row; row != nil && !r.Deleted {
		r.changed, r.stored, r.row = t.Changed(r.applied, r.given, row), row.Value, row
		for _, f := range r.nulls {
			r.changed = slices.DeleteFunc(r.changed, func(changed *model.Field) bool { return changed == f })
			if !row.IsNull(f) && slices.Contains(r.applied, f) {
				r.changed = append(r.changed, f)
			}
		}
	}
}

// draft returns the record's write. Hooks get a copy, so that a retry starts from what the caller gave.
func (r *record) draft(m *model.Model) *table.Write {
	w := &table.Write{Row: r.entry.Row, Draft: m.Draft(r.given, r.stored, r.updatable()), Listed: r.updatable(), Nulls: r.nulls}
	if r.outcome == Created {
		w.Listed = r.fields
	} else if !r.flags.has(createOnly) {
		w.Changed = r.changed
	}
	if soft := m.SoftDelete; r.outcome == Restored && soft != nil && !slices.Contains(r.updatable(), soft) {
		soft.Put(w.Draft, reflect.Zero(soft.FieldType))
		w.Changed = append(slices.Clip(w.Changed), soft)
	}
	return w
}

// finish gives the caller the stored row, once nothing can fail.
func (r *record) finish(m *model.Model) Result {
	if r.write != nil && !r.Deleted {
		r.given.Set(r.write.Draft) // for what hooks put in fields that are not columns
	}
	if r.stored.IsValid() {
		m.Load(r.given, r.stored)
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
