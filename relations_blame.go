package integrations

import (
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
	providers := map[setID]int{}
	for i := range slices.Backward(records) {
		for n := range g.nodesOf(records[i : i+1]) {
			if n.role != referenced && !n.input.Deleted {
				providers[setID{n.set, n.own.ExternalID}] = i
			}
		}
	}
	needs, previous := make([][]int, len(records)), map[string]int{}
	for i, r := range records {
		if earlier, repeated := previous[r.ExternalID]; repeated {
			needs[i] = append(needs[i], earlier)
		}
		previous[r.ExternalID] = i
		for n := range g.nodesOf(records[i : i+1]) {
			if provider, found := providers[setID{n.set, n.survivor.ExternalID}]; found && n.role == referenced && !isLive(n.survivor) {
				needs[i] = append(needs[i], provider)
			}
		}
	}
	return needs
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

func (g *graph) tryAlone(r *record) error {
	root := g.roots[r.index]
	root.forgivesMissing = true
	defer func() { root.forgivesMissing = false }()
	return g.connection().Rehearse(func() error { return g.applyPart([]*record{r}) })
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
