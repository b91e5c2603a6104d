package main

import (
	"time"

	"github.com/gorm-integrations/integrations"
)

// An Event is a Ticket whose records have versions.
type Event Ticket

var events = numbered("events", func(e *Event) uint64 { return e.ID }, func(i, changes int) *Event {
	return &Event{Synced: synced(i, changes)}
})

// versionOperations upsert records that have versions. The plain port keeps none, which is in its favour.
func versionOperations(b *bench) []operation {
	c := newContest(b, events)
	single := func(ids []string, rows []*Event) func() {
		return c.plugin.single(integrations.Updated, integrations.AtVersion(time.Now().UnixMicro()))(ids, rows)
	}
	return []operation{
		c.singleUpsert("single update", changed, single),
		c.batchUpsert("batch create", fresh, c.plugin.versioned(integrations.Created, plainRecord)),
		c.batchUpsert("batch update", changed, c.plugin.versioned(integrations.Updated, plainRecord)),
		c.batchUpsert("batch, only the version changed", unchanged, c.plugin.versioned(integrations.Unchanged, plainRecord)),
		c.batchUpsert("batch, delivered again", changed, c.plugin.replayed(integrations.Unchanged, 0, plainRecord)),
		c.batchUpsert("batch, stale", changed, c.plugin.replayed(integrations.Stale, time.Hour, plainRecord)),
	}
}

// versioned is a batch upsert in which each record has a version of its own, later than any that is stored.
func (p plugin[T]) versioned(want integrations.Outcome, record func(id string, row *T) integrations.Record) method[T] {
	return func(ids []string, rows []*T) func() {
		return p.batchOf(want, versionsUpTo(time.Now(), len(ids), record))(ids, rows)
	}
}

// replayed is a versioned batch that has been applied, and arrives again with its versions older by an age.
func (p plugin[T]) replayed(want integrations.Outcome, age time.Duration, record func(id string, row *T) integrations.Record) method[T] {
	return func(ids []string, rows []*T) func() {
		now := time.Now()
		p.batchOf(anyOutcome, versionsUpTo(now, len(ids), record))(ids, rows)()
		return p.batchOf(want, versionsUpTo(now.Add(-age), len(ids), record))(ids, rows)
	}
}

// versionsUpTo gives the next n records versions that count up to a time.
func versionsUpTo[T any](last time.Time, n int, record func(id string, row *T) integrations.Record) func(string, *T) integrations.Record {
	version := last.UnixMicro() - int64(n)
	return func(id string, row *T) integrations.Record {
		version++
		r := record(id, row)
		r.Version = version
		return r
	}
}
