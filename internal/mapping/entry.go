package mapping

import (
	"cmp"
	"slices"

	"github.com/gorm-integrations/integrations/internal/model"
)

// A Mapping is what is stored for an external ID. The zero Mapping is nothing: a placeholder while its
// transaction lasts, and absent after that. One with only a Version has lost its row's key to another row.
type Mapping struct {
	Key          string
	RowCreatedAt int64 // see [model.Row]
	Version      int64 // the highest of all
	Patches      string
	Sweep        int64

	Tombstone bool
	// Unlisted means that the tombstone's delete was only inferred, from a list that left the record out.
	Unlisted bool
	// MergedInto is the ID that stands for this one. A merged mapping holds nothing else.
	MergedInto string
}

// IsFree reports whether the ID has no row, and is neither deleted nor merged.
func (m Mapping) IsFree() bool { return m.Key == "" && !m.Tombstone && m.MergedInto == "" }

// IsVacant reports whether there is no mapping.
func (m Mapping) IsVacant() bool {
	return m.IsFree() && m.Version == 0
}

// IsLive reports whether the mapping points at a row, be that row there or not.
func (m Mapping) IsLive() bool { return m.Key != "" && !m.Tombstone }

// An Entry is an external ID with its mapping and its row.
type Entry struct {
	ExternalID string
	Mapping
	Row *model.Row // nil if there is none; shared by the entries that point at one row
	// Fault is why the mapping's key must not be taken for a row that is gone: the row may only be hidden, or
	// another has its key. Row is then nil.
	Fault error
	// Touched has the mapping saved even if it is as it was, so that a rival with an older snapshot notices.
	Touched bool

	stored Mapping
	exists bool // the table has a row for it, if only a placeholder
}

// Exists reports whether the mapping table had a row for the ID when it was read.
func (e *Entry) Exists() bool { return e.exists }

// Point makes row the entry's. Other entries that point at the same row see its new state.
func (e *Entry) Point(row *model.Row) {
	if e.Row == nil || row.CreatedAt != 0 { // a model with no creation time leaves that of a fuller one alone
		e.RowCreatedAt = row.CreatedAt
	}
	if e.Row == nil {
		e.Row = row
	}
	*e.Row, e.Key, e.Fault = *row, row.Key, nil
}

// LetGo makes the mapping forget its row, whose key another row may come to have.
func (e *Entry) LetGo() { e.Key, e.RowCreatedAt, e.Sweep, e.Row, e.Fault = "", 0, 0, nil, nil }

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

// With returns the entries together with others, which have other IDs.
func (entries Entries) With(others Entries) Entries {
	all := slices.Concat(entries, others)
	slices.SortFunc(all, func(a, b *Entry) int { return cmp.Compare(a.ExternalID, b.ExternalID) })
	return all
}

// IDs returns the entries' external IDs.
func (entries Entries) IDs() []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ExternalID
	}
	return ids
}

func (entries Entries) where(keep func(*Entry) bool) Entries {
	return slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return !keep(e) })
}

// shareRows gives the entries that have read one row the same Row.
func (entries Entries) shareRows() {
	if len(entries) == 1 {
		return
	}
	rows := make(map[string]*model.Row, len(entries))
	for _, e := range entries {
		if e.Row != nil {
			e.Row = cmp.Or(rows[e.Key], e.Row)
			rows[e.Key] = e.Row
		}
	}
}

func (entries Entries) markStored() {
	for _, e := range entries {
		e.stored, e.exists, e.Touched = e.Mapping, true, false
	}
}
