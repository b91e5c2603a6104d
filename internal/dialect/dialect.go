// Package dialect holds everything that differs between PostgreSQL, MySQL (with MariaDB) and SQLite.
// It writes SQL and runs none.
package dialect

import "time"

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
	Locks
	Reads
	Writes
	Schema
}

// Traits are the facts about a database that need no code.
type Traits struct {
	// MaxParams is the most bind parameters in a statement.
	MaxParams int
	// SingleWriter means that the database has one write lock, which a transaction must take before it reads.
	SingleWriter bool
	// CacheStatements means that prepared statements are local to the process, and so safe to keep.
	CacheStatements bool
	// HidesNewerRows means that a transaction with a snapshot has no way to read a row that was inserted after it.
	HidesNewerRows bool
	// CountsInserts means that the rows affected by an INSERT are exactly those it inserted.
	CountsInserts bool
	// InsertReturns and UpdateReturns mean that those statements take a RETURNING clause.
	InsertReturns, UpdateReturns bool
	// SeeksRowValues means that (a, b) > (?, ?) can use an index.
	SeeksRowValues bool
	// ReturningLocks means that a subquery in a RETURNING clause may lock what it reads.
	ReturningLocks bool
}

// Postgres returns the dialect of PostgreSQL.
func Postgres() Dialect { return postgres{} }

// SQLite returns the dialect of SQLite.
func SQLite() Dialect { return sqlite{} }

// MySQL returns the dialect of MySQL or MariaDB. returning says whether an INSERT may have that clause. zone
// is the one in which the driver sends times, or nil if that is not known.
func MySQL(mariaDB, returning bool, zone *time.Location) Dialect {
	return mysql{mariaDB, returning, zone}
}
