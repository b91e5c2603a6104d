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

// A parentKey is a row, as the foreign keys of an association's children refer to it.
type parentKey struct {
	owner      *model.Model
	referenced *model.Field // the first
	text       string
}

// currentOwner returns the row whose child a listed child is before the call, if it has one.
func (n *node) currentOwner() (key parentKey, found bool) {
	if !n.isChild() || n.survivor.Row == nil {
		return key, false
	}
	text, err := n.via.Target.TextOf(n.set.conn.Ctx, n.via.Foreign, n.survivor.Row.Value)
	return parentKey{n.via.Owner, n.via.Referenced[0], text}, err == nil
}

// parentKeyOf returns a row of an association's owner as its children refer to it.
func (g *graph) parentKeyOf(a *model.Association, row *model.Row) parentKey {
	text, _ := a.Owner.TextOf(g.connection().Ctx, a.Referenced, row.Value) // with none, no child refers to it
	return parentKey{a.Owner, a.Referenced[0], text}
}

// isStillNeeded reports whether a child that its owner does not list must stay until the call has written the
// rest: some record writes it, and may move it; or it has a child that the call lists; or its owner may yet refer to it.
func (m *membership) isStillNeeded(child *mapping.Entry, owner *edge) bool {
	if m.writers[child] != nil || slices.ContainsFunc(owner.owner.edges, func(e *edge) bool { return e.deferred }) {
		return true
	}
	for _, a := range m.associations {
		if a != nil && a.HasChildren() && a.Owner == owner.Target && child.Row != nil && m.inUse[m.parentKeyOf(a, child.Row)] {
			return true
		}
	}
	return false
}

// isUpsertedLater reports whether a record after its owner's has upserted a child, which would bring it back.
func (m *membership) isUpsertedLater(child *mapping.Entry, owner *edge) bool {
	return slices.ContainsFunc(m.writers[child], func(n *node) bool {
		return n.position > owner.owner.position && n.role == upserted && n.work.outcome != Stale && n.work.outcome != Skipped
	})
}

// dropUnlistedChildren deletes the children that some owners, just written, have and that the call
// no longer needs. That comes before their listed children are written, which may need a unique value of theirs.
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
		if err := m.drop(group, children, m.isStillNeeded); err != nil {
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
func (m *membership) drop(edges []*edge, children map[*model.Row][]table.Member, spare func(*mapping.Entry, *edge) bool) error {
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
		if owner := ownerOf[e.Key]; owner != nil && spare(e, owner) {
			m.revisit[a], m.movesOnlyChild = true, m.movesOnlyChild || a.Kind == schema.HasOne
			delete(ownerOf, e.Key)
		}
	}
	var deletes []*record
	for _, e := range entries {
		// Another call may have moved the child while this one waited for its lock.
		if owner := ownerOf[e.Key]; owner != nil && isLive(e) && owner.hasChild(e.Row) {
			owner.changed = true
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

// finishChildren deletes the children that were spared for a record that then did not take them.
func (m *membership) finishChildren(edges []*edge) error {
	m.noteChangedChildren(edges)
	// A record that is written in another way may have made itself a child.
	a := edges[0].Association
	if via := m.writtenVia[a.Target]; !m.revisit[a] && (len(via) == 0 || len(via) == 1 && via[a]) {
		return nil
	}
	children, err := m.readMembers(edges)
	if err != nil {
		return err
	}
	return m.drop(edges, children, m.isUpsertedLater)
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
	movedAt := m.selfMoves(edges[0].Association)
	for _, e := range edges {
		owner, listed := e.owner.row, map[string]bool{}
		maps.DeleteFunc(children[owner], func(key string, _ bool) bool {
			position, moved := movedAt[key]
			return moved && position < e.owner.position
		})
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

// selfMoves returns, by key, where in the order a child of an association has changed its own foreign key.
func (m *membership) selfMoves(a *model.Association) map[string]int {
	positions := map[string]int{}
	for _, n := range m.order {
		if n.set.model == a.Target && n.row != nil && (n.via == nil || n.via.Association != a) && slices.Contains(n.work.changed, a.Foreign[0]) {
			positions[n.row.Key] = n.position
		}
	}
	return positions
}
