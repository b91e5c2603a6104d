package conn

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
	"gorm.io/plugin/dbresolver"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

type (
	Book struct {
		ID      uint
		Title   string
		Shelves []Shelf `gorm:"many2many:book_shelves"`
	}
	Shelf struct{ ID uint }
	Note  struct {
		ID    uint
		Title string
	}
)

// relyOn fails the test, naming the assumption, unless it holds.
func relyOn(t *testing.T, holds bool, assumption string) {
	t.Helper()
	if !holds {
		t.Fatalf("gorm.go relies on this, which does not hold for this version of GORM or its plugins: %s", assumption)
	}
}

func openSQLite(t *testing.T) *gorm.DB {
	t.Helper()
	return dbtest.New(t, dbtest.SQLite).Open(t, gorm.Config{})
}

// openWithReplica returns a handle whose primary and replica each hold one Note, with that word as its title.
func openWithReplica(t *testing.T) *gorm.DB {
	t.Helper()
	primary, replica := openSQLite(t), openSQLite(t)
	for title, db := range map[string]*gorm.DB{"primary": primary, "replica": replica} {
		dbtest.Must(t, db.AutoMigrate(&Note{}))
		dbtest.Must(t, db.Create(&Note{Title: title}).Error)
	}
	pool, err := replica.DB()
	dbtest.Must(t, err)
	dbtest.Must(t, primary.Use(dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{dbtest.SQLite.DialectorOn(pool)}})))
	return primary
}

func readTitle(t *testing.T, db *gorm.DB) string {
	t.Helper()
	var note Note
	dbtest.Must(t, db.Take(&note).Error)
	return note.Title
}

func TestStatementKeepsItsScopesInAField(t *testing.T) {
	relyOn(t, scopesField.Type != nil && scopesField.Type.Kind() == reflect.Slice, "gorm.Statement has a slice named scopes")
	db := openSQLite(t)
	relyOn(t, hasScopes(db.Scopes(func(db *gorm.DB) *gorm.DB { return db }).Statement), "Scopes adds to Statement.scopes")
	relyOn(t, !hasScopes(db.Scopes().Where("1 = 1").Statement), "nothing else adds to Statement.scopes")
}

func TestResolversClausesAreMarkers(t *testing.T) {
	db := openWithReplica(t)
	for _, marker := range []clause.Expression{dbresolver.Read, dbresolver.Write, dbresolver.Use("other")} {
		for name := range db.Clauses(marker).Statement.Clauses {
			relyOn(t, isMarkerClause(name), "dbresolver's clause "+name+" starts with gorm:")
		}
	}
	for name := range db.Where("1 = 1").Order("id").Limit(1).Clauses(clause.Locking{}, clause.OnConflict{}).Statement.Clauses {
		relyOn(t, !isMarkerClause(name), "GORM's clause "+name+" does not start with gorm:")
	}
}

func TestResolverKeepsARequestForAReplicaInASetting(t *testing.T) {
	db := openWithReplica(t)
	relyOn(t, asksForReplica(db.Clauses(dbresolver.Read).Statement), "dbresolver.Read stores the setting "+resolverRead)
	relyOn(t, !asksForReplica(db.Clauses(dbresolver.Read, dbresolver.Write).Statement), "dbresolver.Write removes the setting "+resolverRead)
}

func TestResolverReadsFromThePrimaryOnASetting(t *testing.T) {
	db := openWithReplica(t)
	dbtest.Equal(t, readTitle(t, db), "replica")
	asking := db.Scopes()
	askForPrimary(asking.Statement)
	relyOn(t, readTitle(t, asking) == "primary", "the setting "+resolverWrite+" sends a query to the primary")
}

func TestResolversCreateCallbackSwitchesToThePrimary(t *testing.T) {
	db := openWithReplica(t)
	relyOn(t, db.Callback().Create().Get(resolverCallback) != nil, "dbresolver registers a create callback named "+resolverCallback)
	title := func(db *gorm.DB) (title string) {
		dbtest.Must(t, db.Statement.ConnPool.QueryRowContext(t.Context(), "SELECT title FROM notes").Scan(&title))
		return title
	}
	used := db.Take(&Note{})
	dbtest.Equal(t, title(used), "replica")
	switchToPrimary(used)
	relyOn(t, title(used) == "primary", "that callback points Statement.ConnPool at the primary")
}

func TestAutoMigrateProbesATableBeforeItAltersIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db := d.Open(t, gorm.Config{})
		dbtest.Exec(t, db, "CREATE TABLE notes (id bigint PRIMARY KEY)")
		errProbed := errors.New("probed")
		dbtest.Must(t, db.Callback().Row().Before("gorm:row").Register("refuse_probe", func(db *gorm.DB) {
			if db.Statement.Table == "notes" && IsMigratorProbe(db.Statement) {
				_ = db.AddError(errProbed)
			}
		}))
		relyOn(t, errors.Is(db.AutoMigrate(&Note{}), errProbed), "AutoMigrate reads a table with only a LIMIT and no model, and stops if that fails")
		relyOn(t, !db.Migrator().HasColumn(&Note{}, "title"), "AutoMigrate alters nothing before that read")

		for _, query := range []*gorm.DB{db.Table("notes"), db.Table("notes").Where("id = 1").Limit(1), db.Model(&Note{}).Select("id").Limit(1)} {
			relyOn(t, query.Scan(&[]Note{}).Error == nil, "an application's queries do not look like that read")
		}
	})
}

func TestChainListsItsCallbacksByName(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db := d.Open(t, gorm.Config{})
		creates := db.Callback().Create()
		callbacks := field(reflect.ValueOf(creates), "callbacks")
		relyOn(t, callbacks.Kind() == reflect.Slice && callbacks.Len() > 0, "a callback chain has a slice named callbacks")
		relyOn(t, field(callbacks.Index(0), "name").Kind() == reflect.String, "a callback has a string named name")
		relyOn(t, !HasOthersCallbacks(creates), "the create callbacks of GORM and its dialector start with gorm:")

		dbtest.Must(t, db.Use(dbresolver.Register(dbresolver.Config{})))
		relyOn(t, !HasOthersCallbacks(creates), "dbresolver's create callback starts with gorm:")
		dbtest.Must(t, creates.Replace(StepCreate, creates.Get(StepCreate)))
		relyOn(t, !HasOthersCallbacks(creates), "a replaced callback keeps its name")
		dbtest.Must(t, creates.Register("audit", func(*gorm.DB) {}))
		relyOn(t, HasOthersCallbacks(creates), "Register adds to the chain's callbacks")
	})
}

// Initialize passes over a callback that it cannot find, so a renamed one would otherwise show only in its effects.
func TestCallbacksHaveTheirNames(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		c := d.Open(t, gorm.Config{}).Callback()
		for chain, names := range map[Chain][]string{
			c.Query():  {StepQuery},
			c.Raw():    {stepRaw},
			c.Row():    {"gorm:row"},
			c.Create(): {StepBeforeCreate, StepCreate, StepAfterCreate},
			c.Update(): {StepBeforeUpdate, StepUpdate, StepAfterUpdate},
			c.Delete(): {StepBeforeDelete, StepDelete, StepAfterDelete},
		} {
			for _, name := range names {
				relyOn(t, chain.Get(name) != nil, "GORM has a callback named "+name)
			}
		}
	})
}

func TestWriteNotesTheTransactionThatItOpens(t *testing.T) {
	db := openSQLite(t)
	dbtest.Must(t, db.AutoMigrate(&Note{}))
	var owns bool
	dbtest.Must(t, db.Callback().Delete().Before(StepDelete).Register("look", func(db *gorm.DB) { owns = OwnsTransaction(db) }))

	dbtest.Must(t, db.Delete(&Note{ID: 1}).Error)
	relyOn(t, owns, "a write that opens a transaction sets gorm:started_transaction")
	dbtest.Must(t, db.Transaction(func(tx *gorm.DB) error { return tx.Delete(&Note{ID: 1}).Error }))
	relyOn(t, !owns, "a write in its caller's transaction does not set gorm:started_transaction")
	dbtest.Must(t, db.Session(&gorm.Session{SkipDefaultTransaction: true}).Delete(&Note{ID: 1}).Error)
	relyOn(t, !owns, "a write with no transaction does not set gorm:started_transaction")
}

func TestConfigKeepsTheParsedSchemas(t *testing.T) {
	db := openSQLite(t)
	cache := field(reflect.ValueOf(db.Config), "cacheStore")
	relyOn(t, cache.IsValid() && cache.Type().String() == "*sync.Map", "gorm.Config has a *sync.Map named cacheStore")
	relyOn(t, len(ParsedSchemas(db)) == 0, "each database has a cache of its own, which starts empty")

	dbtest.Must(t, (&gorm.Statement{DB: db}).Parse(&Book{}))
	var names []string
	for _, s := range ParsedSchemas(db.Session(&gorm.Session{NewDB: true})) {
		names = append(names, s.Name)
	}
	relyOn(t, slices.Contains(names, "Book"), "cacheStore holds each parsed model as a *schema.Schema, for every session")
	relyOn(t, slices.Contains(names, "Shelf"), "cacheStore holds the models of associations too")
}

func TestDialectorsHaveTheirNames(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db := d.Open(t, gorm.Config{})
		found, err := DialectOf(db)
		relyOn(t, err == nil, "the dialector "+db.Name()+" has a name that DialectOf knows")
		dbtest.Equal(t, reflect.TypeOf(found).Name(), d.Pick("postgres", "mysql", "sqlite"))
	})
}

func TestMySQLDialectorListsReturningAmongItsClauses(t *testing.T) {
	for _, kind := range []dbtest.Kind{dbtest.MariaDB, dbtest.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			db := dbtest.New(t, kind).Open(t, gorm.Config{})
			relyOn(t, usesReturning(db) == (kind == dbtest.MariaDB), "the create chain's Clauses have RETURNING on MariaDB, and not on MySQL")

			pool, err := db.DB()
			dbtest.Must(t, err)
			db, err = gorm.Open(mysql.New(mysql.Config{Conn: pool, DisableWithReturning: true}), &gorm.Config{Logger: logger.Discard})
			dbtest.Must(t, err)
			relyOn(t, !usesReturning(db), "DisableWithReturning keeps RETURNING out of them")
		})
	}
}

func TestMySQLDialectorKeepsItsParsedDSN(t *testing.T) {
	const dsn = "user@tcp(127.0.0.1:1)/app" // never dialled
	relyOn(t, driverZone(mysql.Open(dsn)) == time.UTC, "the dialector has Config.Conn and Config.DSNConfig.Loc, which is UTC by default")
	relyOn(t, driverZone(mysql.Open(dsn+"?loc=Local")) == time.Local, "mysql.Open parses its DSN into DSNConfig")
	relyOn(t, driverZone(mysql.New(mysql.Config{DSN: dsn + "?loc=Local"})) == time.Local, "mysql.New parses its DSN into DSNConfig")

	truncating := mysql.Open(dsn + "?timeTruncate=1s").(*mysql.Dialector)
	relyOn(t, driverZone(truncating) == nil, "Config.DSN holds the DSN")
	relyOn(t, driverZone(mysql.New(mysql.Config{DSNConfig: truncating.DSNConfig})) == nil, "mysql.New writes Config.DSN from a DSNConfig")
	relyOn(t, driverZone(mysql.New(mysql.Config{DSN: dsn, Conn: &gorm.PreparedStmtDB{}})) == nil, "Config.Conn holds a pool that came from elsewhere")
}
