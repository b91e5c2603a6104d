package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/gorm-integrations/integrations"
)

const listPageSize = 50

// pageCalls are the calls on some records. Stored ones come from anywhere in the table.
func (g *growing) pageCalls() []call {
	on := func(name string, n int, page func(n int) ([]string, []*Ticket), m method[Ticket]) call {
		return call{name: name, prepare: func() trial { return trial{records: n, work: m(page(n))} }}
	}
	resolveOne := oneByOne(func(id string, _ *Ticket) { must(g.resolve(id)) })
	resolveMany := func(ids []string, _ []*Ticket) func() {
		return func() { expect("rows", len(g.resolveMany(ids)), len(ids)) }
	}
	findOne := oneByOne(func(id string, row *Ticket) { expect("ID", must(g.in.FindExternalID(g.ctx, g.db, row)), id) })
	findMany := func(_ []string, rows []*Ticket) func() {
		return func() { must(g.in.FindExternalIDs(g.ctx, g.db, rows)) }
	}
	mapAndUnmap := oneByOne(func(id string, row *Ticket) {
		check(g.other.MapExternalID(g.ctx, g.db, id, row))
		must(g.other.RemapExternalID(g.ctx, g.db, id, row))
		check(g.other.UnmapExternalID(g.ctx, g.db, id, row))
	})
	deleteOne := oneByOne(func(id string, row *Ticket) {
		expectOutcome(integrations.Deleted, must(g.in.DeleteByExternalID(g.ctx, g.db, id, row)))
	})
	insert := func(_ []string, rows []*Ticket) { check(g.bare.Create(rows).Error) }
	return []call{
		on("resolve one", g.singles, g.anyPage, resolveOne),
		on("resolve 500", pageSize, g.anyPage, resolveMany),
		on("find one external ID", g.singles, g.savedPage, findOne),
		on("find 500 external IDs", pageSize, g.savedPage, findMany),
		{name: "list page with ExternalIDOf", prepare: g.listPage},
		on("batch update", pageSize, g.changedPage, g.batch(integrations.Updated)),
		on("single update", g.singles, g.changedPage, g.single(integrations.Updated)),
		on("Batcher, 16 workers, update", pageSize, g.changedPage, g.batcher(16, integrations.Updated)),
		on("batch, nothing changed", pageSize, g.anyPage, g.batch(integrations.Unchanged)),
		on("batch create", pageSize, g.nextPage, g.batch(integrations.Created)),
		on("single create", g.singles, g.nextPage, g.single(integrations.Created)),
		on("batch claim", pageSize, g.nextPage, after(insert, g.batchClaim)),
		on("map, remap and unmap", g.singles, g.savedPage, mapAndUnmap),
		on("delete", g.singles, g.passingPage, after(g.seed, deleteOne)),
		on("batch delete", pageSize, g.passingPage, after(g.seed, g.batchDelete())),
		{name: "merge", prepare: g.merges},
	}
}

func (g *growing) anyPlace(n int) int { return rand.N(g.size - n + 1) } //nolint:gosec // Not a secret.

func (g *growing) anyPage(n int) (ids []string, rows []*Ticket) {
	return g.storedPage(g.anyPlace(n), n)
}

func (g *growing) changedPage(n int) (ids []string, rows []*Ticket) {
	first := g.anyPlace(n)
	for i := first; i < first+n; i++ {
		g.changes[i]++
	}
	return g.storedPage(first, n)
}

// savedPage gives stored rows with their keys.
func (g *growing) savedPage(n int) (ids []string, rows []*Ticket) {
	ids, rows = g.anyPage(n)
	g.batch(integrations.Unchanged)(ids, rows)()
	return ids, rows
}

// listPage reads the rows from some key on, with their external IDs, in one query.
func (g *growing) listPage() trial {
	key := must(g.resolve(g.id(g.anyPlace(pageSize)))).ID
	var page []struct {
		Ticket
		ExternalID string
	}
	work := func() {
		query := g.db.WithContext(g.ctx).Model(&Ticket{}).Select("tickets.*, ? AS external_id", g.in.ExternalIDOf(&Ticket{}))
		check(query.Where("id >= ?", key).Order("id").Limit(listPageSize).Scan(&page).Error)
	}
	return trial{listPageSize, work, func() {
		expect("rows", len(page), listPageSize)
		for _, row := range page {
			expect("ID", row.ExternalID, g.id(numberOf(&row.Ticket)))
		}
	}}
}

// numberOf tells which record a ticket is.
func numberOf(t *Ticket) (number int) {
	must(fmt.Sscanf(t.Title, "Printer %d", &number))
	return number
}

// merges gives stored records other IDs, and afterwards deletes them.
func (g *growing) merges() trial {
	from, rows := g.passingPage(g.singles)
	into, _ := g.passingPage(g.singles)
	g.seed(from, rows)
	work := func() {
		for i := range from {
			expect("displaced key", must(g.in.MergeExternalID(g.ctx, g.db, from[i], into[i], &Ticket{})), "")
		}
	}
	return trial{len(from), work, func() {
		found := g.resolveMany(into)
		for i, id := range into {
			expect("the row of "+id, g.describe(found[id]), g.describe(rows[i]))
		}
		g.batchDelete()(into, rows)()
	}}
}
