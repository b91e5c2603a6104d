package integrations

import (
	"context"
	"slices"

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
// included, and whatever hooks change. Fields are Go names or column names. Associations are saved only
// by [With].
// On success row holds the stored row, if there is one; on error it is as it was given.
//
// Concurrent calls for one ID end with one row: the loser of a race applies its fields to the winner's.
func (in *Integration) UpsertByExternalID(
	ctx context.Context, db *gorm.DB, externalID string, row any, fields []string, opts ...Option,
) (Result, error) {
	o, err := parseOptions(opts, "UpsertByExternalID", upsertFlags|withVersion|withRelated)
	if err != nil {
		return Result{}, err
	}
	results, err := in.upsert(ctx, db, []Record{{ExternalID: externalID, Row: row, Version: o.version, Related: o.related}}, fields, o, withLock)
	return only(results, err)
}

// UpsertManyByExternalID applies a batch of upserts, patches and deletes in a few statements. The rows, hooks
// and results, which are in the order of records, are those of applying one record at a time, repeated IDs
// included. fields may be nil if no record needs it.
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
	listed      []*model.Field // the call's list
	adoptFields []*model.Field

	// Of the current attempt.
	records []*record
	sharers map[string][]*mapping.Pointer // by key
}

// upsert is the write pipeline: check the input, read without locks, and then, unless that shows that there
// is nothing to write, commit.
func (in *Integration) upsert(ctx context.Context, db *gorm.DB, given []Record, fields []string, o options, queue queue) ([]Result, error) {
	if slices.ContainsFunc(given, func(r Record) bool { return len(r.Related) > 0 }) {
		return in.upsertWithRelations(ctx, db, given, fields, o, queue)
	}
	u := &upsert{options: o}
	input, err := in.readInput(ctx, db, given, o, func(w *writer) (func(*record) error, error) { return u.newCheck(w, fields) })
	if err != nil {
		return nil, err
	}
	if err := u.run(input.valid, queue); err != nil {
		return nil, err
	}
	if u.writer != nil {
		if err := u.markUnwrittenSeen(input.all); err != nil {
			return nil, err
		}
	}
	return input.results(), nil
}

func (u *upsert) run(records []*record, queue queue) error {
	if len(records) == 0 {
		return nil
	}
	return untilCurrent(u, func() error {
		for _, r := range records {
			r.err = nil
		}
		s, settled, err := u.readFirst(records)
		if err != nil || settled {
			return unlessAltered(u, err)
		}
		return queue(u.writer, records[0].ExternalID, func() error { return u.commit(records, s) })
	})
}

// commit applies records in a transaction.
func (u *upsert) commit(records []*record, s strategy) error {
	u.conn.Patience = u.patienceFor(s)
	err := transact(u, s.isolation, func() error { return u.apply(records, s.locking) })
	if s.guessedWrong(u.conn, err) {
		return u.commit(records, plainProtocol)
	}
	return findBlame(u, records, u.has(continueOnError), err)
}

// apply is the protocol: lock, decide, write, save. It claims first and creates after, so the mapping row is
// the lock on its ID: a race's loser waits there, and then finds the winner's row.
func (u *upsert) apply(records []*record, how mapping.Locking) error {
	entries := startAttempt(records)
	return u.whileInFlight(&entries, len(records) > 1, func() error {
		return u.scope.EditWithRows(entries, how, func() error { return u.settle(records) })
	})
}

func (u *upsert) applyPart(records []*record) error { return u.apply(records, mapping.LockExisting) }

// settle decides and writes records whose entries are locked.
func (u *upsert) settle(records []*record) error {
	u.records, u.sharers = records, nil
	if err := u.findAdoptable(records); err != nil {
		return err
	}
	return inRounds(records, u.plan, u.write)
}

// decide is the decision table.
func (u *upsert) decide(r *record) Outcome {
	switch e := r.entry; {
	case r.stale:
		return Stale
	case r.flags.has(skipped), r.flags.has(keepDeleted) && e.Tombstone:
		return Skipped
	case r.Deleted && r.onlyIf != nil && !r.onlyIf(e):
		return Skipped
	case r.Deleted && e.IsLive() && u.isShared(e):
		return Detached
	case r.Deleted:
		return Deleted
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
	r.checkOrder()
	if err := u.checkRow(r); err != nil {
		return err
	}
	r.compare(u.scope.Table)
	r.outcome = u.decide(r)
	switch r.outcome { //nolint:exhaustive // The others need no more.
	case Adopted:
		if err := u.adopt(r); err != nil {
			return err
		}
	case Deleted, Detached:
		if err := u.planDelete(r); err != nil {
			return err
		}
	}
	r.advance(&r.entry.Mapping)
	if e := r.entry; e.Row != nil && e.RowCreatedAt == 0 && r.keepsVersion() { // as in a mapping of stored format 1
		e.RowCreatedAt = e.Row.CreatedAt
	}
	return nil
}

// write stores a round of records, no two of which share a row. Creates go first and deletes last, so that a
// record that takes a unique value which a later one gives up fails, as it would by itself.
func (u *upsert) write(round []*record) error {
	var creates, updates []*table.Write
	var written, deletes []*record
	for _, r := range round {
		if r.Deleted {
			deletes = append(deletes, r)
			continue
		}
		r.write, written = r.draft(u.model), append(written, r)
		if r.outcome == Created {
			creates = append(creates, r.write)
		} else {
			updates = append(updates, r.write)
		}
	}
	watch := table.Watch{Found: u.releaseKeys, Made: u.noteUnsaved}
	if creates != nil {
		watch.Condition = u.scope.IsPointedAt()
	}
	if err := u.scope.Table.Write(creates, updates, watch); err != nil {
		return err
	}
	if err := u.followCreationTimes(written); err != nil {
		return err
	}
	for _, r := range written {
		r.stored = r.write.Row.Value
		r.entry.Point(r.write.Row)
		r.row = r.entry.Row
	}
	return u.deleteRows(deletes)
}
