package store

import (
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// maxSpelledParts bounds the search for a key's spelling, which is factorial in its parts.
const maxSpelledParts = 4

// learnSpelling makes a table that is known by name spell its key as its mappings do. That follows the Go
// model, which the catalog cannot show: the parts come in the order of its fields, and a part is
// hexadecimal if its field is bytes. Under a wrong spelling, every mapping would look dangling.
func (s *Session) learnSpelling(t *Table, ordered bool) error {
	if t.IntegerKey() {
		return nil
	}
	// With no mapping to go by, a table's columns and its primary key should at least agree.
	inColumnOrder := slices.IsSortedFunc(t.Key, func(a, b dialect.KeyPart) int {
		return slices.Index(t.columns, a.Column) - slices.Index(t.columns, b.Column)
	})
	certain := inColumnOrder && len(t.Key) <= maxSpelledParts
	if len(t.Key) <= maxSpelledParts {
		best, err := s.bestSpellings(t)
		if err != nil {
			return err
		}
		if len(best) > 0 {
			t.setKey(s.Dialect, best[0])
			certain = len(best) == 1
		}
	}
	if !certain && !ordered {
		t.doubt = fmt.Errorf("%w: the order of the parts in the key of %q is in doubt; name the key's columns in the order of the model's fields",
			model.ErrInvalidModel, t.name)
	}
	return nil
}

// bestSpellings returns the spellings that find the most rows, in the first mappings that find any.
func (s *Session) bestSpellings(t *Table) (best [][]dialect.KeyPart, err error) {
	unfiltered, all, most := *s, spellings(t.Key), 1
	unfiltered.primary = true
	for page, err := range unfiltered.LiveMappings(Scope{Type: t.Type}) {
		if err != nil {
			return nil, err
		}
		for sample := range slices.Chunk(page, ChunkSize) {
			for _, key := range all {
				trial := *t
				trial.setKey(s.Dialect, key)
				found, err := unfiltered.countRows(&trial, sample)
				switch {
				case err != nil:
					return nil, err
				case found > most:
					best, most = [][]dialect.KeyPart{key}, found
				case found == most:
					best = append(best, key)
				}
			}
			if best != nil {
				return best, nil
			}
		}
	}
	return nil, nil
}

// spellings returns a key's parts in every order, and each as text and as bytes. The first is key itself.
func spellings(key []dialect.KeyPart) (all [][]dialect.KeyPart) {
	if len(key) == 0 {
		return [][]dialect.KeyPart{nil}
	}
	for i, part := range key {
		for _, rest := range spellings(slices.Concat(key[:i], key[i+1:])) {
			all = append(all, append([]dialect.KeyPart{part}, rest...))
			if part.Family == dialect.Bytes || part.Family == dialect.UUID || part.Family == dialect.Text {
				all = append(all, append([]dialect.KeyPart{{Column: part.Column, Hex: !part.Hex}}, rest...))
			}
		}
	}
	return all
}

// countRows returns how many of the mappings' keys are those of rows.
func (s *Session) countRows(t *Table, mappings []Stored) (n int, err error) {
	var keys []string
	for _, m := range mappings {
		if t.Spells(s.Dialect, keytext.Split(m.Key, len(t.Key))) {
			keys = append(keys, m.Key)
		}
	}
	rows, err := s.rowsByKey(t, keys, "")
	for _, key := range keys {
		if rows[key] != nil {
			n++
		}
	}
	return n, err
}
