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
		case e.IsLive() && e.stored.reason() != "":
			revived = append(revived, e)
		case e.Mapping != e.stored || e.Touched:
			changed = append(changed, e)
		}
	}
	var statements []dialect.SQL
	for chunk := range slices.Chunk(vacated, conn.ChunkSize) {
		statements = append(statements, s.conn.Dialect.Delete(&s.store.mappings, s.keyValues(chunk.IDs())))
	}
	statements = append(statements, s.update(changed, "updated_at")...)
	statements = append(statements, s.update(revived, "updated_at", "created_at")...) // what replaces a tombstone is new
	for _, statement := range statements {
		if _, err := s.conn.Exec(statement); err != nil {
			return err
		}
	}
	changed.markStored()
	revived.markStored()
	for _, e := range vacated {
		e.stored, e.exists = Mapping{}, false
	}
	return s.insertNew(fresh)
}

// update sets the columns that some of the entries have changed, and the named times.
func (s *Scope) update(entries Entries, times ...string) (statements []dialect.SQL) {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		set := s.values(chunk, times, func(column *storedColumn, e *Entry) bool { return column.differs(&e.Mapping, &e.stored) })
		statements = append(statements, dialect.Update(s.conn.Dialect, &s.store.mappings, s.keyValues(chunk.IDs()), set)...)
	}
	return statements
}

// insert is an INSERT of the entries, which leaves out the columns that are NULL in all.
func (s *Scope) insert(entries Entries) dialect.SQL {
	var none Mapping
	values := s.values(entries, []string{"created_at", "updated_at"}, func(column *storedColumn, e *Entry) bool {
		return column == &storedColumns[0] || column.differs(&e.Mapping, &none)
	})
	return dialect.Insert(s.conn.Dialect, s.store.mappings.Name, append(s.keyValues(entries.IDs()), values...))
}

func (s *Scope) keyValues(ids []string) []dialect.Values {
	values := make([]any, len(ids))
	for i, id := range ids {
		values[i] = id
	}
	return []dialect.Values{
		repeated(keyColumns[0], s.IntegrationID, len(ids)), {Column: keyColumns[1], Each: values}, repeated(keyColumns[2], s.Type, len(ids)),
	}
}

// values returns the entries' values for each column that any of them needs, and the time for the named ones.
func (s *Scope) values(entries Entries, times []string, needs func(*storedColumn, *Entry) bool) (all []dialect.Values) {
	var now any = s.now()
	for c := range storedColumns {
		column := &storedColumns[c]
		if !slices.ContainsFunc(entries, func(e *Entry) bool { return needs(column, e) }) {
			continue
		}
		values := dialect.Values{Column: column.Column, Each: make([]any, len(entries))}
		for i, e := range entries {
			values.Each[i] = column.value(&e.Mapping, now)
		}
		all = append(all, values)
	}
	for _, name := range times {
		all = append(all, repeated(timeColumn(name), now, len(entries)))
	}
	return all
}

func repeated(column dialect.Column, value any, n int) dialect.Values {
	return dialect.Values{Column: column, Each: slices.Repeat([]any{value}, n)}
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
			lost = s.conn.Classify(err) == dialect.Duplicate || err == nil && db.RowsAffected != int64(len(chunk))
			if lost {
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
