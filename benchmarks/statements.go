package main

import (
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

// statements counts what each call sends. BEGIN, COMMIT and preparing a statement are round trips, but are
// not counted as statements.
func statements(b *bench, r *report) {
	log := &dbtest.Log{}
	b.db, b.bare = b.db.Session(&gorm.Session{Logger: log}), b.bare.Session(&gorm.Session{Logger: log})
	tally := func(group, name string, c contender, calls int) {
		if !b.wants(group, name) {
			return
		}
		c().work() // to read the catalog and prepare statements
		t := c()
		b.takeCounts(log, 1)
		t.work()
		r.add("Statements; round trips to the database; to Redis: "+group, name, b.takeCounts(log, calls)...)
		t.verify()
	}
	tallyPlugin := func(group string, singles, batches []operation) {
		for _, op := range singles {
			tally(group, op.name, op.ours, b.singles)
		}
		for _, op := range batches {
			tally(group, op.name, op.ours, 1)
		}
	}

	c, hooked := newContest(b, tickets), newContest(b, articles)
	tallyPlugin("no hooks", c.singleOperations(), slices.Concat(
		c.batchOperations(),
		[]operation{c.batchDelete(), c.batchClaim(), c.orphanScan(), wholeSweep(b)},
		relationOperations(b),
		[]operation{wideUpdate(b), continueOnError(b)},
	))
	tallyPlugin("hooks", hooked.singleOperations(), hooked.batchOperations())
	for _, op := range c.singleOperations() {
		tally("plain port", op.name, op.baselines[0].contender, b.singles)
	}
}

// takeCounts returns the statements and round trips for each of the calls made since it was last called.
func (b *bench) takeCounts(log *dbtest.Log, calls int) []float64 {
	var counts []float64
	for _, n := range []int{len(log.Statements()), b.databaseProxy.takeRoundTrips(), b.redisProxy.takeRoundTrips()} {
		counts = append(counts, float64(n)/float64(calls))
	}
	return counts
}
