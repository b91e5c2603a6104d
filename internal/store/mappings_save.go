package store

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// Save stores the mappings of entries as they now stand. No placeholder outlives it. An entry that was not
// locked must be a new one; if it proves not to be, the error is [ErrOutrun].
func (s *Session) Save(scope Scope, entries Entries) error {
	var fresh, vacated, changed, revived Entries
	for _, e := range entries {
		switch {
		case !e.exists && e.Vacant():
		case !e.exists:
			fresh = append(fresh, e)
		case e.Vacant():
			vacated = append(vacated, e)
		case e.stored.Tombstone && !e.Tombstone:
			revived = append(revived, e)
		case e.Mapping != e.stored:
			changed = append(changed, e)
		}
	}
	var statements []dialect.SQL
	for chunk := range slices.Chunk(vacated, ChunkSize) {
		statements = append(statements, s.Dialect.Delete(&s.mappingTable, s.mappingValues(scope, chunk)[:mappingKeyParts]))
	}
	statements = append(statements, s.updateMappings(scope, changed, len(storedColumns)-1)...) // all but created_at
	statements = append(statements, s.updateMappings(scope, revived, len(storedColumns))...)   // what replaces a tombstone is new
	for _, statement := range statements {
		if _, err := s.Exec(statement); err != nil {
			return err
		}
	}
	return s.insertNew(scope, fresh)
}

// updateMappings sets the first n of storedColumns.
func (s *Session) updateMappings(scope Scope, entries Entries, n int) (statements []dialect.SQL) {
	for chunk := range slices.Chunk(entries, ChunkSize) {
		values := s.mappingValues(scope, chunk)
		statements = append(statements, dialect.Update(s.Dialect, &s.mappingTable, values[:mappingKeyParts], values[mappingKeyParts:n])...)
	}
	return statements
}

func (s *Session) insertMappings(scope Scope, entries Entries) dialect.SQL {
	return dialect.Insert(s.Dialect, s.mappings, s.mappingValues(scope, entries))
}

// mappingValues returns the values of entries for each of storedColumns.
func (s *Session) mappingValues(scope Scope, entries Entries) []dialect.Values {
	var now, integration, mappingType any = s.now(), scope.IntegrationID, scope.Type
	columns, slab := make([]dialect.Values, len(storedColumns)), make([]any, len(storedColumns)*len(entries))
	for c, column := range storedColumns {
		columns[c] = dialect.Values{Column: column, Each: slab[c*len(entries):][:len(entries)]}
	}
	for i, e := range entries {
		var version, tombstonedAt any
		if e.Version > 0 {
			version = e.Version
		}
		if e.Tombstone {
			tombstonedAt = now
		}
		for c, value := range [...]any{integration, e.ExternalID, mappingType, e.Key, version, tombstonedAt, now, now} {
			columns[c].Each[i] = value
		}
	}
	return columns
}

const mappingKeyParts = 3

var storedColumns = []dialect.Column{
	{Quoted: "integration_id", Cast: "bigint", Family: dialect.Integer},
	{Quoted: "external_id", Cast: "text"},
	{Quoted: "internal_type", Cast: "text"},
	{Quoted: "internal_id", Cast: "text"},
	{Quoted: "version", Cast: "bigint", Family: dialect.Integer},
	{Quoted: "tombstoned_at", Cast: "timestamptz", Family: dialect.Instant},
	{Quoted: "updated_at", Cast: "timestamptz", Family: dialect.Instant},
	{Quoted: "created_at", Cast: "timestamptz", Family: dialect.Instant},
}

func newMappingTable(d dialect.Dialect, name dialect.Name) dialect.Table {
	key := make([]dialect.KeyPart, mappingKeyParts)
	for i := range key {
		key[i].Column = storedColumns[i]
	}
	return dialect.NewTable(d, name, key, true)
}

// now is GORM's time. Some dialectors round that to milliseconds, which would put a mapping before a moment
// that it came after, so a clock that agrees with the system's is read in full.
func (s *Session) now() time.Time {
	now := s.base.NowFunc()
	if system := time.Now(); system.Sub(now).Abs() < time.Millisecond {
		now = system.In(now.Location())
	}
	return now.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// insertNew inserts the mappings of entries, or returns [ErrOutrun] if any of their IDs has one.
func (s *Session) insertNew(scope Scope, entries Entries) error {
	for chunk := range slices.Chunk(entries, ChunkSize) {
		outrun := false
		err := s.raw(dialect.SQL{s.insertMappings(scope, chunk), s.Traits.SkipExisting}, func(db *gorm.DB) error {
			_, err := s.send(db)
			if outrun = s.Classify(err) == dialect.Duplicate || err == nil && db.RowsAffected != int64(len(chunk)); outrun {
				return nil // a race is no error to log
			}
			return err
		})
		if outrun {
			return ErrOutrun
		}
		if err != nil {
			return err
		}
	}
	entries.markStored()
	return nil
}
