package mapping

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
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
	if s.Table.Model == nil || how == ClaimLast || how != LockExisting && !s.conn.Traits.SingleWriter {
		return s.lockThenRead(entries, how)
	}
	// One statement does for both. A row that it does not find may only be newer than its snapshot, or hidden.
	if err := s.readWithRows(entries, dialect.ForUpdate); err != nil {
		return err
	}
	unsettled := entries.where(func(e *Entry) bool {
		isKnownAbsent := !e.exists && s.conn.Traits.SingleWriter && !s.Table.IsFiltered() && !s.sawMappings
		return e.Row == nil && !isKnownAbsent && (!e.exists || e.Key != "")
	})
	for _, e := range unsettled {
		*e = Entry{ExternalID: e.ExternalID}
	}
	if err := s.lockThenRead(unsettled, LockAny); err != nil {
		return err
	}
	entries.shareRows()
	return nil
}

func (s *Scope) lockThenRead(entries Entries, how Locking) error {
	if len(entries) == 0 {
		return nil
	}
	if err := s.lock(entries, how); err != nil {
		return err
	}
	var keys, missing []string
	for _, e := range entries {
		if e.Key != "" {
			keys = append(keys, e.Key)
		}
	}
	rows, err := s.Table.ReadRows(keys, dialect.ForUpdate)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if row := rows.Get(e.Key); row != nil {
			s.attach(e, row)
		} else if e.Key != "" {
			missing = append(missing, e.Key)
		}
	}
	hidden, err := s.Table.Hidden(missing)
	for _, e := range entries {
		if hidden[e.Key] {
			e.Fault = s.Table.HiddenError(e.Key)
		}
	}
	return err
}

// attach gives an entry the row that has its key, unless that is a later one than it was mapped to.
func (s *Scope) attach(e *Entry, row *model.Row) {
	if s.Table.Creation.IsLater(row, e.RowCreatedAt) {
		e.Fault = fmt.Errorf("%w: %s %q was made after the row of external ID %.60q; claim the right row with MapExternalID, or call UnmapExternalID",
			ErrRowReplaced, s.Type, e.Key, e.ExternalID)
		return
	}
	e.Row, e.Key = row, row.Key
}

func (s *Scope) lock(entries Entries, how Locking) (err error) {
	switch {
	case how == ClaimLast:
		return nil
	case s.conn.Traits.SingleWriter: // the transaction has the only lock there is
		err = s.Read(entries)
	case how == ClaimNew:
		return s.insertNew(entries)
	default:
		err = s.lockInChunks(entries, how)
	}
	// Mappings may have gone with their integration since the call first read them.
	if err == nil && s.sawMappings && slices.ContainsFunc(entries, func(e *Entry) bool { return e.IsVacant() }) {
		s.sawMappings = false
		return s.checkIntegrationExists()
	}
	return err
}

func (s *Scope) lockInChunks(entries Entries, how Locking) error {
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
