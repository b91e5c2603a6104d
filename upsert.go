package integrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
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
	u, err := in.newUpsert(ctx, db, row, fields, o)
	if err != nil {
		return Result{}, err
	}
	r := &record{Record: Record{ExternalID: externalID, Row: row, Version: o.version}}
	if r.given, err = model.Deref(row); err != nil {
		return Result{}, err
	}
	if err := u.check(r, enclosing(u.session)); err != nil {
		return Result{}, err
	}
	records := []*record{r}
	if done, hint := u.glance(records); !done {
		if err := withLock(u.session, u.scope, externalID, func() error { return u.run(records, hint) }); err != nil {
			return Result{}, unblamed(err)
		}
	}
	return u.finish(r), nil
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
	if len(records) > MaxBatchSize {
		return nil, fmt.Errorf("%w: %d records; split it into batches of at most %d", ErrBatchTooLarge, len(records), MaxBatchSize)
	}
	b, err := in.newBatch(ctx, db, records, fields, o)
	if err != nil {
		return nil, err
	}
	if err := b.commit(); err != nil {
		return nil, err
	}
	return b.results(), nil
}

// run applies records in a transaction, and again with no hint if a rival may have made that wrong.
func (u *upsert) run(records []*record, hint store.Hint) error {
	s, claimLast := u.session, false
	if hint.Whole && !u.has(adoptBy) {
		s = s.ExpectingRows()
	}
	err := u.transact(s, func(tx *store.Session, t *store.Table) error {
		if claimLast = hint.Absent && u.mayClaimLast(t, records); claimLast {
			return u.settle(tx, t, records, attach(records))
		}
		return u.apply(tx, t, records, hint)
	})
	if hint.Absent && errors.Is(err, store.ErrOutrun) || claimLast && isBlamed(err) {
		return u.run(records, store.Hint{})
	}
	return err
}

// apply is the protocol. It claims first and creates after, so the mapping row is the lock on its ID: a
// race's loser waits there, then finds the winner's row.
func (u *upsert) apply(tx *store.Session, t *store.Table, records []*record, hint store.Hint) error {
	entries := attach(records)
	return u.holding(tx, entries, len(records) > 1, func(tx *store.Session) error {
		if err := tx.Hold(t, u.scope.IntegrationID, entries, hint); err != nil {
			return err
		}
		if err := u.findAdoptable(tx, t, records); err != nil {
			return err
		}
		return u.settle(tx, t, records, entries)
	})
}

// settle decides each record, writes the rows, and then stores the mappings.
func (u *upsert) settle(tx *store.Session, t *store.Table, records []*record, entries store.Entries) error {
	err := inRounds(records,
		func(r *record) error { return u.plan(tx, t, r) },
		func(round []*record) error { return u.write(tx, t, round) })
	if err != nil {
		return blamed(tx, err)
	}
	return tx.Save(u.scope, entries)
}

// decide is the decision table.
func (u *upsert) decide(r *record) Outcome {
	switch e := r.entry; {
	case r.Version != 0 && (r.Version < e.Version || r.Version == e.Version && e.Tombstone):
		return Stale
	case e.Row == nil && u.mayAdopt(r):
		return Adopted
	case e.Row == nil && u.has(updateOnly):
		return Skipped
	case e.Row == nil:
		return Created
	case e.Tombstone, e.Row.Deleted && u.has(restoreDeleted):
		return Restored
	case e.Row.Deleted:
		return Skipped
	case len(r.changed) == 0:
		return Unchanged
	case u.has(createOnly):
		return Skipped
	default:
		return Updated
	}
}

// plan settles a record's outcome, and moves its mapping on.
func (u *upsert) plan(s *store.Session, t *store.Table, r *record) error {
	e := r.entry
	u.compare(s, t, r)
	if r.outcome = u.decide(r); r.outcome == Adopted {
		if err := u.adopt(t, r); err != nil {
			return err
		}
		u.compare(s, t, r)
	}
	if u.keepsVersion(r) {
		e.Version, e.Tombstone = max(e.Version, r.Version), false
	}
	return nil
}

// keepsVersion reports whether the mapping is to remember a record. It forgets one that an option ruled
// out, whose version would otherwise make the real record stale.
func (u *upsert) keepsVersion(r *record) bool {
	return r.outcome != Stale && (r.outcome != Skipped || r.entry.Row != nil && !u.has(createOnly))
}

// write stores a round of records, no two of which share a row. Creates go first, so that one that takes
// a unique value which a later record gives up fails, as it would by itself.
func (u *upsert) write(tx *store.Session, t *store.Table, round []*record) error {
	var creates, updates []*store.Write
	for _, r := range round {
		if r.write = u.draft(r); r.outcome == Created {
			creates = append(creates, r.write)
		} else {
			updates = append(updates, r.write)
		}
	}
	if err := tx.Create(t, creates, u.fields); err != nil {
		return err
	}
	if err := tx.Update(t, updates, u.updatable()); err != nil {
		return err
	}
	if err := tx.Reload(t, append(creates, updates...)); err != nil {
		return err
	}
	for _, r := range round {
		r.stored = r.write.Row.Value
		r.entry.Point(r.write.Row)
	}
	return nil
}

// glance reads without locks, and reports whether that settles every record with nothing to write. A
// caller's transaction may have an old snapshot, so it does not look there.
func (u *upsert) glance(records []*record) (done bool, hint store.Hint) {
	if u.session.InTransaction() {
		return false, hint
	}
	t, err := u.session.Table(u.model)
	if err == nil {
		hint, err = u.session.Glance(t, u.scope.IntegrationID, attach(records))
	}
	// The write will meet an error again, and retry or report it.
	return err == nil && !slices.ContainsFunc(records, func(r *record) bool {
		u.compare(u.session, t, r)
		r.outcome = u.decide(r)
		return r.outcome.writesRow() || u.keepsVersion(r) && r.Version > r.entry.Version
	}), hint
}

// mayClaimLast reports whether new IDs can skip the placeholder, and be claimed by Save with their keys. A
// race's loser then creates rows and rolls them back, so nothing may be able to notice or wait for those.
func (u *upsert) mayClaimLast(t *store.Table, records []*record) bool {
	return t.Inert() && !u.has(adoptBy) && !slices.ContainsFunc(records, func(r *record) bool { return !u.model.AwaitsKey(r.given) })
}
