package integrations

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// patientRounds is how many rounds a record waits for a parent that its foreign key can do without. After
// those it is written with NULL, and gets the key at the end, so that a long chain does not take a round for each link.
const patientRounds = 2 * (maxNesting + 1)

// A schedule hands out a graph's nodes in rounds, each after all that it must wait for.
type schedule struct {
	candidates []*node           // to look at for the next round
	parked     map[*node][]*node // by the node that they wait for
	rounds     int
	// impatient means that nodes no longer wait for parents whose foreign keys can be NULL.
	impatient bool
}

// newSchedule notes what each node must wait for: the records of an ID keep their order, a child follows its
// owner, a record its parent, and a delete all that has used its row.
func newSchedule(order []*node) *schedule {
	s := &schedule{parked: map[*node][]*node{}}
	writers := map[*mapping.Entry]*entryWriters{}
	for _, n := range order {
		if n.work == nil {
			continue
		}
		if writers[n.work.entry] == nil {
			writers[n.work.entry], s.candidates = &entryWriters{}, append(s.candidates, n)
		}
		writers[n.work.entry].add(n)
	}
	users := map[*mapping.Entry][]*node{}
	for _, n := range order {
		if n.work == nil {
			continue
		}
		if n.isChild() {
			n.waitsFor = append(n.waitsFor, n.via.owner)
			users[n.via.owner.own] = append(users[n.via.owner.own], n)
		}
		for e := range n.parents() {
			if parent := e.nodes[0].survivor; writers[parent].mayChangeKey(parent, e) {
				e.provider, users[parent] = writers[parent].provider(parent, n.position), append(users[parent], n)
			}
		}
		if n.work.Deleted {
			n.waitsFor, users[n.own] = users[n.own], nil
		}
	}
	return s
}

// entryWriters are the nodes that write one entry, in order.
type entryWriters struct {
	all, live []*node // live are those that leave it with a live row
	deletes   bool
}

func (w *entryWriters) add(n *node) {
	if len(w.all) > 0 {
		w.all[len(w.all)-1].following = n
	}
	w.all, w.deletes = append(w.all, n), w.deletes || n.work.Deleted
	if n.liveAfter {
		w.live = append(w.live, n)
	}
}

// mayChangeKey reports whether the writers, of which there may be none, can change what an edge takes from their entry.
func (w *entryWriters) mayChangeKey(entry *mapping.Entry, e *edge) bool {
	return w != nil && (!isLive(entry) || w.deletes || slices.ContainsFunc(e.Referenced, func(f *model.Field) bool { return !f.PrimaryKey }))
}

// provider returns the writer after which the entry is as a node at some position is to find it, or nil. That is
// the last before the node, unless the ID has no row until a later one.
func (w *entryWriters) provider(entry *mapping.Entry, position int) (provider *node) {
	byPosition := func(n *node, position int) int { return n.position - position }
	live := isLive(entry)
	if at, _ := slices.BinarySearchFunc(w.all, position, byPosition); at > 0 {
		provider, live = w.all[at-1], w.all[at-1].liveAfter
	}
	if at, _ := slices.BinarySearchFunc(w.live, position, byPosition); !live && at < len(w.live) {
		return w.live[at]
	}
	return provider
}

// next returns the nodes of the next round, in order, or none if all are written.
func (s *schedule) next() ([]*node, error) {
	s.rounds++
	ready := s.takeReady()
	if !s.impatient && len(s.parked) > 0 && (ready == nil || s.rounds > patientRounds) {
		s.impatient = true
		for _, nodes := range s.parked {
			s.candidates = append(s.candidates, nodes...)
		}
		clear(s.parked)
		ready = append(ready, s.takeReady()...)
	}
	if ready == nil && len(s.parked) > 0 {
		return nil, s.cycleError()
	}
	slices.SortFunc(ready, func(a, b *node) int { return a.position - b.position })
	return ready, nil
}

// takeReady returns the candidates that wait for nothing, and parks the others.
func (s *schedule) takeReady() (ready []*node) {
	for len(s.candidates) > 0 {
		n := s.candidates[0]
		s.candidates = s.candidates[1:]
		if blocker := s.blocker(n); blocker != nil {
			s.parked[blocker] = append(s.parked[blocker], n)
			continue
		}
		ready = append(ready, n)
		if n.following != nil { // the flat upsert keeps them in order
			s.candidates = append(s.candidates, n.following)
		}
	}
	return ready
}

// written wakes the nodes that waited for a round.
func (s *schedule) written(round []*node) {
	for _, n := range round {
		s.candidates = append(s.candidates, s.parked[n]...)
		delete(s.parked, n)
	}
}

// blocker returns a node for which n must still wait, or nil.
func (s *schedule) blocker(n *node) *node {
	for ; len(n.waitsFor) > 0; n.waitsFor = n.waitsFor[1:] {
		if !n.waitsFor[0].done {
			return n.waitsFor[0]
		}
	}
	if e := s.awaitedParent(n); e != nil {
		return e.provider
	}
	return nil
}

func (s *schedule) awaitedParent(n *node) *edge {
	for _, e := range n.edges {
		if e.provider != nil && !e.provider.done && (!s.impatient || len(e.nullableKeys()) == 0) {
			return e
		}
	}
	return nil
}

func (s *schedule) cycleError() error {
	waiting := slices.Concat(slices.Collect(maps.Values(s.parked))...)
	slices.SortFunc(waiting, func(a, b *node) int { return a.position - b.position })
	for _, n := range waiting {
		if e := s.awaitedParent(n); e != nil {
			return conn.Blame(n.locate(fmt.Errorf("%w: %s needs external ID %.60q, which waits for it in a cycle of foreign keys that cannot be NULL",
				ErrMissingReference, e.Name, e.nodes[0].input.ExternalID)))
		}
	}
	return errOutOfOrder
}
