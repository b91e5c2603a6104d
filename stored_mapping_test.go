package integrations_test

// These tests are about what a mapping keeps, and about mappings that something other than the plugin has written.

import (
	"testing"
	"time"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// onlyMapping returns the one mapping that there is.
func (a *app) onlyMapping() integrations.IntegrationMapping {
	a.Helper()
	var all []integrations.IntegrationMapping
	Must(a, a.db.Find(&all).Error)
	Equal(a, len(all), 1)
	return all[0]
}

// backdate sets a time of every mapping to one long ago, which it returns.
func (a *app) backdate(column string) time.Time {
	a.Helper()
	longAgo := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	Must(a, a.db.Exec("UPDATE integration_mappings SET "+column+" = ?", longAgo).Error)
	return longAgo
}

func TestLaterDeleteMakesATombstoneYoungAgain(t *testing.T) {
	each(t, func(a *app) {
		a.remove("a", &Ticket{}, deleted, at(10))
		longAgo := a.backdate("tombstoned_at")
		a.remove("a", &Ticket{}, deleted, at(10))
		Equal(a, a.onlyMapping().TombstonedAt.UTC(), longAgo)
		a.remove("a", &Ticket{}, deleted, at(20))
		Equal(a, a.onlyMapping().TombstonedAt.After(longAgo), true)
	})
}

func TestMappingThatReplacesATombstoneIsNew(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created, at(1))
		longAgo := a.backdate("created_at")
		a.put("a", "b", updated, at(2))
		a.remove("a", &Ticket{}, deleted, at(3))
		Equal(a, a.onlyMapping().CreatedAt.UTC(), longAgo)
		a.put("a", "c", restored, at(4))
		Equal(a, a.onlyMapping().CreatedAt.After(longAgo), true)
	})
}

func TestSnapshotDropsTheVersionsOfOlderPatches(t *testing.T) {
	each(t, func(a *app) {
		patchAt(a, "a", 10, created, "Title")
		Equal(a, a.onlyMapping().Patches != nil, true)
		snapshotAt(a, "a", 20, updated)
		Equal(a, a.onlyMapping().Patches, nil)
	})
}

func TestSweptRecordKeepsTheVersionsOfItsPatches(t *testing.T) {
	each(t, func(a *app) {
		snapshotAt(a, "a", 10, created)
		patchAt(a, "a", 30, updated, "Title")
		beginSweep(a, &Ticket{}).deletes(1, integrations.MaxDeleted(1))
		patchAt(a, "a", 20, stale, "Title")
		patchAt(a, "a", 20, restored, "Status")
	})
}

// A release that knows only stored format 1 raises the version, and leaves the patches' versions as they were.
func TestVersionFromAnEarlierReleaseOutranksPatches(t *testing.T) {
	each(t, func(a *app) {
		snapshotAt(a, "a", 10, created)
		patchAt(a, "a", 20, updated, "Title")
		Exec(a, a.db, "UPDATE integration_mappings SET version = 40")
		patchAt(a, "a", 30, stale, "Status")
		patchAt(a, "a", 40, updated, "Status")
	})
}

func TestStoredCycleOfMergesResolvesToNothing(t *testing.T) {
	each(t, func(a *app) {
		a.put("c", "c", created)
		mergeTickets(a, "a", "b", nil)
		mergeTickets(a, "b", "c", nil)
		Exec(a, a.db, "UPDATE integration_mappings SET merged_into = 'a' WHERE external_id = 'b'")
		Equal(a, a.found(a.db, "a", "b", "c"), []string{"c"})
	})
}
