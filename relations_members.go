package integrations

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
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
	// listed holds the entries that any record of the call lists as children, which move and are not deleted.
	listed map[listedKey]bool
	// revisit holds the associations in which a child may still have to go once all are written.
	revisit map[*model.Association]bool
}

type ownerKey struct {
	association *model.Association
	row         *model.Row
}

type listedKey struct {
	association *model.Association
	entry       *mapping.Entry
}

func newMembership(g *graph) *membership {
	m := &membership{graph: g, before: map[ownerKey][]table.Member{}, listed: map[listedKey]bool{}, revisit: map[*model.Association]bool{}}
	for _, e := range g.edges {
		for _, n := range e.nodes {
			if e.HasChildren() {
				m.listed[listedKey{e.Association, n.survivor}] = true
			}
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
		if _, known := members[e.owner.row]; !known {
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

// dropUnlistedChildren deletes the children that some owners, just written, have and that no record of the call
// lists. That comes before their listed children are written, which may need a unique value of theirs.
func (m *membership) dropUnlistedChildren(owners []*node) error {
	var edges []*edge
	for _, n := range owners {
		for _, e := range n.edges {
			if e.applies && e.HasChildren() {
				edges = append(edges, e)
			}
		}
	}
	for _, group := range byAssociation(edges) {
		a := group[0].Association
		children, err := m.readMembers(group)
		if err != nil {
			return err
		}
		for _, e := range group {
			key := ownerKey{a, e.owner.row}
			if _, repeated := m.before[key]; repeated {
				m.revisit[a] = true
			} else {
				m.before[key] = children[e.owner.row]
			}
		}
		if err := m.drop(group, children, func(e *mapping.Entry) bool { return m.listed[listedKey{a, e}] }); err != nil {
			return err
		}
	}
	return nil
}

// listedKeys returns the keys of the rows that an edge lists.
func (e *edge) listedKeys() map[string]bool {
	keys := make(map[string]bool, len(e.nodes))
	for _, n := range e.nodes {
		if isLive(n.survivor) {
			keys[n.survivor.Key] = true
		}
	}
	return keys
}

// drop deletes the children that the last of their owner's edges does not list, but for those with an ID to spare.
func (m *membership) drop(edges []*edge, children map[*model.Row][]table.Member, spare func(*mapping.Entry) bool) error {
	a := edges[0].Association
	last := make(map[*model.Row]*edge, len(edges))
	for _, e := range edges {
		last[e.owner.row] = e
	}
	ownerOf := map[string]*edge{}
	for row, e := range last {
		listed := e.listedKeys()
		for _, child := range children[row] {
			if !listed[child.Key] {
				ownerOf[child.Key] = e
			}
		}
	}
	if len(ownerOf) == 0 {
		return nil
	}
	set, err := m.setOf(a)
	if err != nil {
		return err
	}
	entries, err := set.lockByKey(slices.Collect(maps.Keys(ownerOf)))
	if err != nil {
		return err
	}
	for _, e := range entries {
		if spare(e) {
			m.revisit[a] = true
			delete(ownerOf, e.Key)
		}
	}
	var deletes []*record
	for _, e := range entries {
		// Another call may have moved the child while this one waited for its lock.
		if owner := ownerOf[e.Key]; owner != nil && isLive(e) && owner.hasChild(e.Row) {
			deletes = append(deletes, &record{Record: Record{ExternalID: e.ExternalID, Deleted: true}, flags: inferred, attempt: attempt{entry: e}})
		}
	}
	if err := set.settleAndSave(deletes); err != nil {
		return fmt.Errorf("%w (deleting a child that %s no longer lists)", err, a.Name)
	}
	return nil
}

// hasChild reports whether a row's foreign key is still that of the edge's owner.
func (e *edge) hasChild(row *model.Row) bool {
	ctx := e.owner.set.conn.Ctx
	has, err := e.Target.TextOf(ctx, e.Foreign, row.Value)
	want, _ := e.Owner.TextOf(ctx, e.Referenced, e.owner.row.Value)
	if e.TypeField != nil {
		if kind, _ := e.Target.TextOf(ctx, []*model.Field{e.TypeField}, row.Value); !strings.EqualFold(kind, e.TypeValue) {
			return false
		}
	}
	ignoresCase := strings.HasSuffix(e.owner.set.scope.Table.ColumnOf(e.Referenced[0]).Collation, "_ci")
	return err == nil && (has == want || ignoresCase && strings.EqualFold(has, want))
}

// lockByKey returns the entries of the IDs of some rows, and locks those that the set does not hold yet.
func (set *modelSet) lockByKey(keys []string) (entries mapping.Entries, err error) {
	byKey, err := set.scope.ExternalIDs(keys, dialect.Latest)
	if err != nil {
		return nil, err
	}
	var unlocked []string
	for _, ids := range byKey {
		for _, id := range ids {
			if e := set.entries.Find(id); e != nil {
				entries = append(entries, e)
				continue
			}
			if err := set.checkID(id, enclosing(set.conn)); errors.Is(err, ErrReentrantWrite) {
				return nil, conn.Blame(err)
			}
			unlocked = append(unlocked, id)
		}
	}
	more := mapping.NewEntries(unlocked)
	if err := set.scope.LockWithRows(more, mapping.LockExisting); err != nil {
		return nil, err
	}
	set.entries = set.entries.With(more)
	return entries.With(more), nil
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

// finishChildren deletes the children that were spared for a record that then did not take them.
func (m *membership) finishChildren(edges []*edge) error {
	m.noteChangedChildren(edges)
	if !m.revisit[edges[0].Association] {
		return nil
	}
	children, err := m.readMembers(edges)
	if err != nil {
		return err
	}
	return m.drop(edges, children, func(*mapping.Entry) bool { return false })
}

// noteChangedChildren goes through the edges of one association as if their records had come one at a time.
func (m *membership) noteChangedChildren(edges []*edge) {
	children, ownerOf := map[*model.Row]map[string]bool{}, map[string]*model.Row{}
	for _, e := range edges {
		owner := e.owner.row
		children[owner] = map[string]bool{}
		for _, child := range m.before[ownerKey{e.Association, owner}] {
			children[owner][child.Key], ownerOf[child.Key] = true, owner
		}
	}
	for _, e := range edges {
		owner, listed := e.owner.row, map[string]bool{}
		for _, n := range e.nodes {
			switch r := n.work; {
			case r.row == nil:
			case r.outcome == Stale || r.outcome == Skipped: // it stays where it is
				if children[owner][r.row.Key] {
					listed[r.row.Key] = true
				}
			default:
				listed[r.row.Key] = true
				e.changed = e.changed || r.outcome == Created // its key may be that of a child which has just gone
			}
		}
		e.changed = e.changed || !maps.Equal(listed, children[owner])
		for key := range listed {
			delete(children[ownerOf[key]], key)
			ownerOf[key] = owner
		}
		children[owner] = listed
	}
}
