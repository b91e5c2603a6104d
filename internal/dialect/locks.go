package dialect

import "database/sql"

// Locks writes what keeps transactions apart.
type Locks interface {
	// LockClause ends a SELECT so that it reads in the given way.
	LockClause(lock Lock) string
	// Isolation returns the level at which to begin a transaction that needs the given kind.
	Isolation(kind Isolation) sql.IsolationLevel
	// TakeWriteLock is a statement that takes the one write lock of a [Traits.SingleWriter], by writing
	// nothing to a table. It is nil for a database with row locks.
	TakeWriteLock(table string) SQL
	// MarkWritten is an UPDATE that changes no value, so that a transaction with an older snapshot fails when
	// it locks the rows. It is nil where a locking read sees past the snapshot anyway.
	MarkWritten(t *Table, key []Values, c Column) SQL
	// LimitLockWaits returns a statement after which a transaction soon gives up waiting for any lock, and one
	// that undoes it if the transaction's end does not. Either may be empty.
	LimitLockWaits() (limit, restore string)
	// ContentionAdvice tells a user how to keep their transactions from losing to each other, or is empty.
	ContentionAdvice() string
}

// A Lock is a way to read rows.
type Lock int

// The ways to read.
const (
	// NoLock reads the transaction's snapshot.
	NoLock Lock = iota
	// Latest also sees what was committed after the snapshot, where the database can. It may lock.
	Latest
	// ForUpdate locks the rows until the transaction ends.
	ForUpdate
	// ForUpdateNoWait is ForUpdate that fails as [LockUnavailable] if another transaction holds a row.
	ForUpdateNoWait
	// ForUpdateBriefly is the same after [Locks.LimitLockWaits], where that makes waiting brief.
	ForUpdateBriefly
	// SkipLocked is ForUpdate that leaves out the rows which another transaction holds.
	SkipLocked
)

// An Isolation is what a transaction needs from its isolation level.
type Isolation int

// The kinds of isolation.
const (
	// ReadCommitted is for any write. Locking a row that is gone then does not lock the gap that it left,
	// where inserts would deadlock.
	ReadCommitted Isolation = iota
	// AnyIsolation is for a write that locks only rows that exist. On InnoDB it saves a round trip.
	AnyIsolation
	// Snapshot is for reads that must all see the same instant.
	Snapshot
)
