package conn

// This file holds everything that depends on what GORM and its plugins do not promise: unexported fields,
// names and habits. Each has a test in gorm_test.go that fails when it changes.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

var scopesField, _ = reflect.TypeFor[gorm.Statement]().FieldByName("scopes")

// hasScopes reports whether a statement has scopes that are yet to run.
func hasScopes(stmt *gorm.Statement) bool {
	return reflect.ValueOf(stmt).Elem().FieldByIndex(scopesField.Index).Len() > 0
}

// dbresolver's names, which let the plugin steer it without importing it.
const (
	resolverCallback = "gorm:db_resolver"
	resolverRead     = "gorm:db_resolver:read"
	resolverWrite    = "gorm:db_resolver:write"
)

// isMarkerClause reports whether a clause only carries a setting, as dbresolver's do, and adds no SQL.
func isMarkerClause(name string) bool { return strings.HasPrefix(name, "gorm:") }

func asksForReplica(stmt *gorm.Statement) bool {
	_, asks := stmt.Settings.Load(resolverRead)
	return asks
}

func askForPrimary(stmt *gorm.Statement) { stmt.Settings.Store(resolverWrite, struct{}{}) }

// switchToPrimary points a handle at the primary at once. Begin runs no callbacks, and the handle of an
// AfterFind hook points at the replica that was read.
func switchToPrimary(db *gorm.DB) {
	if resolve := db.Callback().Create().Get(resolverCallback); resolve != nil {
		resolve(db)
	}
}

// IsMigratorProbe reports whether a statement is the one with which AutoMigrate starts on a table that
// exists: it reads one row, for the column types.
func IsMigratorProbe(stmt *gorm.Statement) bool {
	_, limited := stmt.Clauses["LIMIT"]
	return limited && len(stmt.Clauses) == 1 && stmt.Model == nil
}

// HasOthersCallbacks reports whether anyone but GORM, dbresolver and this plugin has a callback in a chain.
func HasOthersCallbacks(chain Chain) bool {
	for _, callback := range field(reflect.ValueOf(chain), "callbacks").Seq2() {
		if !strings.HasPrefix(field(callback, "name").String(), "gorm:") {
			return true
		}
	}
	return false
}

// OwnsTransaction reports whether a statement's transaction is the one that GORM opens around each write.
func OwnsTransaction(db *gorm.DB) bool {
	_, started := db.InstanceGet("gorm:started_transaction")
	return started
}

// ParsedSchemas returns every model that GORM has parsed for a database.
func ParsedSchemas(db *gorm.DB) (all []*schema.Schema) {
	cache := (*sync.Map)(field(reflect.ValueOf(db.Config), "cacheStore").UnsafePointer())
	for _, cached := range cache.Range {
		s, ok := cached.(*schema.Schema)
		if !ok {
			continue
		}
		// Parsing again waits for a schema that another goroutine has yet to finish.
		stmt := gorm.Statement{DB: db}
		if stmt.Parse(reflect.New(s.ModelType).Interface()) == nil {
			all = append(all, stmt.Schema)
		}
	}
	return all
}

// DialectOf returns the dialect of db.
func DialectOf(db *gorm.DB) (dialect.Dialect, error) {
	switch name := db.Name(); name {
	case "postgres":
		return dialect.Postgres(), nil
	case "mysql":
		return dialect.MySQL(isMariaDB(db.Dialector), usesReturning(db), driverZone(db.Dialector)), nil
	case "sqlite", "sqlite3":
		return dialect.SQLite(), nil
	default:
		return nil, fmt.Errorf("integrations: unsupported database %q; use PostgreSQL, MySQL, MariaDB or SQLite", name)
	}
}

// isMariaDB reads the version for which GORM's dialector has asked the server.
func isMariaDB(dialector gorm.Dialector) bool {
	return strings.Contains(field(field(reflect.ValueOf(dialector), "Config"), "ServerVersion").String(), "MariaDB")
}

// usesReturning reports whether GORM's dialector has turned RETURNING on, as it does for MariaDB unless told not to.
func usesReturning(db *gorm.DB) bool {
	return slices.Contains(db.Callback().Create().Clauses, "RETURNING")
}

// driverZone reads the zone from the DSN that GORM opened, without importing the driver. It returns nil if
// the connection came from elsewhere, or if the driver is to alter times in another way too.
func driverZone(dialector gorm.Dialector) *time.Location {
	config := field(reflect.ValueOf(dialector), "Config")
	pool, dsn, zone := field(config, "Conn"), field(config, "DSN"), field(field(config, "DSNConfig"), "Loc")
	if !pool.IsValid() || !pool.IsZero() || !zone.IsValid() || strings.Contains(dsn.String(), "timeTruncate") {
		return nil
	}
	location, _ := reflect.TypeAssert[*time.Location](zone)
	return location
}

// field returns the named field of a struct or of a pointer to one, or the zero Value if there is none.
func field(v reflect.Value, name string) reflect.Value {
	v = reflect.Indirect(v)
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}
