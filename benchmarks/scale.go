package main

import (
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"

	"github.com/gorm-integrations/integrations"
)

const small, large = 100_000, 1_000_000

// settleTime lets a server write out a bulk load, which would otherwise slow the first calls after it.
const settleTime = 20 * time.Second

// scale times every call at two sizes, and takes the memory of those that walk a table. The tables start
// empty and, on PostgreSQL and SQLite, are never analysed, so the first plans that are made stay in use.
func scale(b *bench, r *report) {
	g := &growing{plugin: plugin[Ticket]{b, tickets}, changes: map[int]int{}}
	b.holdVacuum(g.createTables()...)
	g.other = must(integrations.FindOrCreate(b.ctx, b.db, "bench", "other"))
	if len(g.wantedCalls()) > 0 {
		g.settlePlans()
		g.compareSizes(r)
	}
	g.largeBatches(r)
}

// growing is a table of tickets that only grows.
type growing struct {
	plugin[Ticket]
	other   *integrations.Integration
	size    int         // records 0 to size-1 are stored
	changes map[int]int // how often a stored record has changed
	passing int         // records used by calls that leave no row behind
}

func (g *growing) grow(size int) {
	for g.size < size {
		g.seed(g.nextPage(min(size-g.size, 20_000)))
	}
}

// nextPage gives n records that the caller must store.
func (g *growing) nextPage(n int) (ids []string, rows []*Ticket) {
	g.size += n
	return g.page(g.size-n, n, 0)
}

// passingPage gives n records that the caller must not leave stored.
func (g *growing) passingPage(n int) (ids []string, rows []*Ticket) {
	g.passing += n
	return g.page(10*large+g.passing-n, n, 0)
}

// storedPage gives n records as they are stored.
func (g *growing) storedPage(first, n int) (ids []string, rows []*Ticket) {
	for i := first; i < first+n; i++ {
		ids, rows = append(ids, g.id(i)), append(rows, g.row(i, g.changes[i]))
	}
	return ids, rows
}

func (g *growing) wantedCalls() []call {
	return slices.DeleteFunc(slices.Concat(g.pageCalls(), g.walks()), func(c call) bool { return !g.wants("", c.name) })
}

// settlePlans makes calls while the table is tiny. PostgreSQL settles on a plan after five runs.
func (g *growing) settlePlans() {
	for range 10 {
		g.grow(g.size + pageSize)
		for _, c := range g.wantedCalls() {
			if !c.walks {
				c.run(1)
			}
		}
	}
}

func (g *growing) compareSizes(r *report) {
	before := map[string]float64{}
	for _, size := range []int{small, large} {
		g.grow(size)
		time.Sleep(settleTime)
		for _, c := range g.wantedCalls() {
			log.Printf("  %d rows: %s", size, c.name)
			micros, heap := c.run(g.rounds)
			if size == small {
				before[c.name] = micros
				continue
			}
			r.add("µs a record, 1,000,000 mappings", c.name, micros)
			r.add(versusSmall, c.name, micros/before[c.name])
			if c.walks {
				r.add("Peak heap in MB, 1,000,000 rows", c.name, heap)
			}
		}
	}
}

// largeBatches creates, updates and repeats one batch. Each step needs the one before.
func (g *growing) largeBatches(r *report) {
	for _, size := range []int{10_000, integrations.MaxBatchSize} {
		name := fmt.Sprintf("one batch of %d", size)
		if !g.wants("", name) {
			continue
		}
		first := g.size
		g.size += size
		for step, outcome := range []integrations.Outcome{integrations.Created, integrations.Updated, integrations.Unchanged} {
			c := call{prepare: func() trial { return trial{records: size, work: g.batch(outcome)(g.page(first, size, min(step, 1)))} }}
			micros, heap := c.run(1)
			r.add("µs a record; peak heap in kB a record", fmt.Sprintf("%s, %v", name, outcome), micros, heap*1000/float64(size))
		}
	}
}

// A call is one row of the scale suite. Its trials need no verify if their work checks its own result.
type call struct {
	name    string
	walks   bool // over the whole table, so it runs once
	prepare contender
}

// run returns the median microseconds for a record, and the most megabytes of heap in use.
func (c call) run(rounds int) (micros, heap float64) {
	if c.walks {
		rounds = 1
	}
	seconds := make([]float64, rounds)
	for i := range seconds {
		t := c.prepare()
		runtime.GC()
		stop, start := watchHeap(), time.Now()
		t.work()
		seconds[i] = time.Since(start).Seconds() / float64(t.records)
		heap = max(heap, stop())
		if t.verify != nil {
			t.verify()
		}
	}
	return median(seconds) * 1e6, heap
}
