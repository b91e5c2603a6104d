package integrations

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// This file keeps a mapping to its own row: when keys come back, and when several IDs share a row.

// checkRow makes sure that the row of a record's entry, if it is to keep one, is the record's to write.
func (u *upsert) checkRow(r *record) error {
	e := r.entry
	switch {
	case r.stale, e.Tombstone && r.flags.has(keepDeleted), r.Deleted && (e.Tombstone || r.onlyIf != nil && !r.onlyIf(e)): // no row is touched
		return nil
	case e.Tombstone && errors.Is(e.Fault, ErrRowReplaced):
		e.LetGo()
	case e.Fault != nil:
		return conn.Blame(e.Fault)
	case e.Row != nil && (r.Deleted || e.Tombstone):
		if err := u.loadSharers(e.Key); err != nil {
			return err
		}
		// A tombstone takes its row back only if no other ID of its integration has it.
		if e.Tombstone && slices.Contains(u.otherHolders(e), u.integration.ID) {
			e.LetGo()
		}
	}
	return u.findAdoptableLate(r)
}

// loadSharers finds the mappings that point at a key, and with them those that later records will ask for.
func (u *upsert) loadSharers(key string) error {
	if _, loaded := u.sharers[key]; loaded {
		return nil
	}
	if u.sharers == nil {
		u.sharers = map[string][]*mapping.Pointer{}
	}
	var keys []string
	for _, r := range u.records {
		e := r.entry
		if _, loaded := u.sharers[e.Key]; !loaded && e.Row != nil && (r.Deleted || e.Tombstone) {
			u.sharers[e.Key], keys = nil, append(keys, e.Key)
		}
	}
	pointers, err := u.scope.PointersTo(keys, u.pointerLock())
	for _, p := range pointers {
		u.sharers[p.Key] = append(u.sharers[p.Key], p)
	}
	return err
}

// pointerLock is how to read the mappings of a locked row. In a caller's transaction a plain read could show
// them as they were long ago.
func (u *upsert) pointerLock() dialect.Lock {
	if u.conn.InCallersTransaction() {
		return dialect.ForUpdate
	}
	return dialect.NoLock
}

// otherHolders returns the integration of each other live ID of an entry's row.
func (u *upsert) otherHolders(e *mapping.Entry) (integrations []uint64) {
	if e.Row == nil {
		return nil
	}
	integrations = u.unsavedHolders(e.Key)
	for _, p := range u.sharers[e.Key] {
		m := &p.Mapping
		if held := u.heldEntry(p); held != nil {
			m = &held.Mapping
		}
		if m != &e.Mapping && m.IsLive() && m.Key == e.Key && !u.scope.Table.Creation.IsLater(e.Row, m.RowCreatedAt) {
			integrations = append(integrations, p.IntegrationID)
		}
	}
	return integrations
}

func (u *upsert) isShared(e *mapping.Entry) bool { return len(u.otherHolders(e)) > 0 }

// editPointers lets edit change those of some mappings of one type that still point at their keys.
func (u *upsert) editPointers(pointers []*mapping.Pointer, edit func(e *mapping.Entry, key string)) error {
	var others []*mapping.Pointer
	for _, p := range pointers {
		if e := u.heldEntry(p); e == nil {
			others = append(others, p)
		} else if u.scope.Table.SQL.IsKey(e.Key, p.Key) {
			edit(e, p.Key)
		}
	}
	if others == nil {
		return nil
	}
	return u.scope.OfType(others[0].Type).EditPointers(others, edit)
}

// releaseKeys is told the keys of new rows. A mapping that has one already was made for an earlier row.
func (u *upsert) releaseKeys(keys []string) error {
	for _, key := range keys {
		delete(u.sharers, key)
	}
	for _, scope := range u.scope.TypesOfTable() {
		// Locking keys that no mapping has would lock gaps on InnoDB.
		pointers, err := scope.PointersTo(keys, dialect.NoLock)
		if err != nil {
			return err
		}
		if err := u.checkEarlierRowsAreGone(pointers); err != nil {
			return err
		}
		if err := u.editPointers(pointers, func(e *mapping.Entry, _ string) { e.LetGo() }); err != nil {
			return err
		}
	}
	return nil
}

// checkEarlierRowsAreGone is for a table in which a new row may have the key of one that is still there.
func (u *upsert) checkEarlierRowsAreGone(pointers []*mapping.Pointer) error {
	if u.scope.Table.UniqueKey {
		return nil
	}
	var keys []string
	for _, p := range pointers {
		if p.IsLive() {
			keys = append(keys, p.Key)
		}
	}
	key, err := u.scope.Table.FirstRepeated(keys)
	if err != nil || key == "" {
		return err
	}
	return conn.Blame(fmt.Errorf("%w: the integration has mapped the key %q of %s already, and the table has several rows with it; "+
		"give each tenant its own integration, or the model the table's whole key", ErrRowHidden, key, u.model.Type))
}

// followCreationTimes tells every ID of a row of the new creation time that an update has given it.
func (u *upsert) followCreationTimes(written []*record) error {
	var moved map[string]*record
	for _, r := range written {
		if before := r.entry.Row; before != nil && before.CreatedAt != r.write.Row.CreatedAt {
			if moved == nil {
				moved = map[string]*record{}
			}
			moved[before.Key] = r
		}
	}
	if moved == nil {
		return nil
	}
	pointers, err := u.scope.PointersTo(slices.Collect(maps.Keys(moved)), u.pointerLock())
	if err != nil {
		return err
	}
	for key := range moved {
		delete(u.sharers, key)
	}
	return u.editPointers(pointers, func(e *mapping.Entry, key string) {
		if r := moved[key]; !u.scope.Table.Creation.IsLater(r.entry.Row, e.RowCreatedAt) {
			e.RowCreatedAt = r.write.Row.CreatedAt
		}
	})
}
