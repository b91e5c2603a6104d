package integrations

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// patientRounds is how many rounds a record waits for a parent that its foreign key can do without. After
// those it is written with NULL, and gets the key at the end, so that a long chain does not take a round for each link.
const patientRounds = 2 * (maxNesting + 1)

// errPinned ends an attempt that has written relations of a record which then proved to be Skipped.
var errPinned = errors.New("integrations: a record proved to be skipped")

// applyPart applies some of the call's records with all their related ones, in a transaction.
func (g *graph) applyPart(records []*record) error {
	for _, r := range records {
		g.roots[r.index].pinned = false
	}
	if !g.mayPin() {
		return g.apply(records)
	}
	for {
		err := g.connection().Savepoint(func() error { return g.apply(records) })
		if err != errPinned { //nolint:errorlint // Joined to another, it means that the rollback failed.
			return err
		}
	}
}

// mayPin reports whether the call's options make an outcome depend on what a preview cannot know.
func (g *graph) mayPin() bool {
	return g.top.has(createOnly) || g.top.has(updateOnly) && g.top.has(adoptBy)
}

func (g *graph) apply(records []*record) error {
	if err := g.lockAll(records); err != nil {
		return err
	}
	g.plan(records)
	g.findDependencies()
	if err := g.whileInFlight(g.sets, len(records) > 1, func() error { return g.write(len(records) > 1) }); err != nil {
		return err
	}
	for n := range g.nodesOf(records) {
		if n.role != referenced && n.input.isSighting() {
			n.survivor.Sweep = 0
		}
	}
	return g.saveAll()
}

func (g *graph) lockAll(records []*record) error {
	return g.startAttempt(records, func(set *modelSet, entries mapping.Entries) error {
		if set.allExist {
			return set.scope.LockWithRows(entries, mapping.LockExisting)
		}
		return set.scope.LockWithRows(entries, mapping.LockAny)
	})
}

func (g *graph) saveAll() error {
	for _, set := range g.sets {
		if err := set.scope.Save(set.entries); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) whileInFlight(sets []*modelSet, several bool, fn func() error) error {
	if len(sets) == 0 {
		return fn()
	}
	return sets[0].whileInFlight(&sets[0].entries, several, func() error { return g.whileInFlight(sets[1:], several, fn) })
}

func (g *graph) write(several bool) error {
	members := newMembership(g)
	pending := slices.DeleteFunc(slices.Clone(g.order), func(n *node) bool { return n.work == nil })
	for round := 0; len(pending) > 0; round++ {
		ready := readyNodes(pending, round >= patientRounds)
		if ready == nil {
			ready = readyNodes(pending, true)
		}
		if ready == nil {
			return cycleError(pending)
		}
		if err := g.writeRound(ready, several); err != nil {
			return err
		}
		if err := members.dropUnlistedChildren(ready); err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(n *node) bool { return n.done })
	}
	if err := g.setDeferredKeys(); err != nil {
		return err
	}
	if err := members.finish(); err != nil {
		return err
	}
	return g.pinSkipped()
}

// readyNodes returns the nodes that wait for nothing. If impatient, that includes those that wait only for
// parents whose foreign keys can be NULL.
func readyNodes(pending []*node, impatient bool) (ready []*node) {
	waiting := map[*mapping.Entry]bool{}
	for _, n := range pending {
		if waiting[n.work.entry] || n.blocker(impatient) != nil || slices.ContainsFunc(n.waitsFor, func(other *node) bool { return !other.done }) {
			waiting[n.work.entry] = true
		} else {
			ready = append(ready, n)
		}
	}
	return ready
}

// blocker returns an edge whose parent the node must still wait for, or nil.
func (n *node) blocker(impatient bool) *edge {
	for _, e := range n.edges {
		if e.provider != nil && !e.provider.done && (!impatient || len(e.nullableKeys()) == 0) {
			return e
		}
	}
	return nil
}

func cycleError(pending []*node) error {
	for _, n := range pending {
		if e := n.blocker(true); e != nil {
			return conn.Blame(n.locate(fmt.Errorf("%w: %s needs external ID %.60q, which waits for it in a cycle of foreign keys that cannot be NULL",
				ErrMissingReference, e.Name, e.nodes[0].input.ExternalID)))
		}
	}
	return errOutOfOrder
}

// writeRound gives some nodes their foreign keys, and has each model's flat upsert settle them.
func (g *graph) writeRound(nodes []*node, several bool) error {
	bySet := map[*modelSet][]*node{}
	for _, n := range nodes {
		if err := n.setKeys(); err != nil {
			return n.unlessSkipped(err)
		}
		bySet[n.set] = append(bySet[n.set], n)
	}
	for _, set := range g.sets {
		size := max(1, len(bySet[set]))
		if set.has(adoptBy) && !several { // an adoption may ask to run in parts, and one record has none
			size = 1
		}
		for part := range slices.Chunk(bySet[set], size) {
			if err := set.settleNodes(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (set *modelSet) settleNodes(nodes []*node) error {
	records := make([]*record, len(nodes))
	for i, n := range nodes {
		records[i] = n.work
	}
	if err := set.settleAndSave(records); err != nil {
		return locateAmong(nodes, err)
	}
	for _, n := range nodes {
		n.done, n.row = true, n.work.row
		if n.via != nil && n.via.HasChildren() && n.work.entry.IsFree() {
			return n.unlessSkipped(n.missing())
		}
		n.noteChangedKeys(n.work)
	}
	return nil
}

// locateAmong says where the records are, one of which has caused an error.
func locateAmong(nodes []*node, err error) error {
	if len(nodes) == 1 {
		return nodes[0].locate(err)
	}
	var names []string
	for _, n := range nodes {
		if n.via == nil {
			return err
		}
		if !slices.Contains(names, n.via.Name) {
			names = append(names, n.via.Name)
		}
	}
	return fmt.Errorf("%w (in %s)", err, strings.Join(names, " or "))
}

// settleAndSave settles records whose entries the graph has locked. It saves those at once, for later hooks and
// searches to find.
func (set *modelSet) settleAndSave(records []*record) error {
	var entries mapping.Entries
	for _, r := range records {
		r.attempt, entries = attempt{entry: r.entry}, append(entries, r.entry)
	}
	if err := set.settle(records); err != nil {
		return err
	}
	// An entry that is still vacant keeps its placeholder, which is its lock.
	return set.scope.Save(slices.Compact(slices.DeleteFunc(entries.With(nil), func(e *mapping.Entry) bool { return e.IsVacant() })))
}

// unlessSkipped returns a node's error, unless all that it shows is that a record under [CreateOnly] differs from its row.
func (n *node) unlessSkipped(err error) error {
	if root := n.root; errors.Is(err, ErrMissingReference) && root.existed && root.input.flags.has(createOnly) {
		root.pinned = true
		return errPinned
	}
	return err
}

// pinSkipped returns [errPinned] if the relations of a record were written although it is to be Skipped.
func (g *graph) pinSkipped() (err error) {
	for _, e := range g.edges {
		n := e.owner
		if n.via == nil && g.mayPin() && (n.work.outcome == Skipped || e.changed && n.work.outcome != Created && n.input.flags.has(createOnly)) {
			n.pinned, err = true, errPinned
		}
	}
	return err
}
