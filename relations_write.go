package integrations

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/mapping"
)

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
	members, rounds := newMembership(g), newSchedule(g.order)
	for {
		round, err := rounds.next()
		if err != nil {
			return err
		}
		if round == nil {
			break
		}
		if err := g.writeRound(round, several, members.movesOnlyChild); err != nil {
			return err
		}
		if err := members.dropUnlistedChildren(round); err != nil {
			return err
		}
		rounds.written(round)
	}
	if err := g.setDeferredKeys(); err != nil {
		return err
	}
	if err := members.finish(); err != nil {
		return err
	}
	return g.pinSkipped()
}

// writeRound gives some nodes their foreign keys, and has each model's flat upsert settle them. With
// existingFirst, rows that exist are written before others are made.
func (g *graph) writeRound(nodes []*node, several, existingFirst bool) error {
	early, late := map[*modelSet][]*node{}, map[*modelSet][]*node{}
	for _, n := range nodes {
		if err := n.setKeys(); err != nil {
			return n.unlessSkipped(err)
		}
		if existingFirst && isLive(n.work.entry) {
			early[n.set] = append(early[n.set], n)
		} else {
			late[n.set] = append(late[n.set], n)
		}
	}
	for _, set := range g.sets {
		size := len(nodes)
		if set.has(adoptBy) && !several { // an adoption may ask to run in parts, and one record has none
			size = 1
		}
		for _, part := range slices.AppendSeq(slices.Collect(slices.Chunk(early[set], size)), slices.Chunk(late[set], size)) {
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
		if n.isChild() && n.work.entry.IsFree() && !n.root.forgiven[setID{n.set, n.work.ExternalID}] {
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
