package integrations

import (
	"iter"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// plan works out, from the entries as they are, which nodes and edges apply and in what order. Nothing of a
// record that is Stale or Skipped may be written, and its parents would be written before it.
func (g *graph) plan(records []*record) {
	g.order, g.edges = g.order[:0], g.edges[:0]
	p := preview{}
	for _, r := range records {
		g.planNode(g.roots[r.index], p)
	}
}

func (g *graph) planNode(n *node, p preview) {
	outcome := n.chooseWork(p)
	for _, e := range n.edges {
		e.applies = n.writesRelations(outcome) && slices.Contains(n.work.appliedAssociations, versionName(e.Name))
	}
	g.planEdges(n, p, false)
	n.position, g.order = len(g.order), append(g.order, n)
	g.planEdges(n, p, true)
}

// planEdges plans the children of a node, or else its other related records.
func (g *graph) planEdges(n *node, p preview, children bool) {
	for _, e := range n.edges {
		if e.applies && e.HasChildren() == children {
			g.edges = append(g.edges, e)
			for _, related := range e.nodes {
				g.planNode(related, p)
			}
		}
	}
}

func (n *node) writesRelations(outcome Outcome) bool {
	switch {
	case outcome == Created:
		return true
	case outcome == Stale || outcome == Skipped || n.role != upserted || n.outcome != 0:
		return false
	default:
		return outcome == Unchanged || !n.input.flags.has(createOnly)
	}
}

// chooseWork gives a node the record that the flat upsert is to get, if any, and returns its likely outcome.
func (n *node) chooseWork(p preview) Outcome {
	isChild := n.isChild()
	if n.role != referenced {
		n.work = new(n.input)
		if n.pinned {
			n.work.flags |= skipped
		}
		outcome := p.decide(n, n.own)
		// A child that is merged, or that is stale and has no owner, is still to be this owner's.
		if outcome != Stale || !isChild || n.own == n.survivor && !n.isOwnerless() {
			return outcome
		}
		n.outcome = Stale
	}
	n.work = nil
	if isChild {
		n.work = n.set.keyUpdate(n.survivor)
		p.decide(n, n.survivor)
	}
	return Unchanged
}

// keyUpdate returns a record that only sets foreign keys, once it is given them.
func (set *modelSet) keyUpdate(e *mapping.Entry) *record {
	return &record{Record: Record{ExternalID: e.ExternalID}, given: set.model.New(), flags: updateOnly | keepDeleted | notSighted}
}

func (n *node) isOwnerless() bool {
	row := n.own.Row
	return row != nil && slices.ContainsFunc(n.via.Foreign, func(f *model.Field) bool { return row.IsNull(f) })
}

// A preview holds what entries will be once the nodes so far are written, as far as outcomes depend on it.
type preview map[*mapping.Entry]*mapping.Entry

// decide returns the likely outcome of a node's work on an entry.
func (p preview) decide(n *node, entry *mapping.Entry) Outcome {
	e, r := p[entry], n.work
	if e == nil {
		e = new(*entry)
		p[entry] = e
	}
	r.attempt = attempt{entry: e}
	r.checkOrder()
	if r.flags.has(createOnly) {
		r.compare(n.set.scope.Table)
	}
	r.outcome, n.existed = n.set.decide(r), e.Row != nil
	r.advance(&e.Mapping)
	switch r.outcome { //nolint:exhaustive // The others leave the row as it is.
	case Created, Adopted, Restored:
		e.Row = &model.Row{Value: r.given}
	case Deleted, Detached:
		if n.set.model.SoftDelete == nil {
			e.Row = nil
		}
	}
	n.liveAfter, r.entry = isLive(e), entry
	return r.outcome
}

// isLive reports whether an entry has a row that is not deleted.
func isLive(e *mapping.Entry) bool { return e.Row != nil && !e.Tombstone && !e.Row.Deleted }

// parents yields the node's belongs-to edges that apply and that name a record.
func (n *node) parents() iter.Seq[*edge] {
	return func(yield func(*edge) bool) {
		for _, e := range n.edges {
			if e.applies && e.Kind == schema.BelongsTo && len(e.nodes) > 0 && !yield(e) {
				return
			}
		}
	}
}
