package main

import (
	"iter"
	"slices"

	"github.com/gorm-integrations/integrations"
)

// plugin is the plugin's calls on one shape.
type plugin[T any] struct {
	*bench
	shape[T]
}

// anyOutcome is expected of records whose outcomes differ, or depend on a race.
const anyOutcome integrations.Outcome = 0

func (p plugin[T]) table() string { return p.name }

func (p plugin[T]) createTables() []string {
	check(p.db.AutoMigrate(new(T)))
	return []string{p.table(), "integration_mappings"}
}

func (p plugin[T]) seed(ids []string, rows []*T) { p.batch(integrations.Created)(ids, rows)() }

func (p plugin[T]) resolve(id string) (*T, error) {
	return integrations.Resolve[T](p.ctx, p.db, p.in, id)
}

func (p plugin[T]) resolveMany(ids []string) map[string]*T {
	return must(integrations.ResolveMany[T](p.ctx, p.db, p.in, ids))
}

func (p plugin[T]) orphans() int { return count(integrations.FindOrphans(p.ctx, p.db, new(T))) }

func (p plugin[T]) single(want integrations.Outcome, opts ...integrations.Option) method[T] {
	return oneByOne(func(id string, row *T) {
		expectOutcome(want, must(p.in.UpsertByExternalID(p.ctx, p.db, id, row, p.fields, opts...)))
	})
}

func (p plugin[T]) batch(want integrations.Outcome) method[T] {
	return p.batchOf(want, plainRecord)
}

// batchOf is a batch upsert of the records that a function makes.
func (p plugin[T]) batchOf(want integrations.Outcome, record func(id string, row *T) integrations.Record) method[T] {
	return func(ids []string, rows []*T) func() {
		all := makeRecords(ids, rows, record)
		return func() { expectOutcome(want, must(p.in.UpsertManyByExternalID(p.ctx, p.db, all, p.fields))...) }
	}
}

func (p plugin[T]) batchDelete() method[T] {
	return p.batchOf(integrations.Deleted, func(id string, _ *T) integrations.Record {
		return integrations.Record{ExternalID: id, Row: new(T), Deleted: true}
	})
}

func (p plugin[T]) batchClaim(ids []string, rows []*T) func() {
	all := makeRecords(ids, rows, plainRecord)
	return func() { expectOutcome(integrations.Adopted, must(p.in.MapExternalIDs(p.ctx, p.db, all))...) }
}

// batcher is single upserts through one Batcher, which workers share.
func (p plugin[T]) batcher(workers int, want integrations.Outcome) method[T] {
	return func(ids []string, rows []*T) func() {
		batcher := must(p.in.NewBatcher(p.ctx, p.db, new(T), p.fields))
		upserts := oneByOne(func(id string, row *T) { expectOutcome(want, must(batcher.Upsert(p.ctx, plainRecord(id, row)))) })
		return byWorkers(workers, 1, upserts)(ids, rows)
	}
}

// sweep upserts a listing in which nothing changed, a page at a time, within a sweep.
func (p plugin[T]) sweep(ids []string, rows []*T) func() {
	all := makeRecords(ids, rows, plainRecord)
	return func() {
		deleted := p.inSweep(func() {
			for page := range slices.Chunk(all, pageSize) {
				expectOutcome(integrations.Unchanged, must(p.in.UpsertManyByExternalID(p.ctx, p.db, page, p.fields))...)
			}
		})
		expect("deleted", deleted, 0)
	}
}

func (p plugin[T]) inSweep(list func()) (deleted int) {
	sweep := must(p.in.BeginSweep(p.ctx, p.db, new(T)))
	list()
	return int(must(p.in.FinishSweep(p.ctx, p.db, new(T), sweep)))
}

func plainRecord[T any](id string, row *T) integrations.Record {
	return integrations.Record{ExternalID: id, Row: row}
}

func makeRecords[T any](ids []string, rows []*T, record func(id string, row *T) integrations.Record) []integrations.Record {
	all := make([]integrations.Record, len(ids))
	for i, id := range ids {
		all[i] = record(id, rows[i])
	}
	return all
}

func expectOutcome(want integrations.Outcome, results ...integrations.Result) {
	if want == anyOutcome {
		return
	}
	for _, result := range results {
		expect("outcome", result.Outcome, want)
	}
}

func count[T any](scan iter.Seq2[T, error]) (n int) {
	for _, err := range scan {
		check(err)
		n++
	}
	return n
}
