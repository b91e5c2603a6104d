package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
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

// A bench is an empty database, with one handle that has the plugin and one, for the baselines, that has not.
type bench struct {
	dbtest.Database
	ctx     context.Context //nolint:containedctx // A bench lives for one run.
	db      *gorm.DB
	bare    *gorm.DB
	in      *integrations.Integration
	redsync *redsync.Redsync
	wanted  *regexp.Regexp
}

// A failure ends a run. It is a panic so that the measured code need not thread errors through.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func withBench(ctx context.Context, kind dbtest.Kind, wanted *regexp.Regexp, fn func(*bench)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	b := &bench{ctx: ctx, wanted: wanted}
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
	client := redis.NewClient(&redis.Options{Addr: server("redis")})
	defer client.Close()
	check(client.Ping(ctx).Err())
	b.redsync = redsync.New(goredis.NewPool(client))

	// GORM's default logger, but for where it writes, and for sparing the plain port a line for each miss.
	quiet := logger.New(log.New(io.Discard, "", 0), logger.Config{
		SlowThreshold: 200 * time.Millisecond, LogLevel: logger.Warn, IgnoreRecordNotFoundError: true,
	})
	b.db, b.bare = must(gorm.Open(b.Dialector(), &gorm.Config{Logger: quiet})), must(gorm.Open(b.Dialector(), &gorm.Config{Logger: quiet}))
	defer must(b.db.DB()).Close()
	defer must(b.bare.DB()).Close()
	b.bare = b.bare.WithContext(ctx)
	check(b.db.Use(integrations.Plugin{Locker: redislock.New(client)}))
	check(migrate.Up(ctx, b.db))
	b.in = must(integrations.FindOrCreate(ctx, b.db, "bench", "bench"))
	fn(b)
	return nil
}

func server(name string) string {
	variable := "INTEGRATIONS_TEST_" + strings.ToUpper(name)
	if os.Getenv(variable) == "" {
		check(errors.New(variable + " is not set; run scripts/bench"))
	}
	return os.Getenv(variable)
}

// analyze brings the planner's statistics up to date, as the server would in time.
func (b *bench) analyze() {
	if !b.InnoDB() {
		check(b.bare.Exec(b.Pick("VACUUM ANALYZE", "", "ANALYZE")).Error)
		return
	}
	for _, table := range must(b.bare.Migrator().GetTables()) {
		check(b.bare.Exec("ANALYZE TABLE " + table).Error)
	}
}

// A contender prepares one round's input, untimed, and returns the work to time.
type contender func(round int) (work func())

// race runs the contenders in turn, in an order that rotates, and returns the seconds that each took in
// each round. A first round, not counted, warms caches.
func race(rounds int, contenders ...contender) [][]float64 {
	seconds := make([][]float64, len(contenders))
	for round := range rounds + 1 {
		for turn := range contenders {
			at := (turn + round) % len(contenders)
			work := contenders[at](round)
			runtime.GC()
			start := time.Now()
			if work(); round > 0 {
				seconds[at] = append(seconds[at], time.Since(start).Seconds())
			}
		}
	}
	return seconds
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// speedup is the median, over the rounds, of how many times faster ours was.
func speedup(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = theirs[i] / ours[i]
	}
	return median(ratios)
}

// expect ends the run if a contender did not do the work that it was timed for.
func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}
