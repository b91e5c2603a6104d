package integrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/mapping"
)

// MergeExternalID says that the provider has merged the record from into another, or has changed its ID.
// From then on, from resolves to the row of into, and its upserts and deletes are [Stale].
//
// If into has no row, it takes that of from, but not its version. If both have one, the row of from is left as
// it is, and its key is returned: move what you need from it and, unless another ID has it, delete it.
//
// Either ID may be unknown so far. Repeating a merge changes nothing, and a cycle is [ErrInvalidExternalID].
// [Integration.UnmapExternalID] or a claim of from ends the merge.
func (in *Integration) MergeExternalID(ctx context.Context, db *gorm.DB, from, into string, model any) (displacedKey string, err error) {
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return "", err
	}
	outer := enclosing(w.conn)
	if err := cmp.Or(w.checkID(from, outer), w.checkID(into, outer)); err != nil {
		return "", err
	}
	err = w.atomically(func() error {
		entries := mapping.NewEntries([]string{from, into})
		return w.scope.EditWithRows(entries, mapping.LockAny, func() error {
			source := entries.Find(from)
			displacedKey = ""
			if source.MergedInto == into {
				return nil
			}
			return w.withSurvivor(entries.Find(into), map[string]bool{from: true}, func(survivor *mapping.Entry) (err error) {
				displacedKey, err = handOverRow(source, survivor)
				source.Mapping = mapping.Mapping{MergedInto: into}
				return err
			})
		})
	})
	if err != nil {
		return "", err
	}
	return displacedKey, nil
}

// withSurvivor follows the merges that start at a locked entry, and lets edit change the entry at their end. It
// locks each on the way, so that no rival can close a cycle. passed holds the IDs that lead to e.
func (w *writer) withSurvivor(e *mapping.Entry, passed map[string]bool, edit func(survivor *mapping.Entry) error) error {
	if passed[e.ExternalID] || passed[e.MergedInto] {
		return fmt.Errorf("%w: the merge would make a cycle, through %.60q; call UnmapExternalID to end the earlier merge",
			ErrInvalidExternalID, e.ExternalID)
	}
	if e.MergedInto == "" {
		return edit(e)
	}
	if err := w.checkID(e.MergedInto, enclosing(w.conn)); err != nil {
		return err
	}
	passed[e.ExternalID] = true
	next := mapping.NewEntries([]string{e.MergedInto})
	return w.scope.EditWithRows(next, mapping.LockAny, func() error { return w.withSurvivor(next[0], passed, edit) })
}

// handOverRow gives the survivor of a merge the source's row if it has none, and otherwise returns that row's key.
func handOverRow(source, survivor *mapping.Entry) (displacedKey string, err error) {
	for _, e := range []*mapping.Entry{source, survivor} {
		if e.Fault != nil && (e.IsLive() || errors.Is(e.Fault, ErrRowHidden)) {
			return "", e.Fault
		}
	}
	switch {
	case source.Row == nil || source.Row == survivor.Row && survivor.IsLive():
		return "", nil
	case survivor.Row == nil && (!survivor.Tombstone || survivor.Unlisted), source.Row == survivor.Row && source.IsLive() && survivor.Unlisted:
		survivor.Point(source.Row)
		// The row of a deleted source comes back with the survivor's next upsert, at any version.
		survivor.Tombstone, survivor.Unlisted, survivor.Sweep = source.Tombstone, source.Tombstone, 0
		return "", nil
	case source.Tombstone:
		return "", nil
	}
	return source.Key, nil
}
