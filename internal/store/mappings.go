package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ChunkSize is the most IDs, keys or rows in a statement. From 1,000, MariaDB turns an IN list into a
// join, which no longer locks in key order.
const ChunkSize = 500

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
	inserted, err := s.Exec(dialect.SQL{s.insertMappings(scope, entries), s.Dialect.KeepExisting()})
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
	// A mapping that replaces a tombstone is a new one, so it gets the last column too.
	for i, group := range []Entries{changed, revived} {
		for chunk := range slices.Chunk(group, ChunkSize) {
			values := s.mappingValues(scope, chunk)
			set := values[mappingKeyParts : len(values)-1+i]
			statements = append(statements, dialect.Update(s.Dialect, &s.mappingTable, values[:mappingKeyParts], set)...)
		}
	}
	for _, statement := range statements {
		if _, err := s.Exec(statement); err != nil {
			return err
		}
	}
	return s.insertNew(scope, fresh)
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

// ExternalIDs returns, for each of the keys that has any, its external IDs, oldest first. With latest, it
// sees mappings committed since the transaction began.
func (s *Session) ExternalIDs(scope Scope, keys []string, latest bool) (map[string][]string, error) {
	type found struct {
		id, key string
		created sql.NullTime
	}
	var (
		all []found
		f   found
	)
	p := dialect.Probe{
		Select: "external_id, internal_id, created_at", Table: s.mappings, Column: "internal_id",
		Where: s.liveMappings(scope, ""),
	}
	if latest {
		p.Lock = s.Traits.Latest
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	for p.Values = range slices.Chunk(keys, ChunkSize) {
		err := s.Query(s.Dialect.Find(p), func() error {
			if _, exact := slices.BinarySearch(p.Values, f.key); exact { // internal_id may ignore case
				all = append(all, f)
			}
			return nil
		}, &f.id, &f.key, &f.created)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b found) int { return cmp.Or(a.created.Time.Compare(b.created.Time), cmp.Compare(a.id, b.id)) })
	ids := make(map[string][]string, len(all))
	for _, f := range all {
		ids[f.key] = append(ids[f.key], f.id)
	}
	return ids, nil
}

// liveMappings is the condition for a search by internal_id. An IntegrationID of zero stands for any.
func (s *Store) liveMappings(scope Scope, prefix string) dialect.SQL {
	condition := dialect.SQL{prefix + "internal_type = ", s.Traits.Opaque, dialect.Bind(scope.Type), " AND " + prefix + "tombstoned_at IS NULL"}
	if scope.IntegrationID == 0 {
		return condition
	}
	// The sum keeps planners off the primary key, where they would read the whole integration.
	return append(condition, " AND "+prefix+"integration_id + 0 = ", dialect.Bind(scope.IntegrationID))
}
