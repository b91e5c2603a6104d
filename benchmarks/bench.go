package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/locker/redislock"
	"github.com/gorm-integrations/integrations/migrate"
)

// poolSize is how many connections a handle may open. It keeps them all, or workers would spend their time connecting.
const poolSize = 16

// A bench is an empty database, with one handle that has the plugin and one, for the baselines, that has not.
type bench struct {
	dbtest.Database
	suite
	// Every contender runs under ctx. It can be cancelled, as a request's can, which costs the drivers some work.
	ctx     context.Context //nolint:containedctx // A bench lives for one run.
	db      *gorm.DB
	bare    *gorm.DB
	in      *integrations.Integration
	redis   *redis.Client
	redsync *redsync.Redsync
	wanted  *regexp.Regexp

	databaseProxy, redisProxy *proxy // nil unless the suite is proxied; SQLite has none
}

// measureDatabase runs a suite on a database of its own.
func measureDatabase(ctx context.Context, kind dbtest.Kind, s suite, wanted *regexp.Regexp, r *report) (err error) {
	defer catch(&err)
	b := &bench{suite: s, ctx: ctx, wanted: wanted}
	if kind == dbtest.SQLite {
		dir := must(os.MkdirTemp("", "benchmarks"))
		defer os.RemoveAll(dir)
		b.Database = dbtest.Database{Kind: kind, DSN: filepath.Join(dir, "bench.db") + "?_journal_mode=WAL"}
	} else {
		d, drop, err := dbtest.Create(kind, server(string(kind)))
		check(err)
		defer func() { check(drop()) }()
		b.Database = d
	}

	redisAddress := server("redis")
	if s.proxied {
		b.redisProxy = newProxy(ctx, redisAddress, s.delay)
		defer b.redisProxy.close()
		redisAddress = b.redisProxy.address
	}
	if s.proxied && kind != dbtest.SQLite {
		address := addressOf(b.Database)
		b.databaseProxy = newProxy(ctx, address, s.delay)
		defer b.databaseProxy.close()
		b.DSN = strings.Replace(b.DSN, address, b.databaseProxy.address, 1)
	}

	b.redis = redis.NewClient(&redis.Options{Addr: redisAddress})
	defer b.redis.Close()
	check(b.redis.Ping(ctx).Err())
	b.redsync = redsync.New(goredis.NewPool(b.redis))

	b.db, b.bare = b.open(), b.open().WithContext(ctx)
	defer must(b.db.DB()).Close()
	defer must(b.bare.DB()).Close()
	check(b.db.Use(integrations.Plugin{Locker: redislock.New(b.redis)}))
	check(migrate.Up(ctx, b.db))
	b.in = must(integrations.FindOrCreate(ctx, b.db, "bench", "bench"))
	s.measure(b, r)
	return nil
}

// open returns a handle with a pool of its own.
func (b *bench) open() *gorm.DB {
	// GORM's default logger, but for where it writes, and for sparing the plain port a line for each miss.
	quiet := logger.New(log.New(io.Discard, "", 0), logger.Config{
		SlowThreshold: 200 * time.Millisecond, LogLevel: logger.Warn, IgnoreRecordNotFoundError: true,
	})
	db := must(gorm.Open(b.Dialector(), &gorm.Config{Logger: quiet}))
	pool := must(db.DB())
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	return db
}

func server(name string) string {
	variable := "INTEGRATIONS_TEST_" + strings.ToUpper(name)
	if os.Getenv(variable) == "" {
		check(errors.New(variable + " is not set; run scripts/bench"))
	}
	return os.Getenv(variable)
}

// wants reports whether the -run flag selects an operation. The group may be empty.
func (b *bench) wants(group, name string) bool {
	return b.wanted.MatchString(name) || group != "" && b.wanted.MatchString(group+": "+name)
}

// analyze brings the planner's statistics up to date, as the server would in time.
func (b *bench) analyze(tables ...string) {
	for _, table := range tables {
		check(b.bare.Exec(b.Pick("VACUUM ANALYZE ", "ANALYZE TABLE ", "ANALYZE ") + table).Error)
	}
}

// holdVacuum turns PostgreSQL's autovacuum off for some tables.
func (b *bench) holdVacuum(tables ...string) {
	for _, table := range tables {
		if b.Kind == dbtest.Postgres {
			check(b.bare.Exec("ALTER TABLE " + table + " SET (autovacuum_enabled = false)").Error)
		}
	}
}

func (b *bench) countRows(table string) int {
	var n int64
	check(b.bare.Table(table).Count(&n).Error)
	return int(n)
}
