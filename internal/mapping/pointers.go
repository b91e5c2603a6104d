package mapping

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A Pointer is a mapping that was found by its key. It is not locked.
type Pointer struct {
	IntegrationID uint64
	Type          string
	ExternalID    string
	Mapping
}

// PointersTo returns the mappings, tombstones too, that point at any of the keys. They are those of every
// integration for which a key means the same row.
func (s *Scope) PointersTo(keys []string, lock dialect.Lock) ([]*Pointer, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	where := s.pointerScope().ofScope()
	if s.Table.UniqueKey && s.Table.Facts.HasTwins { // most pointers are then other tenants'
		peers, err := s.peers(s.mentionsSchema())
		if err != nil {
			return nil, err
		}
		where = append(where, " AND "+Alias+".integration_id + 0 IN ("+listOf(peers)+")")
	}
	var all []*Pointer
	var others []uint64
	var r reader
	var integrationID uint64
	err := s.findByKey(keys, "integration_id, "+readColumns, append([]any{&integrationID}, r.dest()...), where, lock, func(key string) {
		p := &Pointer{integrationID, s.Type, r.id.String, r.mapping()}
		p.Key, all = key, append(all, p)
		if integrationID != s.IntegrationID {
			others = append(others, integrationID)
		}
	})
	if err != nil || len(others) == 0 || s.Table.Facts.HasTwins {
		return all, err
	}
	slices.Sort(others)
	peers, err := s.peers(dialect.SQL{"id IN (" + listOf(slices.Compact(others)) + ")"})
	return slices.DeleteFunc(all, func(p *Pointer) bool { return !slices.Contains(peers, p.IntegrationID) }), err
}

// pointerScope is the scope in which to look for pointers. Where a key does not tell one row, one
// integration's key says nothing of another's.
func (s *Scope) pointerScope() *Scope {
	if s.Table.UniqueKey {
		return s.Of(0)
	}
	return s
}

// peers returns the scope's integration, and those among some others whose keys mean rows of the same table.
func (s *Scope) peers(among dialect.SQL) ([]uint64, error) {
	found, err := s.store.readIntegrations(s.conn, among, always, dialect.NoLock)
	peers := []uint64{s.IntegrationID}
	for _, in := range found {
		recorded, isRecorded := in.models[s.Type]
		if !s.mayBeElsewhere(recorded) && (!isRecorded || !s.isTwinOf(recorded)) {
			peers = append(peers, in.ID)
		}
	}
	return peers, err
}

// mentionsSchema is a condition that every integration which has recorded the table's schema meets.
func (s *Scope) mentionsSchema() dialect.SQL {
	pattern := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '%' // for whatever JSON makes of it
	}, *s.Record().Schema)
	return dialect.SQL{"models LIKE ", dialect.Bind(`%"schema":"` + pattern + `"%`)}
}

// IsPointedAt is the condition on a row of the table that PointersTo may find something for it, in any of [Scope.TypesOfTable].
func (s *Scope) IsPointedAt() dialect.SQL {
	if s.otherTypes != nil {
		return always
	}
	return s.pointerScope().hasMapping(nil, dialect.NoLock)
}

// TypesOfTable returns the scope, and one for each other type that its integration has recorded for the table.
func (s *Scope) TypesOfTable() []*Scope {
	scopes := []*Scope{s}
	for _, mappingType := range s.otherTypes {
		scopes = append(scopes, s.OfType(mappingType))
	}
	return scopes
}

// EditPointers locks the mappings of some pointers, and lets edit change those that still point at their keys.
func (s *Scope) EditPointers(pointers []*Pointer, edit func(e *Entry, key string)) error {
	keys := map[uint64]map[string]string{}
	for _, p := range pointers {
		if keys[p.IntegrationID] == nil {
			keys[p.IntegrationID] = map[string]string{}
		}
		keys[p.IntegrationID][p.ExternalID] = p.Key
	}
	for _, integrationID := range slices.Sorted(maps.Keys(keys)) {
		keyOf := keys[integrationID]
		entries := NewEntries(slices.Collect(maps.Keys(keyOf)))
		err := s.Of(integrationID).Edit(entries, LockExisting, func() error {
			for _, e := range entries {
				if key := keyOf[e.ExternalID]; s.Table.SQL.IsKey(e.Key, key) {
					edit(e, key)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
