package main

import (
	"iter"

	"github.com/gorm-integrations/integrations"
)

const (
	pageSize   = 500
	storedRows = 20_000
	singles    = 100 // calls in one round of an operation on single records
	orphanRows = storedRows / 100
)

// A contest is the plugin and the plain port, each with the same rows stored in a table of its own.
type contest[T any] struct {
	*bench
	shape[T]
	plain   plain[T]
	next    int   // the first record that is not stored
	changes []int // how often each stored record has changed
}

func newContest[T any](b *bench, s shape[T]) *contest[T] {
	c := &contest[T]{bench: b, shape: s, plain: plain[T]{b, s}, next: storedRows + orphanRows, changes: make([]int, storedRows)}
	check(b.db.AutoMigrate(new(T)))
	check(b.bare.AutoMigrate(&PlainMapping{}))
	check(b.bare.Table(c.plain.table()).AutoMigrate(new(T)))
	b.holdVacuum(s.name, c.plain.table(), "plain_mappings", "integration_mappings") // it would hit one contender alone
	for first := 0; first < storedRows; first += pageSize {
		c.batch(integrations.Created)(s.page(first, pageSize, 0))()
		c.plain.seed(s.page(first, pageSize, 0))
	}
	for _, table := range []string{s.name, c.plain.table()} {
		_, rows := s.page(storedRows, orphanRows, 0)
		check(b.bare.Table(table).Create(rows).Error)
	}
	return c
}

// A method turns records into the work of storing or finding them.
type method[T any] func(ids []string, rows []*T) (work func())

// An input gives a round's records. Every contender asks for them, and gets its own copy.
type input[T any] func(round int) (ids []string, rows []*T)

// run races methods on an input.
func (c *contest[T]) run(rounds int, in input[T], methods ...method[T]) [][]float64 {
	contenders := make([]contender, len(methods))
	for i, m := range methods {
		contenders[i] = func(round int) func() { return m(in(round)) }
	}
	return race(rounds, contenders...)
}

// fresh gives n records that are not stored.
func (c *contest[T]) fresh(n int) input[T] {
	first := c.next
	return func(round int) ([]string, []*T) {
		c.next = max(c.next, first+(round+1)*n)
		return c.page(first+round*n, n, 0)
	}
}

// stored gives the first n records of one stored page after another, as they are stored. With every above
// zero, one record in every so many has changed.
func (c *contest[T]) stored(n, every int) input[T] {
	last := -1
	return func(round int) (ids []string, rows []*T) {
		first := round * pageSize % storedRows
		for i := first; i < first+n; i++ {
			if round != last && every > 0 && i%every == 0 {
				c.changes[i]++
			}
			ids, rows = append(ids, c.id(i)), append(rows, c.row(i, c.changes[i]))
		}
		last = round
		return ids, rows
	}
}

func records[T any](ids []string, rows []*T) []integrations.Record {
	all := make([]integrations.Record, len(ids))
	for i, id := range ids {
		all[i] = integrations.Record{ExternalID: id, Row: rows[i]}
	}
	return all
}

// batch is the plugin's batch upsert. The first record must have the given outcome.
func (c *contest[T]) batch(want integrations.Outcome) method[T] {
	return func(ids []string, rows []*T) func() {
		all := records(ids, rows)
		return func() { expectOutcome(must(c.in.UpsertManyByExternalID(c.ctx, c.db, all, c.fields))[0], want) }
	}
}

func (c *contest[T]) single(want integrations.Outcome) method[T] {
	return oneByOne(func(id string, row *T) {
		expectOutcome(must(c.in.UpsertByExternalID(c.ctx, c.db, id, row, c.fields)), want)
	})
}

// expectOutcome accepts any outcome if want is zero.
func expectOutcome(result integrations.Result, want integrations.Outcome) {
	if want != 0 {
		expect("outcome", result.Outcome, want)
	}
}

func (c *contest[T]) plainUpsert(same func(a, b *T) bool) method[T] {
	return oneByOne(func(id string, row *T) { c.plain.upsert(id, row, same) })
}

func oneByOne[T any](call func(id string, row *T)) method[T] {
	return func(ids []string, rows []*T) func() {
		return func() {
			for i, id := range ids {
				call(id, rows[i])
			}
		}
	}
}

func together[T any](call func(ids []string)) method[T] {
	return func(ids []string, _ []*T) func() { return func() { call(ids) } }
}

// An operation is one row of a report: the plugin's method, then the plain port's.
type operation[T any] struct {
	name    string
	records int
	input   func() input[T]
	methods []method[T]
}

// operations are those of the targets.
func (c *contest[T]) operations() []operation[T] {
	fresh := func(n int) func() input[T] { return func() input[T] { return c.fresh(n) } }
	stored := func(n, every int) func() input[T] { return func() input[T] { return c.stored(n, every) } }
	plainUpsert := c.plainUpsert(nil)
	return []operation[T]{
		{"orphan scan", storedRows + orphanRows, stored(0, 0), []method[T]{
			together[T](func([]string) { expect("orphans", count(integrations.FindOrphans(c.ctx, c.db, new(T))), orphanRows) }),
			together[T](func([]string) { expect("orphans", c.plain.orphans(), orphanRows) }),
		}},
		{"resolve one", singles, stored(singles, 0), []method[T]{
			oneByOne(func(id string, _ *T) { must(integrations.Resolve[T](c.ctx, c.db, c.in, id)) }),
			oneByOne(func(id string, _ *T) { must(c.plain.resolve(id)) }),
		}},
		{"resolve 500", pageSize, stored(pageSize, 0), []method[T]{
			together[T](func(ids []string) {
				expect("rows", len(must(integrations.ResolveMany[T](c.ctx, c.db, c.in, ids))), len(ids))
			}),
			together[T](func(ids []string) { expect("rows", len(c.plain.resolveMany(ids)), len(ids)) }),
		}},
		{"batch create", pageSize, fresh(pageSize), []method[T]{c.batch(integrations.Created), plainUpsert}},
		{"batch update", pageSize, stored(pageSize, 1), []method[T]{c.batch(integrations.Updated), plainUpsert}},
		{"batch, nothing changed", pageSize, stored(pageSize, 0), []method[T]{c.batch(integrations.Unchanged), plainUpsert}},
		{"single create", singles, fresh(singles), []method[T]{c.single(integrations.Created), plainUpsert}},
		{"single update", singles, stored(singles, 1), []method[T]{c.single(integrations.Updated), plainUpsert}},
		{"single upsert, nothing changed", singles, stored(singles, 0), []method[T]{c.single(integrations.Unchanged), plainUpsert}},
	}
}

func count[T any](scan iter.Seq2[T, error]) (n int) {
	for _, err := range scan {
		check(err)
		n++
	}
	return n
}
