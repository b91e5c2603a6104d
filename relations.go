package integrations

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Relations are a layer above the flat upsert. A graph takes the records of a call apart into nodes, locks them
// all, and then has the flat upsert of each model settle its nodes, in rounds in which parents come before the
// records that need their keys. The files are, in the order of a call:
//
//	relations_input.go      checks the records, and makes the nodes
//	relations_unchanged.go  finds out, without locks, whether there is anything to write
//	relations_plan.go       works out which nodes apply, and in what order
//	relations_schedule.go   works out what each must wait for
//	relations_write.go      the rounds
//	relations_keys.go       foreign keys
//	relations_members.go    the members of an association
//	relations_children.go   children that are no longer listed
//	relations_links.go      many-to-many links
//	relations_blame.go      how a graph that fails is applied in parts

// A graph is the records of one call with their related records.
type graph struct {
	top          *modelSet   // of the call's own records
	sets         []*modelSet // by type, which is the order in which every call locks them
	associations map[associationKey]*model.Association
	roots        []*node // by the index of the record
	size         int     // the number of records, related ones too

	// Of the current attempt.
	order []*node // the nodes that apply, in the order in which one record at a time would write them
	edges []*edge // those that apply, in the same order
}

// A modelSet is the flat upsert of one model, and the entries that the graph holds of it.
type modelSet struct {
	upsert
	entries  mapping.Entries
	allExist bool // when they were read without locks
}

// A role is what a related record asks for.
type role int

const (
	upserted   role = iota // it has Fields, or is one of the call's own records
	seeded                 // it has a Row, from which to create it
	referenced             // it is an ID alone
)

// A node is a record of a graph.
type node struct {
	input record // as the caller gave it
	set   *modelSet
	role  role
	root  *node
	via   *edge // nil in one of the call's own records
	edges []*edge
	// pinned means that an attempt has shown the record to be Skipped, after its relations were written.
	pinned bool
	// forgiven are the missing references that it is to do without, in a search for what else is wrong with it.
	forgiven map[setID]bool
	nodeAttempt
}

// A nodeAttempt is the part of a node that a rollback undoes.
type nodeAttempt struct {
	own      *mapping.Entry // of its ID
	survivor *mapping.Entry // the same, or the entry that it was merged into
	work     *record        // what the flat upsert gets, or nil if there is nothing to write
	outcome  Outcome        // if it is not that of work
	row      *model.Row     // once it is written

	position  int  // in the graph's order
	existed   bool // it has a row before it is written
	liveAfter bool // its ID has a live row after it
	waitsFor  []*node
	following *node // the next that writes its entry
	done      bool
}

// An edge is one association of a node, with its records.
type edge struct {
	*model.Association
	owner *node
	nodes []*node

	// Of the current attempt.
	applies  bool
	changed  bool
	provider *node // of a parent's row, if that must be written first
	deferred bool  // the owner was written before its parent
}

// upsertWithRelations is the write pipeline for a call in which some record has relations.
func (in *Integration) upsertWithRelations(
	ctx context.Context, db *gorm.DB, given []Record, fields []string, o options, queue queue,
) ([]Result, error) {
	g := &graph{top: &modelSet{upsert: upsert{options: o}}, associations: map[associationKey]*model.Association{}, size: len(given)}
	g.sets, g.roots = []*modelSet{g.top}, make([]*node, len(given))
	input, err := in.readInput(ctx, db, given, o, func(w *writer) (func(*record) error, error) {
		_, err := g.top.newCheck(w, fields)
		return g.addRoot, err
	})
	if g.size > MaxBatchSize {
		return nil, fmt.Errorf("%w: over %d records, with the related ones; split it", ErrBatchTooLarge, MaxBatchSize)
	}
	if err != nil {
		return nil, err
	}
	if err := g.run(input.valid, queue); err != nil {
		return nil, err
	}
	if err := g.markRejectedSeen(input.all); err != nil {
		return nil, err
	}
	results := make([]Result, len(given))
	for i, r := range input.all {
		if r.err != nil {
			results[i].Err = r.blame(r.err)
		} else {
			results[i] = g.roots[i].finish()
		}
	}
	return results, nil
}

func (g *graph) run(records []*record, queue queue) error {
	if len(records) == 0 {
		return nil
	}
	return untilCurrent(g, func() error {
		for _, r := range records {
			r.err = nil
		}
		if settled, err := g.readFirst(records); err != nil || settled {
			return unlessAltered(g, err)
		}
		return queue(g.top.writer, records[0].ExternalID, func() error {
			err := transact(g, dialect.ReadCommitted, func() error { return g.applyPart(records) })
			return findBlame(g, records, g.top.has(continueOnError), err)
		})
	})
}

func (g *graph) connection() *conn.Conn { return g.top.conn }

func (g *graph) prepare() error {
	for _, set := range g.sets {
		if err := set.prepare(); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) unbind() {
	for _, set := range g.sets {
		set.unbind()
	}
}

func (g *graph) wasAltered() bool { return slices.ContainsFunc(g.sets, (*modelSet).wasAltered) }

// nodesOf yields the nodes of some of the call's records, each before its related ones.
func (g *graph) nodesOf(records []*record) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, r := range records {
			if root := g.roots[r.index]; root != nil && !root.walk(yield) {
				return
			}
		}
	}
}

func (n *node) isChild() bool { return n.via != nil && n.via.HasChildren() }

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, e := range n.edges {
		for _, related := range e.nodes {
			if !related.walk(yield) {
				return false
			}
		}
	}
	return true
}

// startAttempt resets the nodes of some records, has read fill in their entries, and follows merges.
func (g *graph) startAttempt(records []*record, read func(*modelSet, mapping.Entries) error) error {
	ids := map[*modelSet][]string{}
	for n := range g.nodesOf(records) {
		ids[n.set] = append(ids[n.set], n.input.ExternalID)
	}
	survivors := map[*mapping.Entry]*mapping.Entry{}
	for _, set := range g.sets {
		set.entries = mapping.NewEntries(ids[set])
		if err := read(set, set.entries); err != nil {
			return err
		}
		ends, found, err := mapping.FollowMerges(set.entries, func(entries mapping.Entries) error { return read(set, entries) })
		if err != nil {
			return err
		}
		if found != nil {
			set.entries = set.entries.With(found)
		}
		maps.Copy(survivors, ends)
	}
	for n := range g.nodesOf(records) {
		own := n.set.entries.Find(n.input.ExternalID)
		n.nodeAttempt = nodeAttempt{own: own, survivor: cmp.Or(survivors[own], own)}
		for _, e := range n.edges {
			e.applies, e.changed, e.provider, e.deferred = false, e.changed && n.pinned, nil, false
		}
	}
	return nil
}

// finish gives the caller the node's stored row, and returns its result, once nothing can fail.
func (n *node) finish() Result {
	result := Result{Outcome: n.outcome}
	if r := n.work; r != nil && n.input.given.IsValid() {
		r.given = n.input.given
		r.changed = slices.DeleteFunc(r.changed, n.isParentKey)
		result = r.finish(n.set.model)
	}
	if n.work != nil {
		result.Outcome = cmp.Or(n.outcome, n.work.outcome)
	}
	for _, e := range n.edges {
		if e.changed && result.Outcome != Created {
			result.Changed = append(result.Changed, e.Name)
		}
		if e.changed && result.Outcome == Unchanged {
			result.Outcome = Updated
		}
		if !e.applies {
			continue
		}
		if result.Related == nil {
			result.Related = make(map[string][]Result, len(n.edges))
		}
		related := make([]Result, len(e.nodes))
		for i, other := range e.nodes {
			related[i] = other.finish()
		}
		result.Related[e.Name] = related
	}
	return result
}

// isParentKey reports whether a field is the foreign key of one of the node's parents, which results name
// by its association.
func (n *node) isParentKey(f *model.Field) bool {
	return slices.ContainsFunc(n.edges, func(e *edge) bool { return e.Kind == schema.BelongsTo && slices.Contains(e.Foreign, f) })
}

// locate says where in its record a related one is, for an error.
func (n *node) locate(err error) error {
	if err == nil || n.via == nil {
		return err
	}
	return n.via.owner.locate(fmt.Errorf("%w (in %s, external ID %.60q)", err, n.via.Name, n.input.ExternalID))
}
