// Package store runs the plugin's statements through GORM: on the mapping table, on users' tables, and in
// transactions. It decides no outcome; the root package and migrate do.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// The root package exports and documents these.
var (
	ErrPluginNotRegistered = errors.New("integrations: the plugin is not registered; call db.Use(integrations.Plugin{})")
	ErrNotMigrated         = errors.New("integrations: the tables are not ready")
	ErrInvalidDB           = errors.New("integrations: invalid *gorm.DB")
	ErrInvalidIntegration  = errors.New("integrations: invalid integration")
	ErrRetryTransaction    = errors.New("integrations: the transaction lost to a concurrent one; roll it back and run it again")
)

// A Store is the plugin's state for one database. It registers as a second plugin, because GORM keeps the
// user's Plugin by value.
type Store struct {
	Dialect                dialect.Dialect
	Traits                 dialect.Traits
	Integrations, Mappings dialect.Name
	Collation              string
	MaxIDLength            int

	mappings     string // quoted
	mappingTable dialect.Table
	models       sync.Map // reflect.Type to *model.Model
	tables       sync.Map // *model.Model to *Table
	statements   statementCache
	writer       chan struct{} // held by the plugin's open transaction, on a database with a single writer
}

const pluginName = "integrations:store"

// New returns a Store for tables of the given names.
func New(d dialect.Dialect, integrations, mappings string) *Store {
	s := &Store{
		Dialect:      d,
		Traits:       d.Traits(),
		Integrations: dialect.ParseName(integrations),
		Mappings:     dialect.ParseName(mappings),
		statements:   statementCache{byText: map[statementKey]*sql.Stmt{}},
		writer:       make(chan struct{}, 1),
	}
	s.mappings, s.mappingTable = s.Mappings.Quoted(d), newMappingTable(d, s.Mappings)
	return s
}

// Of returns the Store of db, or nil if the plugin is not registered.
func Of(db *gorm.DB) *Store {
	s, _ := db.Plugins[pluginName].(*Store)
	return s
}

// Name implements [gorm.Plugin].
func (*Store) Name() string { return pluginName }

// A Session is one call's use of a database, in a transaction or not.
type Session struct {
	*Store
	Ctx context.Context //nolint:containedctx // A Session lives for one call.

	chain   *gorm.DB // as the caller gave it
	base    *gorm.DB // with none of the caller's conditions
	primary bool
	noGaps  bool
}

// Open starts a Session that reads. The caller's conditions apply to its queries on their tables.
func Open(ctx context.Context, db *gorm.DB) (*Session, error) {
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
	store := Of(db)
	if store == nil {
		return nil, ErrPluginNotRegistered
	}
	// Scopes with no arguments gives the statement that the caller's next method would build on.
	return &Session{Store: store, Ctx: ctx, chain: db.Scopes(), base: db.Session(&gorm.Session{NewDB: true, Context: ctx})}, nil
}

// OpenToWrite starts a Session that reads only from the primary. It refuses conditions, since to ignore a
// tenant filter silently would be unsafe.
func OpenToWrite(ctx context.Context, db *gorm.DB) (*Session, error) {
	s, err := Open(ctx, db)
	if err != nil {
		return nil, err
	}
	if condition := s.condition(); condition != "" {
		return nil, fmt.Errorf("%w: it carries conditions (%s), which this call cannot apply; "+
			"pass db.Session(&gorm.Session{NewDB: true}) to drop them", ErrInvalidDB, condition)
	}
	s.primary = true
	return s, nil
}

var scopesField, _ = reflect.TypeFor[gorm.Statement]().FieldByName("scopes")

// condition names something that the caller's chain adds to a query, or returns "".
func (s *Session) condition() string {
	stmt := s.chain.Statement
	for name := range stmt.Clauses {
		if !strings.HasPrefix(name, "gorm:") {
			return name
		}
	}
	_, replica := stmt.Settings.Load("gorm:db_resolver:read")
	switch {
	case len(stmt.Selects) > 0, len(stmt.Omits) > 0, stmt.Distinct:
		return "Select or Omit"
	case len(stmt.Preloads) > 0, len(stmt.Joins) > 0:
		return "Preload or Joins"
	case stmt.Unscoped:
		return "Unscoped"
	case stmt.TableExpr != nil, stmt.SQL.Len() > 0:
		return "Table or Raw"
	case reflect.ValueOf(stmt).Elem().FieldByIndex(scopesField.Index).Len() > 0:
		return "Scopes"
	case replica:
		return "dbresolver.Read"
	}
	return ""
}

// DB returns a new statement with the caller's settings and none of their conditions.
func (s *Session) DB() *gorm.DB {
	db := s.base.Scopes()
	db.Statement.Context, db.Statement.Unscoped = s.Ctx, false
	s.chain.Statement.Settings.Range(func(key, value any) bool {
		db.Statement.Settings.Store(key, value)
		return true
	})
	if s.primary && !s.InTransaction() {
		db.Statement.Settings.Store("gorm:db_resolver:write", struct{}{})
	}
	return db
}

// filtered returns a new statement with the caller's conditions.
func (s *Session) filtered() *gorm.DB {
	if s.primary || s.condition() == "" {
		return s.DB()
	}
	db := s.chain.WithContext(s.Ctx).Scopes()
	db.Statement.Table = ""
	return db
}

// Config is GORM's configuration, as the caller has it.
func (s *Session) Config() *gorm.Config { return s.base.Config }

// CallerContext is the context of the caller's *gorm.DB. In a hook it is that of the call that ran the hook.
func (s *Session) CallerContext() context.Context { return s.chain.Statement.Context }
