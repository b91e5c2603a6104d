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

// readWithRows also reads soft-deleted rows. A mapping whose row a filter hides may look absent.
func (s *Scope) readWithRows(entries Entries, lock dialect.Lock) error {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		p := s.probe(chunk, readColumns, lock)
		source := s.conn.Dialect.Find(p)
		guarded := s.guard != nil && !s.checked
		if guarded { // there is a result, if only an empty one, as long as the guard holds
			source = dialect.SQL{
				"SELECT m.* FROM ", s.store.Integrations.Quoted(s.conn.Dialect), " AS " + guardAlias + " LEFT JOIN (", source, ") AS m ON true WHERE ", s.guard,
			}
		}
		from, suffix := s.conn.Dialect.JoinRows(source, &s.Table.SQL, true, p.Lock)
		results, err := s.join(chunk, table.Selection{From: from, Suffix: dialect.SQL{suffix}, Deleted: true, Outer: true})
		if err != nil {
			return err
		}
		if guarded && results == 0 {
			if err := s.checkGuard(); err != nil {
				return err
			}
		}
		s.checked = true
	}
	s.sawMappings = s.sawMappings || lock == dialect.NoLock && slices.ContainsFunc(entries, (*Entry).Exists)
	return nil
}

// checkGuard tells a guard that has failed from results that a filter has dropped.
func (s *Scope) checkGuard() error {
	holds, err := s.exists(dialect.SQL{s.store.Integrations.Quoted(s.conn.Dialect), " AS " + guardAlias + " WHERE ", s.guard})
	if err == nil && !holds {
		return table.ErrRunAgain
	}
	return err
}

// Resolve fills entries with their live rows, as the caller's conditions find them, or with their merges.
func (s *Scope) Resolve(entries Entries) error {
	for chunk := range slices.Chunk(entries, conn.ChunkSize) {
		p := s.probe(chunk, lookUpColumns, dialect.NoLock)
		p.Where = append(p.Where, " AND (tombstoned_at IS NULL OR tombstone_reason = '"+reasonMerged+"')")
		p.Where = s.inOwnSchema(p.Where)
		source := s.conn.Dialect.Find(p)
		q := table.Selection{Outer: true}
		q.From, _ = s.conn.Dialect.JoinRows(source, &s.Table.SQL, true, "")
		q.InnerFrom, _ = s.conn.Dialect.JoinRows(source, &s.Table.SQL, false, "")
		if _, err := s.join(chunk, q); err != nil {
			return err
		}
		if s.Table.DropsEmptyResults() { // and with them the merges, which have no row
			if err := s.Read(chunk.where(func(e *Entry) bool { return !e.exists })); err != nil {
				return err
			}
		}
	}
	return nil
}

// inOwnSchema makes a look-up's condition false on a connection that is in another tenant's schema.
func (s *Scope) inOwnSchema(condition dialect.SQL) dialect.SQL {
	if s.isOwnSchema == nil || s.conn.IsWriting() {
		return condition
	}
	return append(condition, " AND ", s.isOwnSchema)
}

// join fills entries from a selection of their mappings and rows, and returns the number of results.
func (s *Scope) join(entries Entries, selection table.Selection) (results int, err error) {
	r := entryReader{entries: entries}
	q := table.RowQuery{Selection: selection, Extra: dialect.SQL{"," + readAliases}, Dest: r.dest()}
	if !selection.Deleted {
		q.Extra, q.Dest = dialect.SQL{"," + lookUpAliases}, r.lookUpDest()
	}
	q.Keep = func(row *model.Row) (bool, error) {
		results++
		if !r.id.Valid {
			return false, nil
		}
		e, err := r.entry()
		switch {
		case err != nil || row == nil || e.Key == "" || !s.Table.SQL.IsKey(e.Key, row.Key):
			return false, err
		case e.Row != nil || e.Fault != nil:
			return false, s.Table.CheckRepeated(row.Key)
		}
		s.attach(e, row)
		return e.Row != nil, nil
	}
	err = s.Table.SelectRows(q)
	return results, err
}

func (s *Scope) probe(entries Entries, selectList string, lock dialect.Lock) dialect.Probe {
	d := s.conn.Dialect
	return dialect.Probe{
		Select: selectList, Table: s.store.mappings.Name, Column: "external_id", Values: entries.IDs(), Index: "PRIMARY", Lock: s.conn.LockClause(lock),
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
