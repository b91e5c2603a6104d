// Package conn sends the plugin's statements through GORM, in transactions and savepoints. It knows nothing
// of any table. Every use of GORM's private parts is in gorm.go.
package conn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// The root package exports and documents these.
var (
	ErrPluginNotRegistered = errors.New("integrations: the plugin is not registered; call db.Use(integrations.Plugin{})")
	ErrInvalidDB           = errors.New("integrations: invalid *gorm.DB")
	ErrRetryTransaction    = errors.New("integrations: the transaction lost to a concurrent one; roll it back and run it again")
)

// A Database is what all calls on one database share. It registers as a GORM plugin so that they can find it.
type Database struct {
	Dialect dialect.Dialect
	Traits  dialect.Traits

	writeLock     dialect.SQL   // see [dialect.Locks.TakeWriteLock]
	writer        chan struct{} // held by the plugin's open transaction, on a database with a single writer
	statements    statementCache
	schemaChanges atomic.Uint64
}

const pluginName = "integrations:conn"

// NewDatabase returns a Database. A single writer takes its lock by writing nothing to lockTable.
func NewDatabase(d dialect.Dialect, lockTable dialect.Name) *Database {
	return &Database{
		Dialect:    d,
		Traits:     d.Traits(),
		writeLock:  d.TakeWriteLock(lockTable.Quoted(d)),
		writer:     make(chan struct{}, 1),
		statements: statementCache{byText: map[statementKey]*sql.Stmt{}},
	}
}

// Name implements [gorm.Plugin].
func (*Database) Name() string { return pluginName }

// SchemaChanges counts the DDL statements that have run on the database's handles.
func (d *Database) SchemaChanges() uint64 { return d.schemaChanges.Load() }

// NoteSchemaChange counts a change that GORM's callbacks did not see.
func (d *Database) NoteSchemaChange() { d.schemaChanges.Add(1) }

// A Conn is one call's use of a database, on one goroutine. While one of its transactions is open, every
// statement that it sends is part of that transaction.
type Conn struct {
	*Database
	Ctx      context.Context //nolint:containedctx // A Conn lives for one call.
	Patience Patience

	chain   *gorm.DB // as the caller gave it
	base    *gorm.DB // with none of the caller's conditions
	writing bool
	// readsLatest means that the open transaction is known to take a new snapshot for each statement.
	readsLatest bool
}

// Open starts a Conn that reads. The caller's conditions apply to its queries on their tables.
func Open(ctx context.Context, db *gorm.DB) (*Conn, error) {
	switch {
	case ctx == nil:
		return nil, errors.New("integrations: the context is nil")
	case db == nil || db.Config == nil || db.Statement == nil:
		return nil, fmt.Errorf("%w: it is nil, or not from gorm.Open", ErrInvalidDB)
	case db.Error != nil:
		return nil, fmt.Errorf("%w: it carries an earlier error: %w", ErrInvalidDB, db.Error)
	case db.DryRun:
		return nil, fmt.Errorf("%w: DryRun is on, and outcomes depend on what the database holds: %w", ErrInvalidDB, gorm.ErrDryRunModeUnsupported)
	}
	database, ok := db.Plugins[pluginName].(*Database)
	if !ok {
		return nil, ErrPluginNotRegistered
	}
	// Scopes with no arguments gives the statement that the caller's next method would build on.
	return &Conn{Database: database, Ctx: ctx, chain: db.Scopes(), base: db.Session(&gorm.Session{NewDB: true, Context: ctx})}, nil
}

// OpenToWrite starts a Conn that reads only from the primary. Of the caller's conditions it accepts Where and
// Scopes, which narrow the rows that it may touch.
func OpenToWrite(ctx context.Context, db *gorm.DB) (*Conn, error) {
	c, err := Open(ctx, db)
	if err != nil {
		return nil, err
	}
	if addition := c.addition(); addition != "" {
		return nil, fmt.Errorf("%w: it carries %s; of all conditions, this call takes only Where and Scopes", ErrInvalidDB, addition)
	}
	c.writing = true
	return c, nil
}

// OpenForWholeDatabase is OpenToWrite for work that no condition can narrow, such as a migration.
func OpenForWholeDatabase(ctx context.Context, db *gorm.DB) (*Conn, error) {
	c, err := OpenToWrite(ctx, db)
	if err == nil && c.HasConditions() {
		return nil, fmt.Errorf("%w: it carries Where or Scopes, and this call is about the plugin's own tables, which they cannot narrow", ErrInvalidDB)
	}
	return c, err
}

// IsWriting reports whether the Conn was opened to write.
func (c *Conn) IsWriting() bool { return c.writing }

// HasConditions reports whether the caller gave Where or Scopes.
func (c *Conn) HasConditions() bool {
	_, where := c.chain.Statement.Clauses["WHERE"]
	return where || hasScopes(c.chain.Statement)
}

// addition names something but Where and Scopes that the caller's chain adds to a query, or returns "".
func (c *Conn) addition() string {
	stmt := c.chain.Statement
	for name := range stmt.Clauses {
		if name != "WHERE" && !isMarkerClause(name) {
			return name
		}
	}
	switch {
	case len(stmt.Selects) > 0, len(stmt.Omits) > 0, stmt.Distinct:
		return "Select or Omit"
	case len(stmt.Preloads) > 0, len(stmt.Joins) > 0:
		return "Preload or Joins"
	case stmt.Unscoped:
		return "Unscoped"
	case stmt.TableExpr != nil, stmt.SQL.Len() > 0:
		return "Table or Raw"
	case asksForReplica(stmt):
		return "dbresolver.Read"
	}
	return ""
}

// Statement returns a new statement with the caller's settings and none of their conditions.
func (c *Conn) Statement() *gorm.DB {
	db := c.base.Scopes()
	db.Statement.Context, db.Statement.Unscoped = c.Ctx, false
	c.chain.Statement.Settings.Range(func(key, value any) bool {
		db.Statement.Settings.Store(key, value)
		return true
	})
	if c.writing && !c.InTransaction() {
		askForPrimary(db.Statement)
	}
	return db
}

// FilteredStatement returns a new statement with the caller's conditions.
func (c *Conn) FilteredStatement() *gorm.DB {
	if !c.HasConditions() && c.addition() == "" {
		return c.Statement()
	}
	db := c.chain.WithContext(c.Ctx).Scopes()
	db.Statement.Table, db.Statement.ConnPool = "", c.base.Statement.ConnPool
	if c.writing && !c.InTransaction() {
		askForPrimary(db.Statement)
	}
	return db
}

// LatestStatement returns a new statement that sees rows committed since its transaction began.
func (c *Conn) LatestStatement() *gorm.DB {
	if c.LockClause(dialect.Latest) == "" {
		return c.Statement()
	}
	return c.Statement().Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
}

// Config is GORM's configuration, as the caller has it.
func (c *Conn) Config() *gorm.Config { return c.base.Config }

// CallerContext is the context of the caller's *gorm.DB. In a hook it is that of the call that ran the hook.
func (c *Conn) CallerContext() context.Context { return c.chain.Statement.Context }

// ContextErr is the context's error. A dial can time out on the deadline just before the context notices it.
func (c *Conn) ContextErr() error {
	if deadline, ok := c.Ctx.Deadline(); ok && c.Ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return c.Ctx.Err()
}

// WithContextErr adds the context's error, if it has ended, to another. Drivers report a cancelled context as a
// closed connection, or a finished transaction.
func (c *Conn) WithContextErr(err error) error {
	if err == nil {
		return nil
	}
	if cause := c.ContextErr(); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// Classify says what an error, which may be nil, means for the transaction that met it.
func (c *Conn) Classify(err error) dialect.Failure {
	if err == nil {
		return dialect.NotFromDatabase
	}
	return c.Dialect.Classify(err)
}
