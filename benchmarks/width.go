package main

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

const workers = 16

// width measures other shapes of model and of load against the plain port.
func width(b *bench, r *report) {
	widen(b, r, "UUID key", devices)
	widen(b, r, "composite key", items)
	widen(b, r, "hooks, soft delete", articles)
	widen(b, r, "60 columns", wides())
	widen(b, r, "400-character IDs", longs)
	if b.wanted.MatchString("loads") {
		loads(b, r)
	}
}

func widen[T any](b *bench, r *report, name string, s shape[T]) {
	if !b.wanted.MatchString(name) {
		return
	}
	c := newContest(b, s)
	b.analyze()
	for _, op := range c.operations() {
		seconds := c.run(*rounds, op.input(), op.methods...)
		r.add(name+", "+versusPlain, op.name, speedup(seconds[0], seconds[1]))
	}
}

// loads measures batches of other sizes, and workers that run at once.
func loads(b *bench, r *report) {
	c := newContest(b, tickets)
	b.analyze()
	add := func(name string, in input[Ticket], ours, theirs method[Ticket]) {
		seconds := c.run(*rounds, in, ours, theirs)
		r.add("Loads, "+versusPlain, name, speedup(seconds[0], seconds[1]))
	}
	plain := c.plainUpsert(nil)
	for _, size := range []int{1, 10} {
		add(fmt.Sprint("batches of ", size, ", create"), c.fresh(singles), inBatches(size, c.batch(integrations.Created)), plain)
		add(fmt.Sprint("batches of ", size, ", update"), c.stored(singles, 1), inBatches(size, c.batch(integrations.Updated)), plain)
	}
	add("a poll where 5% changed", c.stored(pageSize, 20), c.batch(integrations.Updated), plain)

	must(b.db.DB()).SetMaxIdleConns(workers) // or both would spend their time connecting
	must(b.bare.DB()).SetMaxIdleConns(workers)
	batch, single := c.batch(0), c.single(0)
	add("16 workers, disjoint batches of 100", c.fresh(workers*100), atOnce(false, batch), atOnce(false, plain))
	add("16 workers, the same batch of 100", c.fresh(100), atOnce(true, batch), atOnce(true, plain))
	add("16 workers, disjoint single upserts", c.fresh(workers*20), atOnce(false, single), atOnce(false, plain))
	add("16 workers, the same single upserts", c.fresh(20), atOnce(true, single), atOnce(true, plain))
	withoutRedis(c, r)
}

// withoutRedis compares single upserts whose Redis never answers with those whose Redis does. The mean over
// ten seconds takes in the stalls, which a median would hide.
func withoutRedis(c *contest[Ticket], r *report) {
	frozen := must(new(net.ListenConfig).Listen(c.ctx, "tcp", "127.0.0.1:0"))
	defer frozen.Close()
	client := redis.NewClient(&redis.Options{Addr: frozen.Addr().String()})
	defer client.Close()
	cutOff := must(gorm.Open(c.Dialector(), &gorm.Config{Logger: logger.Discard}))
	defer must(cutOff.DB()).Close()
	check(cutOff.Use(integrations.Plugin{Locker: redislock.New(client)}))
	var calls [2]float64
	for i, db := range []*gorm.DB{c.db, cutOff} {
		for start := time.Now(); time.Since(start) < 10*time.Second; calls[i]++ {
			c.next++
			must(c.in.UpsertByExternalID(c.ctx, db, c.id(c.next), c.row(c.next, 0), c.fields))
		}
	}
	r.add("× with Redis up", "single create, Redis frozen", calls[1]/calls[0])
}

func inBatches[T any](size int, m method[T]) method[T] {
	return func(ids []string, rows []*T) func() {
		var parts []func()
		for i := 0; i < len(ids); i += size {
			parts = append(parts, m(ids[i:i+size], rows[i:i+size]))
		}
		return func() {
			for _, part := range parts {
				part()
			}
		}
	}
}

// atOnce gives each worker a share of the records or, if they overlap, its own edit of all of them.
func atOnce(overlap bool, m method[Ticket]) method[Ticket] {
	return func(ids []string, rows []*Ticket) func() {
		works := make([]func(), workers)
		for w := range works {
			if share := len(ids) / workers; !overlap {
				works[w] = m(ids[w*share:][:share], rows[w*share:][:share])
				continue
			}
			edits := make([]*Ticket, len(rows))
			for i, row := range rows {
				edits[i] = new(*row)
				edits[i].Title += strings.Repeat("!", w)
			}
			works[w] = m(ids, edits)
		}
		return func() {
			var wg sync.WaitGroup
			for _, work := range works {
				wg.Go(work)
			}
			wg.Wait()
		}
	}
}
