package integrations

import (
	"context"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// MaxBatchSize is the most records in one call of [Integration.UpsertManyByExternalID].
const MaxBatchSize = 100_000

// UpsertByExternalID creates or updates the one row of externalID.
//
// A create writes the whole of row, a pointer to a model. An update writes the listed fields, zero values
// included, and whatever hooks change. Fields are Go names or column names. Associations are not saved.
// On success row holds the stored row, if there is one; on error it is as it was given.
//
// Concurrent calls for one ID end with one row: the loser of a race applies its fields to the winner's.
func (in *Integration) UpsertByExternalID(
	ctx context.Context, db *gorm.DB, externalID string, row any, fields []string, opts ...Option,
) (Result, error) {
	o, err := parseOptions(opts, "UpsertByExternalID", upsertFlags|withVersion)
	if err != nil {
		return Result{}, err
	}
	results, err := in.upsert(ctx, db, []Record{{ExternalID: externalID, Row: row, Version: o.version}}, fields, o, withLock)
	return only(results, err)
}

// UpsertManyByExternalID upserts a batch in a few statements. The rows, hooks and results, which are in the
// order of records, are those of upserting one record at a time, repeated IDs included.
//
// The batch is atomic. If one record is to blame for a failure, the error is a [*RecordError].
// See also [ContinueOnError].
func (in *Integration) UpsertManyByExternalID(
	ctx context.Context, db *gorm.DB, records []Record, fields []string, opts ...Option,
) ([]Result, error) {
	o, err := parseOptions(opts, "UpsertManyByExternalID", upsertFlags|continueOnError)
	if err != nil {
		return nil, err
	}
	return in.upsert(ctx, db, records, fields, o, withoutLock)
}

// An upsert is what the records of one call share.
type upsert struct {
	*writer
	options
	adoptFields []*model.Field
}

// upsert is the write pipeline: check the input, read without locks, and then, unless that shows that there
// is nothing to write, commit.
func (in *Integration) upsert(ctx context.Context, db *gorm.DB, given []Record, fields []string, o options, queue queue) ([]Result, error) {
	u, all, valid, err := in.newUpsert(ctx, db, given, fields, o)
	if err != nil {
		return nil, err
	}
	if len(valid) > 0 {
		if s, settled := u.readFirst(valid); !settled {
			err = queue(u.writer, valid[0].ExternalID, func() error { return u.commit(valid, s) })
		}
	}
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(all))
	for i, r := range all {
		results[i] = r.finish(u.model)
	}
	return results, nil
}

// commit applies records in a transaction.
func (u *upsert) commit(records []*record, s strategy) error {
	err := u.transact(s.isolation, func() error { return u.apply(records, s.locking) })
	if s.guessedWrong(err) {
		return u.commit(records, plainProtocol)
	}
	return blameSearch{u, u.conn, u.has(continueOnError)}.after(err, records)
}

// apply is the protocol: lock, decide, write, save. It claims first and creates after, so the mapping row is
// the lock on its ID: a race's loser waits there, and then finds the winner's row.
func (u *upsert) apply(records []*record, how mapping.Locking) error {
	entries := startAttempt(records)
	return u.whileInFlight(entries, len(records) > 1, func() error {
		return u.scope.EditWithRows(entries, how, func() error {
			if err := u.findAdoptable(records); err != nil {
				return err
			}
			return blamed(u.conn, inRounds(records, u.plan, u.write))
		})
	})
}

// decide is the decision table.
func (u *upsert) decide(r *record) Outcome {
	switch e := r.entry; {
	case r.Version != 0 && (r.Version < e.Version || r.Version == e.Version && e.Tombstone):
		return Stale
	case e.Row == nil && u.mayAdopt(r):
		return Adopted
	case e.Row == nil && r.flags.has(updateOnly):
		return Skipped
	case e.Row == nil:
		return Created
	case e.Tombstone, e.Row.Deleted && r.flags.has(restoreDeleted):
		return Restored
	case e.Row.Deleted:
		return Skipped
	case len(r.changed) == 0:
		return Unchanged
	case r.flags.has(createOnly):
		return Skipped
	default:
		return Updated
	}
}

// plan settles a record's outcome, and moves its mapping on.
func (u *upsert) plan(r *record) error {
	r.compare(u.scope.Table)
	r.outcome = u.decide(r)
	if r.outcome == Adopted {
		if err := u.adopt(r); err != nil {
			return err
		}
		r.compare(u.scope.Table)
	}
	if e := r.entry; r.keepsVersion() {
		e.Version, e.Tombstone = max(e.Version, r.Version), false
	}
	return nil
}

// keepsVersion reports whether the mapping is to remember the record's version. A record that an option
// skips leaves the version unchanged, or it would make the real record stale.
func (r *record) keepsVersion() bool {
	return r.outcome != Stale && (r.outcome != Skipped || r.entry.Row != nil && !r.flags.has(createOnly))
}

// write stores a round of records, no two of which share a row. Creates go first, so that one that takes
// a unique value which a later record gives up fails, as it would by itself.
func (u *upsert) write(round []*record) error {
	var creates, updates []*table.Write
	for _, r := range round {
		r.write = r.draft(u.model)
		if r.outcome == Created {
			creates = append(creates, r.write)
		} else {
			updates = append(updates, r.write)
		}
	}
	if err := u.scope.Table.Write(creates, updates); err != nil {
		return err
	}
	for _, r := range round {
		r.stored = r.write.Row.Value
		r.entry.Point(r.write.Row)
	}
	return nil
}

func (u *upsert) lockAll(records []*record) error {
	return u.scope.LockWithRows(startAttempt(records), mapping.LockAny)
}

func (u *upsert) applyPart(records []*record) error { return u.apply(records, mapping.LockExisting) }

// release removes the placeholders of the rejected records, as any edit does.
func (u *upsert) release(rejected []*record) error {
	return u.scope.Edit(startAttempt(rejected), mapping.LockExisting, func() error { return nil })
}
