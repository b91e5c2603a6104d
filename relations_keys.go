package integrations

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A keySetter puts foreign keys into a copy of a record's row, and lists them among its fields.
type keySetter struct {
	*record
	node  *node
	setBy map[*model.Field]*edge
}

// setKeys gives a node's work the keys of its owner and of its parents.
func (n *node) setKeys() error {
	if !n.isChild() && len(n.edges) == 0 {
		return nil
	}
	s := n.newKeySetter(n.work)
	if n.isChild() {
		if err := s.setOwner(n.via); err != nil {
			return conn.Blame(n.locate(err))
		}
	}
	for _, e := range n.edges {
		if !e.applies || e.Kind != schema.BelongsTo {
			continue
		}
		e.deferred = e.provider != nil && !e.provider.done
		if e.deferred {
			s.leaveOpen(e)
		} else if err := s.setParent(e); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) newKeySetter(r *record) *keySetter {
	r.given, r.fields = n.set.model.Draft(r.given, reflect.Value{}, nil), slices.Clip(r.fields)
	return &keySetter{record: r, node: n, setBy: map[*model.Field]*edge{}}
}

func (s *keySetter) setOwner(e *edge) error {
	if e.owner.row == nil { // the owner was skipped after all
		return fmt.Errorf("%w: the owner has no row", ErrMissingReference)
	}
	if e.TypeField != nil {
		if err := s.set(e, e.TypeField, e.TypeValue); err != nil {
			return err
		}
	}
	return s.copyKey(e, e.owner.row)
}

func (s *keySetter) setParent(e *edge) error {
	var row *model.Row
	where := s.node
	if len(e.nodes) > 0 {
		where = e.nodes[0]
		var err error
		if row, err = where.resolve(); err != nil {
			return err
		}
	}
	var err error
	switch {
	case row != nil:
		err = s.copyKey(e, row)
	case len(e.nullableKeys()) > 0:
		err = s.setNull(e)
	case len(e.nodes) > 0 && !where.survivor.Tombstone:
		err = errNeedsOthers
	case len(e.nodes) > 0:
		err = fmt.Errorf("%w: it is deleted, and the foreign key cannot be NULL", ErrMissingReference)
	default:
		err = fmt.Errorf("%w: %s is empty, and its foreign key cannot be NULL", ErrMissingReference, e.Name)
	}
	return conn.Blame(where.locate(err))
}

// resolve returns the row of a related record. If the record is deleted, that is its soft-deleted row or nil.
func (n *node) resolve() (*model.Row, error) {
	e := n.survivor
	if n.role == referenced && n.work == nil {
		n.outcome = Unchanged
		if !isLive(e) {
			n.outcome = Skipped
		}
	}
	switch {
	case e.Fault != nil && (!e.Tombstone || errors.Is(e.Fault, ErrRowHidden)):
		return nil, conn.Blame(n.locate(e.Fault))
	case e.Row != nil && (e.Row.Deleted || !e.Tombstone):
		return e.Row, nil
	case e.Tombstone, n.root.forgiven[setID{n.set, e.ExternalID}]:
		return nil, nil //nolint:nilnil // It has no row.
	}
	return nil, n.missing()
}

func (n *node) missing() error {
	return conn.Blame(n.locate(fmt.Errorf("%w: it has no row, and no record of the call gives it one", ErrMissingReference)))
}

func (s *keySetter) copyKey(e *edge, row *model.Row) error {
	for i, f := range e.Foreign {
		if row.IsNull(e.Referenced[i]) {
			return fmt.Errorf("%w: %s, to which %s refers, is NULL", ErrMissingReference, e.Referenced[i].Name, e.Name)
		}
		if err := s.set(e, f, e.Referenced[i].Get(row.Value).Interface()); err != nil {
			return err
		}
	}
	return nil
}

// nullableKeys returns the fields of a parent's foreign key that can be NULL.
func (e *edge) nullableKeys() []*model.Field {
	t := e.owner.set.scope.Table
	return slices.DeleteFunc(slices.Clone(e.Foreign), func(f *model.Field) bool { return f.PrimaryKey || !t.ColumnOf(f).Nullable })
}

// setNull empties a foreign key. Of a composite one it leaves the fields that other associations share.
func (s *keySetter) setNull(e *edge) error {
	for _, f := range e.nullableKeys() {
		if len(e.Foreign) > 1 && e.owner.sharesKey(e, f) {
			continue
		}
		if err := s.set(e, f, nil); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) sharesKey(e *edge, f *model.Field) bool {
	if n.isChild() && slices.Contains(n.via.Foreign, f) {
		return true
	}
	return slices.ContainsFunc(n.edges, func(other *edge) bool { return other != e && len(other.nodes) > 0 && slices.Contains(other.Foreign, f) })
}

// leaveOpen is for a parent that has no row yet. A new row gets NULL, and one that exists keeps its key for now.
func (s *keySetter) leaveOpen(e *edge) {
	for _, f := range e.nullableKeys() {
		if s.setBy[f] == nil && (len(e.Foreign) == 1 || f.IsZero(s.given)) {
			f.Put(s.given, reflect.Zero(f.FieldType))
			s.nulls = append(s.nulls, f)
			s.fields = slices.DeleteFunc(slices.Clone(s.fields), func(listed *model.Field) bool { return listed == f })
		}
	}
}

// set gives a field a value, or NULL for nil.
func (s *keySetter) set(e *edge, f *model.Field, value any) error {
	m := s.node.set.model
	before := s.given
	if s.setBy[f] != nil {
		before = m.Draft(s.given, reflect.Value{}, nil)
	}
	f.Put(s.given, reflect.Zero(f.FieldType))
	if value == nil {
		s.nulls = append(s.nulls, f)
	} else if err := f.Set(s.node.set.conn.Ctx, s.given, value); err != nil {
		return fmt.Errorf("%w: %s.%s cannot hold the key for %s: %w", ErrInvalidField, m.Schema.Name, f.Name, e.Name, err)
	}
	if other := s.setBy[f]; other != nil && !f.Same(before, s.given) {
		return fmt.Errorf("%w: %s and %s name two parents for the foreign key %s", ErrInvalidOption, other.Name, e.Name, f.Name)
	}
	s.setBy[f] = e
	if f.PrimaryKey || !f.Updatable {
		if row := s.entry.Row; row != nil && isLive(s.entry) && !f.Same(s.given, row.Value) {
			return fmt.Errorf("%w: %s would change %s.%s, which no update may write", ErrInvalidField, e.Name, m.Schema.Name, f.Name)
		}
	} else if !slices.Contains(s.fields, f) {
		s.fields = append(s.fields, f)
	}
	return nil
}

// noteChangedKeys marks the parents whose foreign keys a record of the node has changed.
func (n *node) noteChangedKeys(r *record) {
	for _, e := range n.edges {
		if e.applies && e.Kind == schema.BelongsTo {
			e.changed = e.changed || slices.ContainsFunc(e.Foreign, func(f *model.Field) bool { return slices.Contains(r.changed, f) })
		}
	}
}

// setDeferredKeys gives the records that were written before their parents those parents' keys.
func (g *graph) setDeferredKeys() error {
	if !slices.ContainsFunc(g.edges, func(e *edge) bool { return e.deferred }) {
		return nil
	}
	updates := map[*modelSet][]*record{}
	nodes := map[*record]*node{}
	type rowField struct {
		entry *mapping.Entry
		field *model.Field
	}
	overruled := map[rowField]bool{} // a later record of the ID has set the field
	for _, n := range slices.Backward(g.order) {
		if n.work == nil || n.work.outcome == Stale || n.work.outcome == Skipped {
			continue
		}
		var s *keySetter
		for e := range n.parents() {
			open := e.nullableKeys()
			if !e.deferred || overruled[rowField{n.own, open[0]}] {
				continue
			}
			if s == nil {
				r := n.set.keyUpdate(n.own)
				r.entry = n.own
				s, nodes[r], updates[n.set] = n.newKeySetter(r), n, append(updates[n.set], r)
			}
			if err := s.setParent(e); err != nil {
				return n.unlessSkipped(err)
			}
			overruled[rowField{n.own, open[0]}] = true
		}
		for _, f := range n.work.applied {
			overruled[rowField{n.work.entry, f}] = true
		}
	}
	for _, set := range g.sets {
		slices.Reverse(updates[set])
		if err := set.settleAndSave(updates[set]); err != nil {
			return err
		}
	}
	for r, n := range nodes {
		n.noteChangedKeys(r)
		if r.stored.IsValid() {
			n.work.stored = r.stored
		}
	}
	return nil
}
