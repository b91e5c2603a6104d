//go:build unix

package faulttest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/gorm-integrations/integrations"
)

const (
	integrationCount = 2
	idCount          = 3       // in each integration
	spareKeys        = 1 << 30 // the first key of the spare rows, far from any that the database makes
)

// spareValues are those of the rows that exist at the start, for claims and adoptions.
var spareValues = []string{"x", "y", ""}

type record struct {
	ID      int
	Value   string
	Count   int64 // a second field, for patches
	Version int64
	Row     uint // to claim
	Deleted bool
	Patch   string // the one field that is listed, or ""
}

// patchFields are the model's names for Value and Count.
var patchFields = [2]string{"Owner", "Version"}

type call struct {
	Verb        string
	Integration int
	Records     []record
}

// An answer is what a caller learns of one record.
type answer struct {
	Outcome   integrations.Outcome
	Row       uint `gorm:"column:row_key"`
	Value     string
	Count     int64
	Displaced string // the key that a claim lost to, or that a remap or a merge took the ID from
	Refused   bool   // an adoption had several matches, or a merge would make a cycle
}

type mapping struct {
	row       uint
	version   int64
	patched   [len(patchFields)]int64 // the version of each field's latest patch
	tombstone bool
	merged    bool // into the other of the IDs 0 and 1
	// contested marks a tombstone whose row has had another ID of the integration, to which it may have yielded.
	contested bool
}

type storedRow struct {
	value string
	count int64
	// offered marks a row that an integration's adoptions cannot overlook. They may miss one that another
	// kind of write makes a match while they run, since only adoptions wait for each other.
	offered [integrationCount]bool
}

// withdrawn returns the row as offered to no integration.
func (r storedRow) withdrawn() storedRow { return storedRow{value: r.value, count: r.count} }

// state is the whole database, for calls that come one at a time.
type state struct {
	mappings [integrationCount][idCount]mapping
	rows     map[uint]storedRow
}

// specification is the documented behaviour, written again with no database in it.
var specification = porcupine.Model{
	Init: func() any {
		s := state{rows: map[uint]storedRow{}}
		for i, value := range spareValues {
			s.rows[spareKeys+uint(i)] = storedRow{value: value, offered: [integrationCount]bool{true, true}}
		}
		return s
	},
	Equal: func(a, b any) bool {
		return a.(state).mappings == b.(state).mappings && maps.Equal(a.(state).rows, b.(state).rows)
	},
	Step: func(before, input, output any) (bool, any) {
		s, c, got := before.(state), input.(call), output.([]answer)
		s.rows = maps.Clone(s.rows)
		var want []answer
		for i, r := range c.Records {
			want = append(want, s.apply(c, r, got[i]))
			s.markContested(c.Integration)
		}
		if c.Verb == "rows" {
			for _, row := range slices.Sorted(maps.Keys(s.rows)) {
				want = append(want, s.answer(0, row))
			}
		}
		return slices.Equal(got, want), s
	},
}

// apply follows got, the answer that the caller had, wherever the database has a choice, as for a new row's key.
func (s *state) apply(c call, r record, got answer) answer {
	m := &s.mappings[c.Integration][r.ID]
	switch c.Verb {
	case "resolve":
		if m.merged {
			m = &s.mappings[c.Integration][1-r.ID]
		}
		return s.resolve(m)
	case "unmap":
		*m = mapping{}
		return answer{}
	case "claim", "remap":
		return s.claim(m, r.Row, c.Verb == "remap")
	case "claims":
		return s.claimInBatch(m, r.Row)
	case "merge":
		return s.merge(m, &s.mappings[c.Integration][1-r.ID])
	}
	switch {
	case m.merged: // whether its answer names a row is left open
		got.Outcome = integrations.Stale
		return got
	case c.Verb == "delete" || r.Deleted:
		return s.delete(m, r, got)
	}
	return s.upsert(c, m, r, got)
}

func (s *state) resolve(m *mapping) answer {
	if m.tombstone {
		return answer{}
	}
	return s.answer(0, m.row)
}

func (s *state) claim(m *mapping, row uint, move bool) (a answer) {
	if m.row != 0 && m.row != row && !m.tombstone {
		a.Displaced = fmt.Sprint(m.row)
	}
	if a.Displaced == "" || move {
		s.point(m, row)
	}
	return a
}

func (s *state) claimInBatch(m *mapping, row uint) answer {
	outcome := integrations.Adopted
	if m.row == row && !m.tombstone {
		outcome = integrations.Unchanged
	}
	if lost := s.claim(m, row, false); lost.Displaced != "" {
		return lost
	}
	return answer{Outcome: outcome}
}

func (s *state) merge(from, into *mapping) (a answer) {
	switch {
	case into.merged:
		return answer{Refused: true}
	case !s.exists(from.row):
	case s.exists(into.row) || into.tombstone:
		a.Displaced = fmt.Sprint(from.row)
	default:
		s.point(into, from.row)
	}
	*from = mapping{merged: true}
	return a
}

func (s *state) delete(m *mapping, r record, got answer) answer {
	highest := max(m.version, slices.Max(m.patched[:]))
	if r.Version != 0 && r.Version < highest {
		return answer{Outcome: integrations.Stale}
	}
	repeated := m.tombstone
	m.version, m.patched, m.tombstone = max(highest, r.Version), [len(patchFields)]int64{}, true
	switch {
	case !s.exists(m.row):
	case repeated: // the row stays, whichever of the two outcomes is given
		if got.Outcome == integrations.Detached {
			return answer{Outcome: integrations.Detached}
		}
	case s.mapped(0, m.row) || s.mapped(1, m.row):
		return answer{Outcome: integrations.Detached}
	default:
		delete(s.rows, m.row)
	}
	return answer{Outcome: integrations.Deleted}
}

// offers reports whether a record lists a field, and is recent enough to set it.
func (m *mapping) offers(r record, field int) bool {
	listed := r.Patch == "" || r.Patch == patchFields[field]
	return listed && (r.Version == 0 || r.Version >= max(m.version, m.patched[field]) && (r.Version > m.version || !m.tombstone))
}

// applied returns the mapping's row with the fields that a record may set.
func (s *state) applied(m *mapping, r record) storedRow {
	row := s.rows[m.row].withdrawn()
	if m.offers(r, 0) {
		row.value = r.Value
	}
	if m.offers(r, 1) {
		row.count = r.Count
	}
	return row
}

func (s *state) upsert(c call, m *mapping, r record, got answer) answer {
	if !m.offers(r, 0) && !m.offers(r, 1) {
		if m.tombstone && got.Row == 0 { // the row of a detached ID need not be reported
			return answer{Outcome: integrations.Stale}
		}
		return s.answer(integrations.Stale, m.row)
	}
	outcome := s.decide(c, m, r, got)
	switch {
	case outcome == 0:
		return answer{Refused: len(s.matches(c.Integration, r.Value)) > 1}
	case outcome == integrations.Created && s.exists(got.Row):
		return answer{}
	case outcome == integrations.Created, outcome == integrations.Adopted:
		s.point(m, got.Row)
	default:
		s.point(m, m.row)
	}
	row := s.applied(m, r)
	if outcome == integrations.Created {
		row = storedRow{value: r.Value, count: r.Count}
		row.offered[1-c.Integration] = c.Verb == "adopt"
	}
	s.rows[m.row] = row
	version := &m.version
	if r.Patch != "" {
		version = &m.patched[slices.Index(patchFields[:], r.Patch)]
	}
	*version = max(*version, r.Version)
	return s.answer(outcome, m.row)
}

// decide returns the outcome of an upsert that is not stale, or 0 if it must be refused.
func (s *state) decide(c call, m *mapping, r record, got answer) integrations.Outcome {
	yielded := m.tombstone && (s.mapped(c.Integration, m.row) || m.contested && got.Outcome != integrations.Restored)
	switch {
	case !s.exists(m.row) || yielded:
		if c.Verb == "adopt" {
			return s.adopt(c.Integration, r.Value, got)
		}
		return integrations.Created
	case m.tombstone:
		return integrations.Restored
	case s.rows[m.row].withdrawn() == s.applied(m, r):
		return integrations.Unchanged
	}
	return integrations.Updated
}

func (s *state) adopt(integration int, value string, got answer) integrations.Outcome {
	matches := s.matches(integration, value)
	overlooked := slices.ContainsFunc(matches, func(row uint) bool { return row != got.Row && s.rows[row].offered[integration] })
	switch {
	case got.Refused || overlooked:
		return 0
	case slices.Contains(matches, got.Row):
		return integrations.Adopted
	}
	return integrations.Created
}

// matches returns the rows with a value that an integration has not mapped.
func (s *state) matches(integration int, value string) (keys []uint) {
	for key, row := range s.rows {
		if row.value == value && !s.mapped(integration, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *state) point(m *mapping, row uint) {
	m.row, m.tombstone, m.contested = row, false, false
	if s.exists(row) {
		s.rows[row] = s.rows[row].withdrawn()
	}
}

func (s *state) markContested(integration int) {
	all := &s.mappings[integration]
	for i := range all {
		for j := range all {
			if i != j && all[i].tombstone && all[i].row == all[j].row && s.exists(all[i].row) {
				all[i].contested = true
			}
		}
	}
}

func (s *state) mapped(integration int, row uint) bool {
	return slices.ContainsFunc(s.mappings[integration][:], func(m mapping) bool { return m.row == row && !m.tombstone })
}

func (s *state) exists(row uint) bool {
	_, exists := s.rows[row]
	return exists
}

func (s *state) answer(outcome integrations.Outcome, row uint) answer {
	if s.exists(row) {
		return answer{Outcome: outcome, Row: row, Value: s.rows[row].value, Count: s.rows[row].count}
	}
	return answer{Outcome: outcome}
}
