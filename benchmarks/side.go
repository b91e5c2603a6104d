package main

// A store is one way of keeping records: the plugin's, or a baseline's.
type store[T any] interface {
	// createTables returns the name of every table that the store writes.
	createTables() []string
	// table names the one that has a row for each record.
	table() string
	seed(ids []string, rows []*T)
	resolveMany(ids []string) map[string]*T
}

// A side is a store, with a ledger to check it against.
type side[T any] struct {
	*bench
	shape[T]
	ledger
	store store[T]
	ready bool
}

func newSide[T any](b *bench, s shape[T], st store[T], seeded int) *side[T] {
	return &side[T]{bench: b, shape: s, store: st, ledger: ledger{seeded: seeded, absent: map[int]bool{}}}
}

// setUp creates and fills the tables, unless it has done so.
func (s *side[T]) setUp() {
	if s.ready {
		return
	}
	s.ready = true
	tables := s.store.createTables()
	s.holdVacuum(tables...) // it would hit one contender alone
	for s.rows < s.seeded {
		s.store.seed(s.records(s.pick(fresh(min(s.seeded-s.rows, 2*pageSize)))))
	}
	s.analyze(tables...)
}

func (s *side[T]) pick(in input) (numbers []int) {
	s.setUp()
	return in(&s.ledger)
}

// records makes some records as the ledger has them.
func (s *side[T]) records(numbers []int) (ids []string, rows []*T) {
	for _, i := range numbers {
		ids, rows = append(ids, s.id(i)), append(rows, s.row(i, s.changes[i]))
	}
	return ids, rows
}

// writes is a contender that gives its input to a method, and then reads back what was stored.
func (s *side[T]) writes(in input, m method[T]) contender {
	return func() trial {
		numbers := s.pick(in)
		ids, rows := s.records(numbers)
		return trial{len(ids), m(ids, rows), func() {
			s.expectRecords(numbers, s.store.resolveMany(ids))
			s.expectRowCount()
		}}
	}
}

// reads is a contender that looks up n stored records.
func (s *side[T]) reads(n int, find func(ids []string) map[string]*T) contender {
	return func() trial {
		numbers := s.pick(unchanged(n))
		ids, _ := s.records(numbers)
		var found map[string]*T
		return trial{n, func() { found = find(ids) }, func() { s.expectRecords(numbers, found) }}
	}
}

// scans is a contender that counts orphans, of which it makes one for each hundred records.
func (s *side[T]) scans(countOrphans func() int) contender {
	var orphans []*T
	return func() trial {
		if orphans == nil {
			_, orphans = s.records(s.pick(doomed(s.seeded / 100)))
			s.insert(orphans)
			s.rows += len(orphans)
		}
		var found int
		return trial{s.rows, func() { found = countOrphans() }, func() { expect("orphans", found, len(orphans)) }}
	}
}

// insert saves rows as the application would, with no mappings.
func (s *side[T]) insert(rows []*T) { check(s.bare.Table(s.store.table()).Create(rows).Error) }

func (s *side[T]) expectRecords(numbers []int, found map[string]*T) {
	for _, i := range numbers {
		var want *T
		if !s.absent[i] {
			want = s.row(i, s.changes[i])
		}
		expect("ID "+s.id(i)+" in "+s.store.table(), s.describe(found[s.id(i)]), s.describe(want))
	}
}

func (s *side[T]) expectRowCount() {
	expect("rows in "+s.store.table(), s.countRows(s.store.table()), s.rows)
}
