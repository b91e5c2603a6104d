package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

func (s *Session) probe(scope Scope, entries Entries, selectList, lock string) dialect.Probe {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ExternalID
	}
	return dialect.Probe{
		Select: selectList, Table: s.mappings, Column: "external_id", Values: ids, Primary: true, Lock: lock,
		Where: dialect.SQL{
			"integration_id = ", s.Traits.Opaque, dialect.Bind(scope.IntegrationID), " AND internal_type = ", s.Traits.Opaque, dialect.Bind(scope.Type),
		},
	}
}

// mappingReader scans the columns of mappingColumns into entries.
type mappingReader struct {
	entries   Entries
	next      int
	id, key   string
	version   sql.NullInt64
	tombstone bool
}

const (
	keyColumns     = "external_id AS _integrations_id, internal_id AS " + dialect.KeyAlias
	keyAliases     = "_integrations_id," + dialect.KeyAlias
	mappingColumns = keyColumns + ", version AS _integrations_version, tombstoned_at IS NOT NULL AS _integrations_tombstone"
	mappingAliases = keyAliases + ",_integrations_version,_integrations_tombstone"
)

// entry returns the entry of the row just scanned, with its mapping filled in.
func (r *mappingReader) entry() (*Entry, error) {
	var e *Entry
	if r.next < len(r.entries) && r.entries[r.next].ExternalID == r.id { // rows mostly come in order
		e = r.entries[r.next]
		r.next++
	} else if e = r.entries.Find(r.id); e == nil {
		return nil, fmt.Errorf("%w: the database returned %q for another external ID; run migrate.Up", ErrNotMigrated, r.id)
	}
	e.Mapping = Mapping{Key: r.key, Version: r.version.Int64, Tombstone: r.tombstone}
	e.stored, e.exists = e.Mapping, true
	return e, nil
}

// A Hint is what a read without locks saw of some IDs a moment ago. It lets a write skip steps, and costs
// only time if it has become wrong. The zero Hint knows nothing.
type Hint struct {
	Absent  bool // no ID had a mapping
	Present bool // every ID had one
	Whole   bool // every mapping that had a key had its row
}

// ErrOutrun means that an ID hinted to be absent was not. The write must be run again with no hint.
var ErrOutrun = errors.New("integrations: another writer mapped the external ID first")

// Lock locks the mappings of entries until the transaction ends, and reads them. It first claims each ID
// that has none with a placeholder, so that every race for an ID is a wait for one row lock.
func (s *Session) Lock(scope Scope, entries Entries, hint Hint) error {
	switch {
	case s.Traits.SingleWriter: // the transaction has the only lock there is
		return s.Peek(scope, entries)
	case hint.Absent:
		return s.insertNew(scope, entries)
	}
	for chunk := range slices.Chunk(entries, ChunkSize) {
		if hint.Present {
			if err := s.read(scope, chunk, s.Traits.ForUpdate); err != nil {
				return err
			}
			chunk = chunk.where(func(e *Entry) bool { return !e.exists })
		}
		if err := s.claim(scope, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) claim(scope Scope, entries Entries) error {
	if len(entries) == 0 {
		return nil
	}
	inserted, err := s.Exec(dialect.SQL{s.insertMappings(scope, entries), s.Traits.KeepExisting})
	if err != nil {
		return err
	}
	if s.Traits.CountsInserts && inserted == int64(len(entries)) {
		entries.markStored()
		return nil
	}
	if err := s.read(scope, entries, s.Traits.ForUpdate); err != nil {
		return err
	}
	if at := slices.IndexFunc(entries, func(e *Entry) bool { return !e.exists }); at >= 0 {
		return fmt.Errorf("%w: %s did not store the external ID %q as it was given", ErrNotMigrated, s.Mappings, entries[at].ExternalID)
	}
	return nil
}

// Peek reads the mappings of entries without locks.
func (s *Session) Peek(scope Scope, entries Entries) error {
	for chunk := range slices.Chunk(entries, ChunkSize) {
		if err := s.read(scope, chunk, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) read(scope Scope, entries Entries, lock string) error {
	r := mappingReader{entries: entries}
	return s.Query(s.Dialect.Find(s.probe(scope, entries, mappingColumns, lock)), func() error {
		_, err := r.entry()
		return err
	}, &r.id, &r.key, &r.version, &r.tombstone)
}
