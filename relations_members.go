package integrations

import (
	"slices"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A membership makes the links and the children of a graph's owners those that their records list.
type membership struct {
	*graph
	// before holds each owner's children as they were before the call wrote any.
	before map[ownerKey][]table.Member
	// writers holds the nodes that write each entry, and writtenVia the associations through which each model is
	// written, with nil for the call's own records.
	writers    map[*mapping.Entry][]*node
	writtenVia map[*model.Model]map[*model.Association]bool
	// inUse holds the rows that have, before the call, a child that it lists.
	inUse map[parentKey]bool
	// movesOnlyChild means that an owner's one child may be on its way to another, and hold a unique key until then.
	movesOnlyChild bool
	// revisit holds the associations in which a child may still have to go once all are written.
	revisit map[*model.Association]bool
}

type ownerKey struct {
	association *model.Association
	row         *model.Row
}

func newMembership(g *graph) *membership {
	m := &membership{
		graph: g, before: map[ownerKey][]table.Member{}, revisit: map[*model.Association]bool{},
		writers: map[*mapping.Entry][]*node{}, writtenVia: map[*model.Model]map[*model.Association]bool{}, inUse: map[parentKey]bool{},
	}
	for _, n := range g.order {
		if n.work == nil {
			continue
		}
		m.writers[n.work.entry] = append(m.writers[n.work.entry], n)
		if m.writtenVia[n.set.model] == nil {
			m.writtenVia[n.set.model] = map[*model.Association]bool{}
		}
		var via *model.Association
		if n.via != nil {
			via = n.via.Association
		}
		m.writtenVia[n.set.model][via] = true
		if key, found := n.currentOwner(); found {
			m.inUse[key] = true
		}
	}
	return m
}

// byAssociation groups the edges that have members, and whose owners have rows, in order.
func byAssociation(edges []*edge) (groups [][]*edge) {
	at := map[*model.Association]int{}
	for _, e := range edges {
		row := e.owner.row
		if e.Kind == schema.BelongsTo || row == nil || row.Deleted && e.Owner.SoftDelete == nil {
			continue
		}
		if _, known := at[e.Association]; !known {
			at[e.Association], groups = len(groups), append(groups, nil)
		}
		groups[at[e.Association]] = append(groups[at[e.Association]], e)
	}
	return groups
}

// readMembers returns the members that the integration has mapped, for the owners of some edges of one association.
func (g *graph) readMembers(edges []*edge) (map[*model.Row][]table.Member, error) {
	a, owner := edges[0].Association, edges[0].owner.set
	target, err := g.setOf(a)
	if err != nil {
		return nil, err
	}
	members := make(map[*model.Row][]table.Member, len(edges))
	var rows []*model.Row
	for _, e := range edges {
		if _, known := members[e.owner.row]; !known && !e.isUnreferable() {
			members[e.owner.row], rows = nil, append(rows, e.owner.row)
		}
	}
	isOurs := target.scope.IsMapped(dialect.Latest)
	if a.Join != nil { // a link to a deleted record goes, or it would be there again when that comes back
		isOurs = target.scope.WasMapped(dialect.Latest)
	}
	found, err := target.scope.Table.Members(a, owner.scope.Table, rows, isOurs)
	for i, list := range found {
		members[rows[i]] = list
	}
	return members, err
}

// isUnreferable reports whether the owner holds NULL where its members would refer to it.
func (e *edge) isUnreferable() bool {
	return slices.ContainsFunc(e.Referenced, e.owner.row.IsNull) || slices.ContainsFunc(e.OwnerSide.Referenced, e.owner.row.IsNull)
}

// finish writes the links, notes which edges changed, and deletes the children that only an earlier record listed.
func (m *membership) finish() error {
	for _, group := range byAssociation(m.edges) {
		finish := m.finishChildren
		if group[0].Join != nil {
			finish = m.writeLinks
		}
		if err := finish(group); err != nil {
			return err
		}
		for _, e := range group {
			e.owner.own.Touched = e.owner.own.Touched || e.changed && e.owner.work.outcome != Created
		}
	}
	return nil
}
