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
func (s *Session) learnSpelling(t *Table, named bool) error {
	candidates := spellings(t.Key)
	own := len(candidates)
	if primary, err := t.namedKey(""); err == nil && !t.Keyed {
		candidates = append(candidates, spellings(primary)...)
	}
	best, err := s.bestSpellings(t, candidates)
	if err != nil {
		return err
	}
	certain := len(best) == 1
	switch {
	case len(best) == 0: // with no mapping to go by, a table's columns and its primary key should at least agree
		certain = len(t.Key) <= maxSpelledParts && slices.IsSortedFunc(t.Key, func(a, b dialect.KeyPart) int {
			return slices.Index(t.columns, a.Column) - slices.Index(t.columns, b.Column)
		})
	case best[0] < own:
		t.setKey(s.Dialect, candidates[best[0]])
	default:
		t.doubt = fmt.Errorf("%w: the mappings of %q hold its primary key, and not the key that was named", model.ErrInvalidModel, t.name)
	}
	if !certain && !named {
		t.doubt = fmt.Errorf("%w: the order of the parts in the key of %q is in doubt; name the key's columns in the order of the model's fields",
			model.ErrInvalidModel, t.name)
	}
	return nil
}

// bestSpellings returns the positions of the candidates that find the most rows, in the first mappings
// that find any.
func (s *Session) bestSpellings(t *Table, candidates [][]dialect.KeyPart) (best []int, err error) {
	if len(candidates) == 1 {
		return nil, nil
	}
	unfiltered, most := *s, 1
	unfiltered.primary = true
	for page, err := range unfiltered.LiveMappings(Scope{Type: t.Type}) {
		if err != nil {
			return nil, err
		}
		for sample := range slices.Chunk(page, ChunkSize) {
			for i, key := range candidates {
				trial := *t
				trial.setKey(s.Dialect, key)
				found, err := unfiltered.countRows(&trial, sample)
				switch {
				case err != nil:
					return nil, err
				case found > most:
					best, most = []int{i}, found
				case found == most:
					best = append(best, i)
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
	if len(key) == 0 || len(key) > maxSpelledParts {
		return [][]dialect.KeyPart{key}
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
