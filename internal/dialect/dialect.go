// Package dialect holds everything that differs between PostgreSQL, MySQL (with MariaDB) and SQLite.
// It writes SQL and runs none.
package dialect

import (
	"database/sql"
	"fmt"
	"time"

	"gorm.io/gorm"
)

// A Dialect is one database's SQL. Its parts are declared beside the types that they use.
type Dialect interface {
	Traits() Traits
	// Quote makes an identifier of any name.
	Quote(name string) string
	// Classify says what an error from the driver means for the transaction.
	Classify(err error) Failure
	// Inline writes a statement's arguments into its text, if that is both safe and faster.
	Inline(query string, args []any) (inlined string, ok bool)

	Catalog
	Keys
	Reads
	Writes
	Schema
}

// Traits are the differences that need no code.
type Traits struct {
	// MaxParams is the most bind parameters in a statement.
	MaxParams int
	// GaplessIsolation is a level at which locking a row that is gone does not lock the gap it left, where
	// inserts would then deadlock.
	GaplessIsolation sql.IsolationLevel
	// SingleWriter means that the database has one write lock, which a transaction must take before it reads.
	SingleWriter bool
	// Untyped means that a text column may hold any bytes.
	Untyped bool
	// CacheStatements means that prepared statements are local to the process, and so safe to keep.
	CacheStatements bool
	// Opaque goes before a parameter that the planner is not to look at, lest it plan again for each value.
	Opaque string
	// PageLimit ends a query for a page of %d rows, in the order of an index.
	PageLimit string
	// ForUpdate ends a SELECT that locks its rows.
	ForUpdate string
	// Latest ends a SELECT that must see committed rows newer than the transaction's snapshot.
	Latest string
	// CountsInserts means that the rows affected by an INSERT are exactly those it inserted.
	CountsInserts bool
	// KeepExisting ends an INSERT of mappings so that one that exists is locked and left as it is. A
	// SingleWriter has no use for it.
	KeepExisting string
	// SkipExisting ends an INSERT of mappings so that it leaves out any that exist. Where it is empty, the
	// INSERT fails as a [Duplicate].
	SkipExisting string
	// InsertReturns and UpdateReturns mean that those statements take a RETURNING clause.
	InsertReturns, UpdateReturns bool
	// KeyStep, where INSERT has no RETURNING, is a query for the distance between generated keys.
	KeyStep string
	// SeeksRowValues means that (a, b) > (?, ?) can use an index.
	SeeksRowValues bool
	// StoreTime is what a column does to digits finer than its precision.
	StoreTime func(time.Time, time.Duration) time.Time
}

// For returns the dialect of db.
func For(db *gorm.DB) (Dialect, error) {
	switch name := db.Name(); name {
	case "postgres":
		return postgres{}, nil
	case "mysql":
		return newMySQL(db), nil
	case "sqlite", "sqlite3":
		return sqlite{}, nil
	default:
		return nil, fmt.Errorf("integrations: unsupported database %q; use PostgreSQL, MySQL, MariaDB or SQLite", name)
	}
}
