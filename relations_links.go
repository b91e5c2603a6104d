package integrations

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// linkedRows returns the rows to which an edge is to link its owner, by the text to which a link refers. Those
// of deleted records are left out.
func (e *edge) linkedRows() (map[string]*model.Row, error) {
	rows := make(map[string]*model.Row, len(e.nodes))
	for _, n := range e.nodes {
		row, err := n.resolve()
		if err != nil {
			return nil, n.unlessSkipped(err)
		}
		if row == nil || row.Deleted {
			continue
		}
		if e.isUnreferable() {
			return nil, conn.Blame(n.locate(fmt.Errorf("%w: the owner holds NULL where a link would refer to it", ErrMissingReference)))
		}
		text, err := e.Target.TextOf(n.set.conn.Ctx, e.TargetSide.Referenced, row.Value)
		if err != nil {
			return nil, conn.Blame(n.locate(err))
		}
		rows[text] = row
	}
	return rows, nil
}

// compareLinks goes through the edges of one association as if their records had come one at a time. It notes
// which of them change the links, and returns the links to remove and to add in the end.
func (g *graph) compareLinks(edges []*edge) (remove, add []table.Link, err error) {
	members, err := g.readMembers(edges)
	if err != nil {
		return nil, nil, err
	}
	var owners []*model.Row
	before, after := map[*model.Row]map[string]*model.Row{}, map[*model.Row]map[string]*model.Row{}
	for _, e := range edges {
		owner := e.owner.row
		if before[owner] == nil {
			before[owner] = make(map[string]*model.Row, len(members[owner]))
			for _, member := range members[owner] {
				before[owner][member.Referenced] = nil
			}
			owners, after[owner] = append(owners, owner), before[owner]
		}
		listed, err := e.linkedRows()
		if err != nil {
			return nil, nil, err
		}
		e.changed = !maps.EqualFunc(listed, after[owner], func(_, _ *model.Row) bool { return true })
		after[owner] = listed
	}
	for _, owner := range owners {
		remove, add = appendMissing(remove, owner, before[owner], after[owner]), appendMissing(add, owner, after[owner], before[owner])
	}
	return remove, add, nil
}

// appendMissing appends the links from an owner to those of some rows that are not among others.
func appendMissing(links []table.Link, owner *model.Row, rows, others map[string]*model.Row) []table.Link {
	start := len(links)
	for text, row := range rows {
		if _, found := others[text]; !found {
			links = append(links, table.Link{Owner: owner, Target: row, Referenced: text})
		}
	}
	slices.SortFunc(links[start:], func(a, b table.Link) int { return cmp.Compare(a.Referenced, b.Referenced) })
	return links
}

// writeLinks gives the owners of one association's edges the links that those list.
func (g *graph) writeLinks(edges []*edge) error {
	remove, add, err := g.compareLinks(edges)
	if err != nil {
		return err
	}
	a, owner := edges[0].Association, edges[0].owner.set.scope.Table
	set, err := g.setOf(a)
	if err != nil {
		return err
	}
	err = set.scope.Table.RemoveLinks(a, owner, remove)
	if err == nil {
		err = set.scope.Table.AddLinks(a, owner, add)
	}
	if err != nil {
		return fmt.Errorf("%w (in the links of %s)", err, a.Name)
	}
	return nil
}
