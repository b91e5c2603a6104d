package integrations

import (
	"errors"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// errHasWork ends the reading of a graph that is known to have something to write.
var errHasWork = errors.New("integrations: the graph has something to write")

// readFirst reads without locks, and reports whether that settles every record with nothing to write. It takes
// one statement for each model, and one for each association of links or children.
func (g *graph) readFirst(records []*record) (settled bool, err error) {
	c := g.connection()
	if c.InTransaction() { // whose snapshot may be old
		return false, nil
	}
	err = g.checkUnchanged(records)
	if errors.Is(err, errHasWork) || c.IsRecordFault(err) || c.Classify(err) == dialect.Contention { // the write will deal with it
		return false, nil
	}
	if err != nil {
		return false, err
	}
	sighted := map[*modelSet][]*record{}
	for n := range g.nodesOf(records) {
		if n.role != referenced && n.survivor.Sweep != 0 && n.input.isSighting() {
			sighted[n.set] = append(sighted[n.set], &record{Record: Record{ExternalID: n.survivor.ExternalID}, attempt: attempt{entry: n.survivor}})
		}
	}
	for _, set := range g.sets {
		if settled, err := set.clearMarksOnly(sighted[set]); err != nil || !settled {
			return false, err
		}
	}
	return true, nil
}

func (g *graph) checkUnchanged(records []*record) error {
	for _, r := range records {
		g.roots[r.index].pinned = false
	}
	err := g.startAttempt(records, func(set *modelSet, entries mapping.Entries) error {
		if err := set.bind(); err != nil {
			return err
		}
		if err := set.scope.ReadWithRows(entries); err != nil || len(entries) == 0 {
			return err
		}
		set.allExist = !slices.ContainsFunc(entries, func(e *mapping.Entry) bool { return !e.Exists() })
		return nil
	})
	if err != nil {
		return err
	}
	g.plan(records)
	for _, n := range g.order { // an owner comes before its children
		if n.work == nil {
			continue
		}
		if err := n.setKeys(); err != nil {
			return err
		}
		n.work.attempt = attempt{entry: n.work.entry}
		if n.set.needsWrite(n.work) || n.work.outcome == Skipped && (n.work.entry.IsFree() && n.via != nil || n.hasEdgeThatApplies()) {
			return errHasWork
		}
		n.row = n.work.row
	}
	for _, edges := range byAssociation(g.edges) {
		if err := g.checkMembersUnchanged(edges); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) hasEdgeThatApplies() bool {
	return slices.ContainsFunc(n.edges, func(e *edge) bool { return e.applies })
}

func (g *graph) checkMembersUnchanged(edges []*edge) error {
	if edges[0].Join != nil {
		_, _, err := g.compareLinks(edges)
		if errors.Is(err, errPinned) || err == nil && slices.ContainsFunc(edges, func(e *edge) bool { return e.changed }) {
			return errHasWork
		}
		return err
	}
	// Every listed child that is to be its owner's has been found to be so.
	children, err := g.readMembers(edges)
	if err != nil {
		return err
	}
	for _, e := range edges {
		listed := e.listedKeys()
		if slices.ContainsFunc(children[e.owner.row], func(child table.Member) bool { return !listed[child.Key] }) {
			return errHasWork
		}
	}
	return nil
}
