package mapping

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A Locking is a way to lock some external IDs. Whichever is chosen, a race for an ID has one winner.
type Locking int

// The ways to lock.
const (
	// LockAny claims each ID that has no mapping with a placeholder, so that every race for an ID is a wait
	// for one row lock.
	LockAny Locking = iota
	// LockExisting is LockAny for IDs that probably have mappings. It looks for those first.
	LockExisting
	// ClaimNew inserts placeholders for IDs that had no mapping a moment ago. If one has a mapping by now,
	// the error is [ErrMappedConcurrently].
	ClaimNew
	// ClaimLast is ClaimNew with no placeholders: the mappings are inserted when they are saved.
	ClaimLast
)

// ErrMappedConcurrently means that an ID that was taken to be new was not. Run the edit again with [LockAny].
var ErrMappedConcurrently = errors.New("integrations: another writer mapped the external ID first")

// Edit is how mappings change. In a transaction, it locks and reads the mappings of entries, lets edit
// change them, and saves them.
func (s *Scope) Edit(entries Entries, how Locking, edit func() error) error {
	return s.edit(s.lock, entries, how, edit)
}

// EditWithRows is Edit with the entries' rows locked and read too.
func (s *Scope) EditWithRows(entries Entries, how Locking, edit func() error) error {
	return s.edit(s.LockWithRows, entries, how, edit)
}

func (s *Scope) edit(lock func(Entries, Locking) error, entries Entries, how Locking, edit func() error) error {
	if err := lock(entries, how); err != nil {
		return err
	}
	if err := edit(); err != nil {
		return err
	}
	return s.Save(entries)
}

// LockWithRows locks and reads the mappings of entries, and then their rows. Always taking the mapping
// before the row keeps transactions from deadlocking. It may leave placeholders, which only Save removes.
func (s *Scope) LockWithRows(entries Entries, how Locking) error {
	if how == LockExisting && len(entries) == 1 && s.Table.Model != nil {
		// One statement does for both, unless it finds no row: that may only be newer than its snapshot.
		if err := s.readWithRows(entries, dialect.ForUpdate); err != nil || entries[0].Row != nil {
			return err
		}
		*entries[0], how = Entry{ExternalID: entries[0].ExternalID}, LockAny
	}
	if err := s.lock(entries, how); err != nil {
		return err
	}
	var keys []string
	for _, e := range entries {
		if e.Key != "" {
			keys = append(keys, e.Key)
		}
	}
	rows, err := s.Table.LockRows(keys)
	for _, e := range entries {
		e.Row = rows[e.Key]
	}
	if err != nil || s.Table.Model == nil {
		return err
	}
	return s.Table.CheckGone(slices.DeleteFunc(keys, func(key string) bool { return rows[key] != nil }))
}

func (s *Scope) lock(entries Entries, how Locking) error {
	switch {
	case how == ClaimLast:
		return nil
	case s.conn.Traits.SingleWriter: // the transaction has the only lock there is
		return s.Read(entries)
	case how == ClaimNew:
		return s.insertNew(entries)
	}
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		if how == LockExisting {
			if err := s.read(chunk, dialect.ForUpdate); err != nil {
				return err
			}
			chunk = chunk.where(func(e *Entry) bool { return !e.exists })
		}
		if err := s.claim(chunk); err != nil {
			return err
		}
	}
	return nil
}

// claim locks the mappings of entries, with a placeholder for each that has none.
func (s *Scope) claim(entries Entries) error {
	if len(entries) == 0 {
		return nil
	}
	inserted, err := s.conn.Exec(s.conn.Dialect.ClaimMappings(s.insert(entries)))
	if err != nil {
		return err
	}
	if s.conn.Traits.CountsInserts && inserted == int64(len(entries)) {
		entries.markStored()
		return nil
	}
	if err := s.read(entries, dialect.ForUpdate); err != nil {
		return err
	}
	if at := slices.IndexFunc(entries, func(e *Entry) bool { return !e.exists }); at >= 0 {
		return fmt.Errorf("%w: %s did not store the external ID %q as it was given", ErrNotMigrated, s.store.Mappings, entries[at].ExternalID)
	}
	return nil
}
