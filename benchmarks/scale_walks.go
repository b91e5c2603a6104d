package main

import (
	"sync"
	"time"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/migrate"
)

// A Copy has the key of a ticket. Its mappings are backfilled, renamed to those of a Remnant, and pruned.
type Copy struct {
	ID uint64 `gorm:"autoIncrement:false"`
}

// A Remnant's table has one row.
type Remnant Copy

// walks are the calls on a whole table.
func (g *growing) walks() []call {
	walk := func(name string, work func(), needs ...func()) call {
		return call{name: name, walks: true, prepare: func() trial {
			for _, step := range needs {
				step()
			}
			return trial{records: g.size, work: work}
		}}
	}
	nothingSeen := func(string) bool { return false }
	addUnlisted := func() { g.seed(g.passingPage(g.size / 100)) }
	copyKeys := sync.OnceFunc(g.copyKeys)
	backfill := sync.OnceFunc(func() {
		expect("mapped", int(must(migrate.Backfill(g.ctx, g.db, g.other, &Copy{}, "id")).Mapped), g.size)
	})
	rename := sync.OnceFunc(func() { expect("renamed", int(must(migrate.RenameType(g.ctx, g.db, "copies", &Remnant{}))), g.size) })
	prune := func() { expect("pruned", int(must(integrations.PruneDangling(g.ctx, g.db, &Remnant{}))), g.size-1) }
	return []call{
		walk("orphan scan, none found", func() { expect("orphans", g.orphans(), 0) }),
		walk("orphan scan, all found", func() { expect("orphans", count(g.other.FindOrphans(g.ctx, g.db, &Ticket{})), g.size) }),
		walk("dangling scan, none found", func() { expect("dangling", count(integrations.FindDangling(g.ctx, g.db, &Ticket{})), 0) }),
		walk("missing scan, all found", func() {
			expect("missing", count(g.in.FindMissing(g.ctx, g.db, &Ticket{}, nothingSeen, time.Time{})), g.size)
		}),
		walk("whole sweep, nothing changed", func() { expect("deleted", g.inSweep(g.upsertAll), 0) }),
		walk("whole sweep by MarkSeen, 1% deleted", func() { expect("deleted", g.inSweep(g.markAllSeen), g.size/100) }, addUnlisted),
		walk("backfill", backfill, copyKeys),
		walk("rename type", rename, copyKeys, backfill),
		walk("prune, nearly all dangling", prune, copyKeys, backfill, rename),
	}
}

// upsertAll makes each page as it goes, so that the heap holds one page and not the listing.
func (g *growing) upsertAll() {
	for first := 0; first < g.size; first += pageSize {
		g.batch(integrations.Unchanged)(g.storedPage(first, min(pageSize, g.size-first)))()
	}
}

func (g *growing) markAllSeen() {
	ids := make([]string, 0, pageSize)
	for i := range g.size {
		ids = append(ids, g.id(i))
		if len(ids) == pageSize || i == g.size-1 {
			check(g.in.MarkSeen(g.ctx, g.db, &Ticket{}, ids))
			ids = ids[:0]
		}
	}
}

// copyKeys gives every ticket a Copy and one a Remnant, and removes the mappings that either had.
func (g *growing) copyKeys() {
	check(g.bare.AutoMigrate(&Copy{}, &Remnant{}))
	for _, table := range []string{"copies", "remnants"} {
		check(g.bare.Exec("DELETE FROM " + table).Error)
		check(g.bare.Exec("DELETE FROM integration_mappings WHERE integration_id = ? AND internal_type = ?", g.other.ID, table).Error)
	}
	g.holdVacuum("copies")
	check(g.bare.Exec("INSERT INTO copies (id) SELECT id FROM tickets").Error)
	check(g.bare.Exec("INSERT INTO remnants (id) SELECT MIN(id) FROM tickets").Error)
}
