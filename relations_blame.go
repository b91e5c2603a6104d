package integrations

import (
	"errors"
	"math"
	"slices"
)

// units orders records so that each comes after those that give its references their rows, and keeps together
// those that refer to each other in a cycle. It goes by the entries of the last attempt at them.
func (g *graph) units(records []*record) [][]*record {
	s := unitSearch{needs: g.needs(records), records: records, order: make([]int, len(records)), low: make([]int, len(records))}
	for i := range records {
		if s.order[i] == 0 {
			s.visit(i)
		}
	}
	return s.units
}

type setID struct {
	set        *modelSet
	externalID string
}

// needs returns, for each record, the positions of those that must be applied before it, or with it.
func (g *graph) needs(records []*record) [][]int {
	needs := make([][]int, len(records))
	writers, takers := map[setID][]int{}, map[parentKey][]int{}
	for i := range records {
		for n := range g.nodesOf(records[i : i+1]) {
			if id := (setID{n.set, n.own.ExternalID}); n.role != referenced { // the writes of an ID keep their order
				needs[i] = append(needs[i], writers[id][max(0, len(writers[id])-1):]...)
				writers[id] = append(writers[id], i)
			}
			if key, found := n.currentOwner(); found {
				takers[key] = append(takers[key], i)
			}
		}
	}
	for i := range records {
		for n := range g.nodesOf(records[i : i+1]) {
			if providers := writers[setID{n.set, n.survivor.ExternalID}]; providers != nil && n.role == referenced && !isLive(n.survivor) {
				needs[i] = append(needs[i], providerFor(i, providers))
			}
			// Apart from the record that takes its child, an owner would delete that.
			for _, e := range n.edges {
				if e.HasChildren() && n.own.Row != nil {
					key := g.parentKeyOf(e.Association, n.own.Row)
					for _, taker := range takers[key] {
						needs[i], needs[taker] = append(needs[i], taker), append(needs[taker], i)
					}
					delete(takers, key) // a later record of the owner comes after this one
				}
			}
		}
	}
	return needs
}

// providerFor returns the one of some positions whose record a reference at i needs: the last up to i, or else
// the last of all, which comes after any that may be rejected.
func providerFor(i int, providers []int) int {
	if at, _ := slices.BinarySearch(providers, i+1); at > 0 {
		return providers[at-1]
	}
	return providers[len(providers)-1]
}

// A unitSearch is Tarjan's search for strongly connected components, which finds each after those that it needs.
type unitSearch struct {
	records    []*record
	needs      [][]int
	order, low []int // 0 until a record is visited; low is past every order once it is in a unit
	visited    int
	stack      []int
	units      [][]*record
}

func (s *unitSearch) visit(i int) {
	s.visited++
	s.order[i], s.low[i] = s.visited, s.visited
	bottom := len(s.stack)
	s.stack = append(s.stack, i)
	for _, needed := range s.needs[i] {
		if s.order[needed] == 0 {
			s.visit(needed)
		}
		s.low[i] = min(s.low[i], s.low[needed])
	}
	if s.low[i] < s.order[i] {
		return
	}
	var unit []*record
	for _, member := range slices.Sorted(slices.Values(s.stack[bottom:])) {
		s.low[member], unit = math.MaxInt, append(unit, s.records[member])
	}
	s.stack, s.units = s.stack[:bottom], append(s.units, unit)
}

// errNeedsOthers means that a record cannot be tried without the others of its unit.
var errNeedsOthers = errors.New("integrations: the record cannot be written without its parent")

func (g *graph) tryEachAlone(unit []*record, failed func(*record, error) error) error {
	provided := map[setID]bool{}
	for n := range g.nodesOf(unit) {
		if n.role != referenced {
			provided[setID{n.set, n.input.ExternalID}] = true
		}
	}
	for _, r := range unit {
		g.roots[r.index].forgiven = provided
		err := g.connection().Rehearse(func() error { return g.applyPart([]*record{r}) })
		g.roots[r.index].forgiven = nil
		if err == nil || errors.Is(err, errNeedsOthers) {
			continue
		}
		if err := failed(r, err); err != nil {
			return err
		}
	}
	return nil
}

// release removes the placeholders that lockAll left for the rejected records.
func (g *graph) release(records []*record) error {
	rejected := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.err == nil })
	if err := g.lockAll(rejected); err != nil {
		return err
	}
	return g.saveAll()
}

// markRejectedSeen clears the marks of the rejected records, and of the related records that have a Row.
func (g *graph) markRejectedSeen(records []*record) error {
	rejected := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.err == nil })
	if len(rejected) == 0 || g.top.writer == nil {
		return nil
	}
	listed := map[*modelSet][]*record{g.top: rejected}
	for _, r := range rejected {
		if g.roots[r.index] == nil { // it was rejected before its relations were looked at
			_ = g.addRoot(r)
		}
	}
	for n := range g.nodesOf(rejected) {
		if n.via != nil && n.role != referenced {
			listed[n.set] = append(listed[n.set], &record{Record: n.input.Record, err: rejected[0].err})
		}
	}
	for _, set := range g.sets {
		if err := set.markUnwrittenSeen(listed[set]); err != nil {
			return err
		}
	}
	return nil
}
