package integrations

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/model"
)

// maxNesting is the most levels of related records below one of a call's own.
const maxNesting = 8

type associationKey struct {
	owner *model.Model
	name  string
}

// addRoot checks one of the call's own records, and makes its nodes.
func (g *graph) addRoot(r *record) error {
	err := g.top.checkFields(r)
	n := &node{input: *r, set: g.top}
	n.root, g.roots[r.index] = n, n
	return cmp.Or(err, g.addEdges(n, 1))
}

// addEdges makes the nodes of a record's related ones. It goes on after an error, since a sweep must still
// learn of all that a rejected record lists.
func (g *graph) addEdges(n *node, level int) (err error) {
	if len(n.input.Related) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(n.input.Related)) {
		err = cmp.Or(err, g.addEdge(n, name, level))
	}
	return err
}

func (g *graph) addEdge(owner *node, name string, level int) error {
	related := owner.input.Related[name]
	a, err := g.association(owner.set.model, name)
	if err != nil {
		return owner.locate(err)
	}
	set, err := g.setOf(a)
	if err != nil {
		return owner.locate(err)
	}
	g.size += len(related)
	switch {
	case g.size > MaxBatchSize:
		return ErrBatchTooLarge
	case level > maxNesting && len(related) > 0:
		return owner.locate(fmt.Errorf("%w: the records of %s are nested over %d levels deep", ErrInvalidOption, name, maxNesting))
	case len(related) > 1 && (a.Kind == schema.BelongsTo || a.Kind == schema.HasOne):
		err = owner.locate(fmt.Errorf("%w: %s takes one record, and has %d", ErrInvalidOption, name, len(related)))
	}
	e, nodes := &edge{Association: a, owner: owner, nodes: make([]*node, len(related))}, make([]node, len(related))
	owner.edges, owner.input.associations = append(owner.edges, e), append(owner.input.associations, versionName(name))
	for i, r := range related {
		n := &nodes[i]
		n.input.Record, n.set, n.root, n.via, e.nodes[i] = r, set, owner.root, e, n
		err = cmp.Or(err, n.locate(n.check()), g.addEdges(n, level+1))
	}
	return err
}

// versionName is the name under which an association has its version. No column has it.
func versionName(association string) string { return "\t" + association }

func (g *graph) association(m *model.Model, name string) (a *model.Association, err error) {
	key := associationKey{m, name}
	if a = g.associations[key]; a != nil {
		return a, nil
	}
	a, err = m.Association(name, func(t reflect.Type) (*model.Model, error) { return g.top.store.Model(g.top.conn, t) })
	g.associations[key] = a
	return a, err
}

// setOf returns the set of an association's target.
func (g *graph) setOf(a *model.Association) (*modelSet, error) {
	at, found := slices.BinarySearchFunc(g.sets, a.Target.Type, func(set *modelSet, name string) int { return cmp.Compare(set.model.Type, name) })
	if !found {
		top := g.top
		w := &writer{conn: top.conn, store: top.store, integration: top.integration, model: a.Target, ignoresConditions: true}
		g.sets = slices.Insert(g.sets, at, &modelSet{upsert: upsert{writer: w}})
	}
	if other := g.sets[at].model; other != a.Target {
		return nil, fmt.Errorf("%w: %s holds %s and the call also has %s, which are both of the type %q; use one of them for both",
			ErrInvalidModel, a.Name, a.Target.Schema.ModelType, other.Schema.ModelType, other.Type)
	}
	return g.sets[at], nil
}

// check finds a related record's role, and checks the record for it.
func (n *node) check() (err error) {
	r, m := &n.input, n.set.model
	if r.Row == nil {
		n.role = referenced
	}
	if err := cmp.Or(n.set.checkID(r.ExternalID, enclosing(n.set.conn)), checkVersion(r.Version)); err != nil {
		return err
	}
	switch {
	case r.Deleted:
		return fmt.Errorf("%w: a related record cannot be Deleted; leave it out of the list", ErrInvalidOption)
	case r.Row == nil && r.Fields != nil:
		return fmt.Errorf("%w: a related record with Fields needs a Row", ErrInvalidModel)
	case r.Row == nil && len(r.Related) > 0:
		return fmt.Errorf("%w: a related record with Related needs a Row", ErrInvalidOption)
	case r.Row == nil:
		return nil
	}
	if r.given, err = model.Deref(r.Row); err != nil {
		return err
	}
	switch {
	case r.given.Type() != m.Schema.ModelType:
		return fmt.Errorf("%w: need a *%s, not a %T", ErrInvalidModel, m.Schema.ModelType, r.Row)
	case m.Unwritable != nil:
		return m.Unwritable
	case r.Fields == nil:
		// Its version is not kept, or it would make the real record stale.
		n.role, r.flags, r.Version = seeded, keepDeleted, 0
		return nil
	}
	r.flags = partial
	if len(r.Fields) > 0 || len(r.Related) == 0 {
		r.fields, err = m.FieldList(r.Fields, func(f *model.Field) bool { return f.Updatable })
	}
	return err
}
