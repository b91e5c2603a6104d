package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// ChunkSize is the most IDs, keys or rows in a statement. From 1,000, MariaDB turns an IN list into a
// join, which no longer locks in key order.
const ChunkSize = 500

// A Scope is the mappings of one integration and one model type.
type Scope struct {
	IntegrationID uint64
	Type          string
}

// A Mapping is what is stored for an external ID. With no Key and no Tombstone it is nothing: a placeholder
// while its transaction lasts, and absent after that.
type Mapping struct {
	Key       string
	Version   int64
	Tombstone bool
}

// Live reports whether the mapping points at a row, be that row there or not.
func (m Mapping) Live() bool { return m.Key != "" && !m.Tombstone }

// Vacant reports whether there is no mapping.
func (m Mapping) Vacant() bool { return m.Key == "" && !m.Tombstone }

// An Entry is an external ID with its mapping and its row.
type Entry struct {
	ExternalID string
	Mapping
	Row *model.Row // nil if there is none; shared by the entries that point at one row

	stored Mapping
	exists bool
}

// Point makes row the entry's. Other entries that point at the same row see its new state.
func (e *Entry) Point(row *model.Row) {
	if e.Row == nil {
		e.Row = row
	}
	*e.Row, e.Key = *row, row.Key
}

// Entries are sorted by external ID, so that every transaction takes its locks in the same order.
type Entries []*Entry

// NewEntries returns an empty entry for each distinct ID.
func NewEntries(ids []string) Entries {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	entries, slab := make(Entries, len(ids)), make([]Entry, len(ids))
	for i, id := range ids {
		slab[i].ExternalID, entries[i] = id, &slab[i]
	}
	return entries
}

// Find returns the entry for id, or nil.
func (entries Entries) Find(id string) *Entry {
	at, ok := slices.BinarySearchFunc(entries, id, func(e *Entry, id string) int { return cmp.Compare(e.ExternalID, id) })
	if !ok {
		return nil
	}
	return entries[at]
}

func (entries Entries) where(keep func(*Entry) bool) Entries {
	return slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return !keep(e) })
}

func (s *Session) probe(scope Scope, entries Entries, selectList, lock string) dialect.Probe {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ExternalID
	}
	return dialect.Probe{
		Select: selectList, Table: s.mappings, Column: "external_id", Values: ids, Primary: true, Lock: lock,
		Where: dialect.SQL{"integration_id = ", dialect.Bind(scope.IntegrationID), " AND internal_type = ", dialect.Bind(scope.Type)},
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

// Lock locks the mappings of entries until the transaction ends, and reads them. It first claims each ID
// that has none with a placeholder, so that every race for an ID is a wait for one row lock. If likely is
// set, all of them were there a moment ago, and it claims only those that prove to be gone.
func (s *Session) Lock(scope Scope, entries Entries, likely bool) error {
	for chunk := range slices.Chunk(entries, ChunkSize) {
		if likely {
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
		for _, e := range entries {
			e.exists = true
		}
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

// Save stores the mappings of locked entries as they now stand. No placeholder outlives it.
func (s *Session) Save(scope Scope, entries Entries) error {
	for chunk := range slices.Chunk(entries.where((*Entry).Vacant), ChunkSize) {
		if _, err := s.Exec(s.Dialect.Delete(s.probe(scope, chunk, "", ""))); err != nil {
			return err
		}
	}
	overwrite := s.Dialect.Overwrite(func(proposed func(string) string) string {
		old := s.Dialect.Quote(s.Mappings.Table) + "."
		// A mapping that replaces a tombstone is a new one. This comes first, as MySQL assigns in order.
		return "created_at = CASE WHEN " + old + "tombstoned_at IS NOT NULL AND " + proposed("tombstoned_at") + " IS NULL" +
			" THEN " + proposed("created_at") + " ELSE " + old + "created_at END" +
			", internal_id = " + proposed("internal_id") + ", version = " + proposed("version") +
			", tombstoned_at = " + proposed("tombstoned_at") + ", updated_at = " + proposed("updated_at")
	})
	for chunk := range slices.Chunk(entries.where(func(e *Entry) bool { return !e.Vacant() && e.Mapping != e.stored }), ChunkSize) {
		if _, err := s.Exec(dialect.SQL{s.insertMappings(scope, chunk), overwrite}); err != nil {
			return err
		}
	}
	return nil
}

// insertMappings serves Save as well as claim: an INSERT finds its row by the primary key, whatever a
// planner thinks of the table.
func (s *Session) insertMappings(scope Scope, entries Entries) dialect.SQL {
	var now, integration, mappingType any = s.now(), scope.IntegrationID, scope.Type
	columns := make([]dialect.Values, len(mappingTable))
	for c, column := range mappingTable {
		columns[c] = dialect.Values{Column: column, Each: make([]any, len(entries))}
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
	return dialect.Insert(s.Dialect, s.mappings, columns)
}

var mappingTable = []dialect.Column{
	{Quoted: "integration_id", Cast: "bigint", Family: dialect.Integer},
	{Quoted: "external_id", Cast: "text"},
	{Quoted: "internal_type", Cast: "text"},
	{Quoted: "internal_id", Cast: "text"},
	{Quoted: "version", Cast: "bigint", Family: dialect.Integer},
	{Quoted: "tombstoned_at", Cast: "timestamptz", Family: dialect.Instant},
	{Quoted: "created_at", Cast: "timestamptz", Family: dialect.Instant},
	{Quoted: "updated_at", Cast: "timestamptz", Family: dialect.Instant},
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
		Where: scope.liveMappings(""),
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
func (scope Scope) liveMappings(prefix string) dialect.SQL {
	condition := dialect.SQL{prefix + "internal_type = ", dialect.Bind(scope.Type), " AND " + prefix + "tombstoned_at IS NULL"}
	if scope.IntegrationID == 0 {
		return condition
	}
	// The sum keeps planners off the primary key, where they would read the whole integration.
	return append(condition, " AND "+prefix+"integration_id + 0 = ", dialect.Bind(scope.IntegrationID))
}
