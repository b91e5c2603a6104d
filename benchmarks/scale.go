package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

const small, large = 100_000, 1_000_000

// settleTime lets a server write out a bulk load, which would otherwise slow the first calls after it.
const settleTime = 20 * time.Second

// scale times every call at two sizes, and takes the memory of those that walk a table. The tables start
// empty and, on PostgreSQL and SQLite, are never analysed, so the first plans that are made stay in use.
func scale(b *bench, r *report) {
	c := &contest[Ticket]{bench: b, shape: tickets, changes: make([]int, large)}
	check(b.db.AutoMigrate(&Ticket{}))
	b.holdVacuum("tickets", "integration_mappings")
	other := must(integrations.FindOrCreate(b.ctx, b.db, "bench", "other"))
	for range 10 { // PostgreSQL settles on a plan after five runs
		c.grow(c.next + pageSize)
		for _, call := range c.calls(other, 1)[:5] {
			call.run()
		}
	}

	var before []float64
	for _, size := range []int{small, large} {
		c.grow(size)
		time.Sleep(settleTime)
		for i, call := range c.calls(other, *rounds) {
			log.Printf("  %d rows: %s", size, call.name)
			micros, heap := call.run()
			if size == small {
				before = append(before, micros)
				continue
			}
			r.add("µs a record, 1,000,000 mappings", call.name, micros)
			r.add("× the time at 100,000", call.name, micros/before[i])
			if call.rounds == 1 {
				r.add("Peak heap in MB, 1,000,000 rows", call.name, heap)
			}
		}
	}

	for _, size := range []int{10_000, integrations.MaxBatchSize} {
		first := c.next
		c.next += size
		for changes, outcome := range []integrations.Outcome{integrations.Created, integrations.Updated, integrations.Unchanged} {
			name := fmt.Sprintf("%d records, %v", size, outcome)
			micros, heap := call{name, 1, size, func() func() { return c.batch(outcome)(c.page(first, size, min(changes, 1))) }}.run()
			r.add("One large batch, µs a record", name, micros)
			r.add("One large batch, peak heap in kB a record", name, heap*1000/float64(size))
		}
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

func (c *contest[T]) grow(size int) {
	for c.next < size {
		n := min(size-c.next, 20_000)
		c.batch(integrations.Created)(c.page(c.next, n, 0))()
		c.next += n
	}
}

// A call is some work on a number of records.
type call struct {
	name            string
	rounds, records int
	prepare         func() (work func())
}

// run returns the median microseconds for a record, and the most megabytes of heap in use.
func (c call) run() (micros, heap float64) {
	seconds := make([]float64, c.rounds)
	for i := range seconds {
		work := c.prepare()
		runtime.GC()
		stop, start := watchHeap(), time.Now()
		work()
		seconds[i], heap = time.Since(start).Seconds(), max(heap, stop())
	}
	return median(seconds) * 1e6 / float64(c.records), heap
}

// watchHeap samples the heap, garbage included, until stop is called.
func watchHeap() (stop func() (megabytes float64)) {
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		var most uint64
		for ticks := time.Tick(5 * time.Millisecond); ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case <-ticks:
			case <-done:
				peak <- most
				return
			}
		}
	}()
	return func() float64 {
		close(done)
		return float64(<-peak) / 1e6
	}
}

// calls lists every public call. Those on some records get a page from anywhere in the table.
func (c *contest[T]) calls(other *integrations.Integration, rounds int) []call {
	stored := min(c.next, large)
	on := func(name string, n, every int, m method[T]) call {
		return call{name, rounds, n, func() func() {
			first := rand.N(stored - n + 1) //nolint:gosec // Not a secret.
			ids, rows := make([]string, n), make([]*T, n)
			for i := range ids {
				c.changes[first+i] += every
				ids[i], rows[i] = c.id(first+i), c.row(first+i, c.changes[first+i])
			}
			return m(ids, rows)
		}}
	}
	saved := func(m method[T]) method[T] {
		return func(ids []string, rows []*T) func() {
			c.batch(0)(ids, rows)()
			return m(ids, rows)
		}
	}
	fresh := func(name string, n int, m method[T]) call {
		return call{name, rounds, n, func() func() {
			c.next += n
			return m(c.page(c.next-n, n, 0))
		}}
	}
	doomed := 2*large + c.next // beyond the records that the other calls use
	walk := func(name string, work func()) call { return call{name, 1, c.next, func() func() { return work }} }
	table := integrations.Table{Name: c.name, Type: "copy"}
	backfill := func() { expect("mapped", must(migrate.Backfill(c.ctx, c.db, other, table, "id")).Mapped > 0, true) }
	return []call{
		on("resolve one", singles, 0, oneByOne(func(id string, _ *T) { must(integrations.Resolve[T](c.ctx, c.db, c.in, id)) })),
		on("resolve 500", pageSize, 0, together[T](func(ids []string) { must(integrations.ResolveMany[T](c.ctx, c.db, c.in, ids)) })),
		on("find 500 external IDs", pageSize, 0, saved(func(_ []string, rows []*T) func() {
			return func() { must(c.in.FindExternalIDs(c.ctx, c.db, rows)) }
		})),
		on("batch update", pageSize, 1, c.batch(integrations.Updated)),
		on("single update", singles, 1, c.single(integrations.Updated)),
		on("batch, nothing changed", pageSize, 0, c.batch(integrations.Unchanged)),
		fresh("batch create", pageSize, c.batch(integrations.Created)),
		fresh("single create", singles, c.single(integrations.Created)),
		on("find one external ID", singles, 0, saved(oneByOne(func(_ string, row *T) { must(c.in.FindExternalID(c.ctx, c.db, row)) }))),
		on("map, remap and unmap", singles, 0, saved(oneByOne(func(id string, row *T) {
			check(other.MapExternalID(c.ctx, c.db, id, row))
			must(other.RemapExternalID(c.ctx, c.db, id, row))
			check(other.UnmapExternalID(c.ctx, c.db, id, row))
		}))),
		{"delete", rounds, singles, func() func() {
			doomed += singles
			return saved(oneByOne(func(id string, row *T) { must(c.in.DeleteByExternalID(c.ctx, c.db, id, row)) }))(c.page(doomed, singles, 0))
		}},
		walk("orphan scan, none found", func() { expect("orphans", count(integrations.FindOrphans(c.ctx, c.db, new(T))), 0) }),
		walk("orphan scan, all found", func() { expect("orphans", count(other.FindOrphans(c.ctx, c.db, new(T))) > 0, true) }),
		walk("dangling scan, none found", func() { expect("dangling", count(integrations.FindDangling(c.ctx, c.db, new(T))), 0) }),
		walk("missing scan, all found", func() {
			expect("missing", count(c.in.FindMissing(c.ctx, c.db, new(T), func(string) bool { return false }, time.Time{})) > 0, true)
		}),
		walk("backfill", backfill),
		walk("rename type", func() { must(migrate.RenameType(c.ctx, c.db, table.Type, integrations.Table{Name: "integrations"})) }),
		walk("prune, nearly all dangling", func() {
			expect("pruned", must(integrations.PruneDangling(c.ctx, c.db, integrations.Table{Name: "integrations"})) > 0, true)
		}),
	}
}
