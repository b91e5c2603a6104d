package main

import (
	"slices"

	"github.com/gorm-integrations/integrations"
)

// targets measures the operations that have a goal.
func targets(b *bench, r *report) {
	c := newContest(b, tickets)
	operations := slices.Concat(
		[]operation{c.orphanScan()},
		c.singleOperations(),
		c.batchOperations(),
		c.batcherOperations(16, 320),
		c.batcherOperations(64, 640),
		[]operation{c.batchDelete(), c.batchClaim(), wholeSweep(b)},
		relationOperations(b),
		[]operation{wideUpdate(b), continueOnError(b)},
	)

	own := ownColumn{b}
	ownSide := newSide(b, tickets, own, b.stored)
	comparing := c.plain.upserts(func(a, b *Ticket) bool { return a.Title == b.Title && a.Status == b.Status && a.Priority == b.Priority })
	furtherBaselines := map[string][]baseline{
		"single upsert, nothing changed": {{versusComparing, c.theirs.writes(unchanged(b.singles), comparing)}},
		"batch create":                   {{versusOwn, ownSide.writes(fresh(pageSize), own.batch)}},
		"batch update":                   {{versusOwn, ownSide.writes(changed(pageSize), own.batch)}},
		"batch, nothing changed": {
			{versusOwn, ownSide.writes(unchanged(pageSize), own.batch)},
			{versusComparing, c.theirs.writes(unchanged(b.sample), comparing)},
		},
	}
	for i := range operations {
		op := &operations[i]
		op.baselines = append(op.baselines, furtherBaselines[op.name]...)
	}
	b.compare(r, "", operations)
}

// smallTable is the number of rows where the usual number would take too long to store or to list.
const smallTable = 2_500

// A Listing is a Ticket in a table that is only swept.
type Listing Ticket

var listings = numbered("listings", func(l *Listing) uint64 { return l.ID }, func(i, changes int) *Listing {
	return &Listing{Synced: synced(i, changes)}
})

// wholeSweep lists every record of a table. The plain port's table has only a sample.
func wholeSweep(b *bench) operation {
	c := newContest(b, listings)
	c.ours.seeded, c.theirs.seeded = smallTable, b.sample
	return againstPlain("whole sweep, nothing changed",
		c.ours.writes(unchanged(smallTable), c.plugin.sweep), c.theirs.writes(unchanged(b.sample), c.plain.sweep))
}

func wideUpdate(b *bench) operation {
	c := newContest(b, wides())
	c.ours.seeded, c.theirs.seeded = smallTable, smallTable
	return c.batchUpsert("60 columns, batch update", changed, c.plugin.batch(integrations.Updated))
}
