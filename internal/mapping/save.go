package mapping

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// Save stores the mappings of entries as they now stand. No placeholder outlives it. An entry that was not
// locked must be a new one; if it proves not to be, the error is [ErrMappedConcurrently].
func (s *Scope) Save(entries Entries) error {
	var fresh, vacated, changed, revived Entries
	for _, e := range entries {
		switch {
		case !e.exists && e.IsVacant():
		case !e.exists:
			fresh = append(fresh, e)
		case e.IsVacant():
			vacated = append(vacated, e)
		case e.stored.Tombstone && !e.Tombstone:
			revived = append(revived, e)
		case e.Mapping != e.stored:
			changed = append(changed, e)
		}
	}
	var statements []dialect.SQL
	for chunk := range slices.Chunk(vacated, conn.ChunkSize) {
		statements = append(statements, s.conn.Dialect.Delete(&s.store.mappings, s.mappingValues(chunk)[:mappingKeyParts]))
	}
	statements = append(statements, s.update(changed, len(storedColumns)-1)...) // all but created_at
	statements = append(statements, s.update(revived, len(storedColumns))...)   // what replaces a tombstone is new
	for _, statement := range statements {
		if _, err := s.conn.Exec(statement); err != nil {
			return err
		}
	}
	return s.insertNew(fresh)
}

// update sets the first n of storedColumns.
func (s *Scope) update(entries Entries, n int) (statements []dialect.SQL) {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		values := s.mappingValues(chunk)
		statements = append(statements, dialect.Update(s.conn.Dialect, &s.store.mappings, values[:mappingKeyParts], values[mappingKeyParts:n])...)
	}
	return statements
}

func (s *Scope) insert(entries Entries) dialect.SQL {
	return dialect.Insert(s.conn.Dialect, s.store.mappings.Name, s.mappingValues(entries))
}

// mappingValues returns the values of entries for each of storedColumns.
func (s *Scope) mappingValues(entries Entries) []dialect.Values {
	var now, integration, mappingType any = s.now(), s.IntegrationID, s.Type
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
func (s *Scope) now() time.Time {
	now := s.conn.Config().NowFunc()
	if system := time.Now(); system.Sub(now).Abs() < time.Millisecond {
		now = system.In(now.Location())
	}
	return now.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// insertNew inserts the mappings of entries, or returns [ErrMappedConcurrently] if any of their IDs has one.
func (s *Scope) insertNew(entries Entries) error {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		lost := false
		err := s.conn.Raw(s.conn.Dialect.InsertNewMappings(s.insert(chunk)), func(db *gorm.DB) error {
			_, err := s.conn.Send(db)
			if lost = s.conn.Classify(err) == dialect.Duplicate || err == nil && db.RowsAffected != int64(len(chunk)); lost {
				return nil // a race is no error to log
			}
			return err
		})
		if lost {
			return ErrMappedConcurrently
		}
		if err != nil {
			return err
		}
	}
	entries.markStored()
	return nil
}
