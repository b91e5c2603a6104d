package main

import (
	"fmt"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/dbtest"
)

// A contest is the plugin and the plain port on one shape, each with a table of its own.
type contest[T any] struct {
	*bench
	plugin       plugin[T]
	plain        plain[T]
	ours, theirs *side[T]
}

func newContest[T any](b *bench, s shape[T]) *contest[T] {
	c := &contest[T]{bench: b, plugin: plugin[T]{b, s}, plain: plain[T]{b, s}}
	c.ours, c.theirs = newSide(b, s, c.plugin, b.stored), newSide(b, s, c.plain, b.stored)
	return c
}

// singleUpsert races a method with the plain port's upserts, on the same number of records.
func (c *contest[T]) singleUpsert(name string, in func(n int) input, m method[T]) operation {
	return againstPlain(name, c.ours.writes(in(c.singles), m), c.theirs.writes(in(c.singles), c.plain.upserts(nil)))
}

// batchUpsert races a method on a page with the plain port's upserts on a sample.
func (c *contest[T]) batchUpsert(name string, in func(n int) input, m method[T]) operation {
	return againstPlain(name, c.ours.writes(in(pageSize), m), c.theirs.writes(in(c.sample), c.plain.upserts(nil)))
}

// singleOperations make a call for each record.
func (c *contest[T]) singleOperations() []operation {
	return []operation{
		c.singleUpsert("single create", fresh, c.plugin.single(integrations.Created)),
		c.singleUpsert("single update", changed, c.plugin.single(integrations.Updated)),
		c.singleUpsert("single upsert, nothing changed", unchanged, c.plugin.single(integrations.Unchanged)),
		againstPlain("resolve one", c.ours.reads(c.singles, eachID(c.plugin.resolve)), c.theirs.reads(c.singles, eachID(c.plain.resolve))),
	}
}

// batchOperations make one call for a page.
func (c *contest[T]) batchOperations() []operation {
	return []operation{
		againstPlain("resolve 500", c.ours.reads(pageSize, c.plugin.resolveMany), c.theirs.reads(pageSize, c.plain.resolveMany)),
		c.batchUpsert("batch create", fresh, c.plugin.batch(integrations.Created)),
		c.batchUpsert("batch update", changed, c.plugin.batch(integrations.Updated)),
		c.batchUpsert("batch, nothing changed", unchanged, c.plugin.batch(integrations.Unchanged)),
	}
}

func (c *contest[T]) orphanScan() operation {
	return againstPlain("orphan scan", c.ours.scans(c.plugin.orphans), c.theirs.scans(c.plain.orphans))
}

func (c *contest[T]) batchDelete() operation {
	return againstPlain("batch delete",
		c.ours.writes(doomed(pageSize), after(c.plugin.seed, c.plugin.batchDelete())),
		c.theirs.writes(doomed(c.sample), after(c.plain.seed, oneByOne(func(id string, _ *T) { c.plain.remove(id) }))))
}

func (c *contest[T]) batchClaim() operation {
	return againstPlain("batch claim",
		c.ours.writes(fresh(pageSize), after(func(_ []string, rows []*T) { c.ours.insert(rows) }, c.plugin.batchClaim)),
		c.theirs.writes(fresh(c.sample), after(func(_ []string, rows []*T) { c.theirs.insert(rows) }, oneByOne(c.plain.claim))))
}

// batcherOperations race workers that share a Batcher with as many that call the plain port.
func (c *contest[T]) batcherOperations(workers, calls int) []operation {
	if c.Kind == dbtest.SQLite {
		calls *= 3 // A blocked writer sleeps for up to 100 ms, and the last such sleep would weigh on a short round.
	}
	plain := byWorkers(workers, 1, c.plain.upserts(nil))
	op := func(verb string, in input, want integrations.Outcome) operation {
		name := fmt.Sprintf("Batcher, %d workers, %s", workers, verb)
		return againstPlain(name, c.ours.writes(in, c.plugin.batcher(workers, want)), c.theirs.writes(in, plain))
	}
	return []operation{op("create", fresh(calls), integrations.Created), op("update", changed(calls), integrations.Updated)}
}
