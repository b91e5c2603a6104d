package main

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

const loadWorkers = 16

// loads measures batches of other sizes, and workers that run at once.
func loads(b *bench, r *report) {
	s := tickets
	s.summary = func(t *Ticket) string { // of workers that edit one record, any may be the last
		unedited := t.Synced
		unedited.Title = strings.TrimRight(t.Title, "!")
		return unedited.summary("ticket")
	}
	c := newContest(b, s)
	var operations []operation
	for _, size := range []int{1, 10} {
		operations = append(operations,
			c.singleUpsert(fmt.Sprint("batches of ", size, ", create"), fresh, inBatches(size, c.plugin.batch(integrations.Created))),
			c.singleUpsert(fmt.Sprint("batches of ", size, ", update"), changed, inBatches(size, c.plugin.batch(integrations.Updated))))
	}
	batch, single, plain := c.plugin.batch(anyOutcome), c.plugin.single(anyOutcome), c.plain.upserts(nil)
	plainDisjoint := c.theirs.writes(fresh(loadWorkers*10), byWorkers(loadWorkers, 1, plain))
	plainOverlapping := c.theirs.writes(fresh(10), byEveryWorker(plain))
	operations = append(operations,
		c.singleUpsert("Batcher, one worker, update", changed, c.plugin.batcher(1, integrations.Updated)),
		c.batchUpsert("a poll where 5% changed", func(n int) input { return partlyChanged(n, 20) }, batch),
		againstPlain("16 workers, disjoint batches of 100", c.ours.writes(fresh(loadWorkers*100), byWorkers(loadWorkers, 100, batch)), plainDisjoint),
		againstPlain("16 workers, the same batch of 100", c.ours.writes(fresh(100), byEveryWorker(batch)), plainOverlapping),
		againstPlain("16 workers, disjoint single upserts", c.ours.writes(fresh(loadWorkers*10), byWorkers(loadWorkers, 1, single)), plainDisjoint),
		againstPlain("16 workers, the same single upserts", c.ours.writes(fresh(10), byEveryWorker(single)), plainOverlapping),
	)
	b.compare(r, "loads", operations)
	if name := "single create, Redis frozen"; b.wants("loads", name) {
		r.add("× with Redis up", name, withoutRedis(c.ours))
	}
}

// byEveryWorker gives each worker its own edit of all the records.
func byEveryWorker(m method[Ticket]) method[Ticket] {
	return func(ids []string, rows []*Ticket) func() {
		parts := make([]func(), loadWorkers)
		for w := range parts {
			edits := make([]*Ticket, len(rows))
			for i, row := range rows {
				edits[i] = new(*row)
				edits[i].Title += strings.Repeat("!", w)
			}
			parts[w] = m(ids, edits)
		}
		return func() { share(loadWorkers, parts) }
	}
}

// withoutRedis compares single upserts whose Redis never answers with those whose Redis does. The locker
// stalls once in about five seconds, so it takes the mean over that long: a median would hide the stall.
func withoutRedis(s *side[Ticket]) float64 {
	frozen := must(new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0"))
	defer frozen.Close()
	client := redis.NewClient(&redis.Options{Addr: frozen.Addr().String()})
	defer client.Close()
	cutOff := *s.bench
	cutOff.db = s.open()
	defer must(cutOff.db.DB()).Close()
	check(cutOff.db.Use(integrations.Plugin{Locker: redislock.New(client)}))

	s.setUp()
	rate := func(b *bench, period time.Duration) float64 {
		create := plugin[Ticket]{b, s.shape}.single(integrations.Created)
		calls, start := 0, time.Now()
		for ; time.Since(start) < period; calls++ {
			create(s.records(s.pick(fresh(1))))()
		}
		return float64(calls) / time.Since(start).Seconds()
	}
	ratio := rate(&cutOff, 5*time.Second) / rate(s.bench, time.Second)
	s.expectRowCount()
	return ratio
}
