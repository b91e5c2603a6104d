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
	idCount   = 3
	spareRows = 3       // rows that exist at the start, for claims
	spareKeys = 1 << 30 // the first of their keys, far from any that the database makes
)

// verbs has each in the proportion that it is called.
var verbs = []string{"upsert", "upsert", "upsert", "batch", "batch", "resolve", "delete", "claim", "remap", "unmap"}

type record struct {
	ID      int
	Value   string
	Version int64
}

type call struct {
	Verb    string
	Records []record
	Row     uint // to claim
}

// An answer is what a caller learns of one record.
type answer struct {
	Outcome   integrations.Outcome
	Row       uint `gorm:"column:row_key"`
	Value     string
	Displaced string // the key that a claim lost to, or that a remap took the ID from
}

type mapping struct {
	row       uint
	version   int64
	tombstone bool
}

// state is the whole database, for calls that come one at a time.
type state struct {
	mappings [idCount]mapping
	rows     map[uint]string
}

// specification is the documented behaviour, written again with no database in it.
var specification = porcupine.Model{
	Init: func() any {
		s := state{rows: map[uint]string{}}
		for row := range uint(spareRows) {
			s.rows[spareKeys+row] = ""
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
			want = append(want, s.apply(c, r, got[i].Row))
		}
		if c.Verb == "rows" {
			for _, row := range slices.Sorted(maps.Keys(s.rows)) {
				want = append(want, answer{Row: row, Value: s.rows[row]})
			}
		}
		return slices.Equal(got, want), s
	},
}

// apply takes newRow, the key that the database reported, for any row that it creates.
func (s *state) apply(c call, r record, newRow uint) (a answer) {
	m := &s.mappings[r.ID]
	switch c.Verb {
	case "resolve":
		return s.answer(0, m.row)
	case "unmap":
		*m = mapping{}
	case "claim", "remap":
		if m.row != 0 && m.row != c.Row {
			a.Displaced = fmt.Sprint(m.row)
		}
		if a.Displaced == "" || c.Verb == "remap" {
			m.row, m.tombstone = c.Row, false
		}
	case "delete":
		if r.Version != 0 && r.Version < m.version {
			return answer{Outcome: integrations.Stale}
		}
		delete(s.rows, m.row)
		*m, a.Outcome = mapping{version: max(m.version, r.Version), tombstone: true}, integrations.Deleted
	default:
		return s.upsert(m, r, newRow)
	}
	return a
}

func (s *state) upsert(m *mapping, r record, newRow uint) answer {
	outcome := integrations.Updated
	switch value, exists := s.rows[m.row]; {
	case r.Version != 0 && (r.Version < m.version || r.Version == m.version && m.tombstone):
		return s.answer(integrations.Stale, m.row)
	case !exists:
		if _, taken := s.rows[newRow]; taken {
			return answer{}
		}
		outcome, m.row = integrations.Created, newRow
	case value == r.Value:
		outcome = integrations.Unchanged
	}
	s.rows[m.row], m.version, m.tombstone = r.Value, max(m.version, r.Version), false
	return s.answer(outcome, m.row)
}

func (s *state) answer(outcome integrations.Outcome, row uint) answer {
	if value, exists := s.rows[row]; exists {
		return answer{Outcome: outcome, Row: row, Value: value}
	}
	return answer{Outcome: outcome}
}
