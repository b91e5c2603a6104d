package integrations

import (
	"errors"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// This file has the ways in which an upsert skips steps of the protocol. Each goes by what a read without
// locks saw a moment ago. If that has become wrong, the cost is time and never a wrong result.
// docs/architecture.md says what each gains.

// A strategy is a way to take the locks of a write.
type strategy struct {
	locking   mapping.Locking
	isolation dialect.Isolation
}

var (
	// plainProtocol assumes nothing.
	plainProtocol = strategy{mapping.LockAny, dialect.ReadCommitted}
	// lockExisting is for IDs that all have a live mapping and a row, and so need no placeholder.
	lockExisting = strategy{mapping.LockExisting, dialect.AnyIsolation}
	// claimFirst is for IDs that are all new, and so have no mapping to read.
	claimFirst = strategy{mapping.ClaimNew, dialect.AnyIsolation}
	// claimLast creates the rows of new IDs before it claims them, which saves filling in placeholders. A
	// race's loser then rolls its rows back, so nothing may be able to notice or wait for those.
	claimLast = strategy{mapping.ClaimLast, dialect.AnyIsolation}
)

// readFirst reads without locks, and reports whether that settles every record with nothing to write. If
// not, it chooses a strategy. A caller's transaction may have an old snapshot, so it does not look there.
func (u *upsert) readFirst(records []*record) (s strategy, settled bool, err error) {
	if u.conn.InTransaction() {
		return plainProtocol, false, nil
	}
	read, err := u.readUnlessWasted(records)
	if u.conn.Classify(err) == dialect.Contention || u.conn.IsRecordFault(err) { // the write will retry it, or find the record
		return plainProtocol, false, nil
	}
	if err != nil || !read {
		return plainProtocol, false, err
	}
	if !slices.ContainsFunc(records, u.needsWrite) {
		settled, err = u.clearMarksOnly(records)
		if err != nil || settled {
			return plainProtocol, settled, err
		}
	}
	return u.chooseStrategy(records), false, nil
}

// readUnlessWasted reads the entries of records, unless a sample of them shows that to be of no use.
func (u *upsert) readUnlessWasted(records []*record) (read bool, err error) {
	if err := u.bind(); err != nil {
		return false, err
	}
	if sample := u.sample(records); sample != nil {
		if err := u.scope.ReadWithRows(startAttempt(sample)); err != nil || slices.ContainsFunc(sample, u.needsWrite) {
			return false, err
		}
	}
	return true, u.scope.ReadWithRows(startAttempt(records))
}

// sample returns a few records of a long batch, or nil. With a single writer no strategy saves a step, so
// reading the whole batch is wasted if any record must be written.
func (u *upsert) sample(records []*record) []*record {
	const sampled, longBatch = 8, 128
	if u.conn.WritesOverlap() || len(records) < longBatch {
		return nil
	}
	sample := make([]*record, sampled)
	for i := range sample {
		sample[i] = records[i*(len(records)-1)/(sampled-1)]
	}
	return sample
}

// needsWrite decides a record on what a read without locks saw, and reports whether that leaves anything to
// write or to look into.
func (u *upsert) needsWrite(r *record) bool {
	e := r.entry
	if e.Row == nil && (e.Key != "" || !e.Exists() && u.scope.Table.IsFiltered()) { // the row may be hidden or replaced
		return true
	}
	u.sharers = nil
	r.checkOrder()
	r.compare(u.scope.Table)
	r.outcome = u.decide(r)
	after := e.Mapping
	r.advance(&after)
	after.Sweep = e.Sweep // see clearMarksOnly
	return r.writesRow() || after != e.Mapping
}

// clearMarksOnly is for records that have nothing to write but for a sweep's marks, which need no lock on a row.
// It reports false if a mark has gone meanwhile, as the sweep may have deleted its record.
func (u *upsert) clearMarksOnly(records []*record) (settled bool, err error) {
	var ids []string
	for _, r := range records {
		if r.entry.Sweep != 0 && r.isSighting() {
			ids = append(ids, r.ExternalID)
		}
	}
	if ids == nil {
		return true, nil
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	err = transact(u, dialect.AnyIsolation, func() error {
		cleared, err := u.scope.ClearMarks(ids)
		settled = cleared == int64(len(ids))
		return err
	})
	return settled, err
}

func (u *upsert) chooseStrategy(records []*record) strategy {
	allNew, allHaveRows, allAwaitKeys := true, true, true
	for _, r := range records {
		allNew = allNew && !r.entry.Exists()
		allHaveRows = allHaveRows && r.entry.Row != nil && !r.entry.Tombstone && !r.Deleted
		allAwaitKeys = allAwaitKeys && !r.Deleted && u.model.AwaitsKey(r.given)
	}
	switch {
	case allHaveRows:
		return lockExisting
	case !allNew || u.has(adoptBy):
		return plainProtocol
	case allAwaitKeys && u.scope.Table.IsInert():
		return claimLast
	default:
		return claimFirst
	}
}

// guessedWrong reports whether a write may have failed only because of its strategy. Under claimLast, a
// record that cannot be created may be one that a rival has mapped, and that needs only an update.
func (s strategy) guessedWrong(c *conn.Conn, err error) bool {
	return s != plainProtocol && errors.Is(err, mapping.ErrMappedConcurrently) || s == claimLast && c.IsRecordFault(err)
}

// patienceFor saves a Batcher the statements that limit every wait, where a strategy on an inert table leaves
// little to wait for but the rows themselves.
func (u *upsert) patienceFor(s strategy) conn.Patience {
	if u.patience == conn.LimitEveryWait && (s == claimLast || s == lockExisting) && u.scope.Table.IsInert() {
		return conn.RefuseHeldRows
	}
	return u.patience
}
