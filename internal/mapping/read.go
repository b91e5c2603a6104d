package mapping

import (
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// Read fills entries with their mappings, without locks.
func (s *Scope) Read(entries Entries) error {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		if err := s.read(chunk, dialect.NoLock); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) read(entries Entries, lock dialect.Lock) error {
	r := entryReader{entries: entries}
	return s.conn.Query(s.conn.Dialect.Find(s.probe(entries, readColumns, lock)), func() error {
		_, err := r.entry()
		return err
	}, r.dest()...)
}

// ReadWithRows fills entries with their mappings and rows as they were at one instant, without locks.
func (s *Scope) ReadWithRows(entries Entries) error {
	if len(entries) <= conn.ChunkSize {
		return s.readWithRows(entries, dialect.NoLock)
	}
	return s.conn.Snapshot(func() error { return s.readWithRows(entries, dialect.NoLock) })
}

func (s *Scope) readWithRows(entries Entries, lock dialect.Lock) error {
	return s.join(entries, true, lock)
}

// Resolve fills entries with their live rows, as the caller's conditions find them.
func (s *Scope) Resolve(entries Entries) error { return s.join(entries, false, dialect.NoLock) }

func (s *Scope) join(entries Entries, deleted bool, lock dialect.Lock) error {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		r := entryReader{entries: chunk}
		q := table.RowQuery{Extra: dialect.SQL{"," + readAliases}, Dest: r.dest()}
		p := s.probe(chunk, readColumns, lock)
		q.Deleted = deleted
		if !deleted {
			p.Where = append(p.Where, " AND tombstoned_at IS NULL")
		}
		from, suffix := s.conn.Dialect.JoinRows(s.conn.Dialect.Find(p), &s.Table.SQL, deleted, p.Lock)
		q.From, q.Suffix = from, dialect.SQL{suffix}
		q.Keep = func(row *model.Row) (bool, error) {
			e, err := r.entry()
			// The database may have taken "7abc" for 7, or "a" for "A".
			if err != nil || row == nil || row.Key != e.Key || e.Key == "" || e.Row != nil {
				return false, err
			}
			e.Row = row
			return true, nil
		}
		if err := s.Table.SelectRows(q); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scope) probe(entries Entries, selectList string, lock dialect.Lock) dialect.Probe {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ExternalID
	}
	d := s.conn.Dialect
	return dialect.Probe{
		Select: selectList, Table: s.store.mappings.Name, Column: "external_id", Values: ids, Primary: true, Lock: s.conn.LockClause(lock),
		Where: dialect.SQL{"integration_id = ", d.BindUnplanned(s.IntegrationID), " AND internal_type = ", d.BindUnplanned(s.Type)},
	}
}

// An entryReader scans readColumns into entries.
type entryReader struct {
	reader
	entries Entries
	next    int
}

// entry returns the entry of the row just scanned, with its mapping filled in.
func (r *entryReader) entry() (*Entry, error) {
	var e *Entry
	if r.next < len(r.entries) && r.entries[r.next].ExternalID == r.id.String { // rows mostly come in order
		e = r.entries[r.next]
		r.next++
	} else {
		e = r.entries.Find(r.id.String)
	}
	if e == nil {
		return nil, fmt.Errorf("%w: the database returned %q for another external ID; run migrate.Up", ErrNotMigrated, r.id.String)
	}
	e.Mapping = r.mapping()
	e.stored, e.exists = e.Mapping, true
	return e, nil
}
