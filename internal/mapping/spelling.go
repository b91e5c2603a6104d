package mapping

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// maxSpelledParts bounds the search for a key's spelling, which is factorial in its parts.
const maxSpelledParts = 4

// learnSpelling makes a table that is known by name spell its key as its mappings do. That follows the Go
// model, which the catalog cannot show: the parts come in the order of its fields, and a part is
// hexadecimal if its field is bytes. Under a wrong spelling, every mapping would look dangling.
func (s *Scope) learnSpelling(named bool) (doubt, err error) {
	t := s.Table
	candidates := spellings(t.SQL.Key)
	own := len(candidates)
	if primary, err := t.NamedKey(""); err == nil && !t.SQL.Keyed {
		candidates = append(candidates, spellings(primary)...)
	}
	best, err := s.bestSpellings(candidates)
	if err != nil {
		return nil, err
	}
	certain := len(best) == 1
	switch {
	case len(best) == 0: // with no mapping to go by, a table's columns and its primary key should at least agree
		certain = len(t.SQL.Key) <= maxSpelledParts && slices.IsSortedFunc(t.SQL.Key, func(a, b dialect.KeyPart) int {
			return slices.Index(t.Columns(), a.Column) - slices.Index(t.Columns(), b.Column)
		})
	case best[0] < own:
		s.Table = t.WithKey(candidates[best[0]], s.conn)
	default:
		doubt = fmt.Errorf("%w: the mappings of %q hold its primary key, and not the key that was named", model.ErrInvalidModel, t.Name())
	}
	if !certain && !named {
		doubt = fmt.Errorf("%w: the order of the parts in the key of %q is in doubt; name the key's columns in the order of the model's fields",
			model.ErrInvalidModel, t.Name())
	}
	return doubt, nil
}

// bestSpellings returns the positions of the candidates that find the most rows, in the first mappings
// that find any.
func (s *Scope) bestSpellings(candidates [][]dialect.KeyPart) (best []int, err error) {
	if len(candidates) == 1 {
		return nil, nil
	}
	most := 1
	for page, err := range s.Of(0).LiveMappings() {
		if err != nil {
			return nil, err
		}
		for sample := range slices.Chunk(page, conn.ChunkSize) {
			for i, key := range candidates {
				found, err := countRows(s.Table.WithKey(key, s.conn.Unfiltered()), sample)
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
func countRows(t *table.Table, mappings []Stored) (n int, err error) {
	var keys []string
	for _, m := range mappings {
		if t.SQL.Spells(t.Conn().Dialect, keytext.Split(m.Key, len(t.SQL.Key))) {
			keys = append(keys, m.Key)
		}
	}
	rows, err := t.RowsByKey(keys, dialect.NoLock)
	for _, key := range keys {
		if rows[key] != nil {
			n++
		}
	}
	return n, err
}

// BindForRead is Bind for the model of a scan, which is a Go model or a table's name.
func BindForRead(c *conn.Conn, integrationID uint64, value any) (*Scope, error) {
	s, _, err := bindAny(c, integrationID, value)
	return s, err
}

// BindForWrite is BindForRead for a call that makes or removes mappings by the table's keys. Of a table known by
// name, it refuses a type or key that looks like a slip, under which every mapping would be dangling.
func BindForWrite(c *conn.Conn, integrationID uint64, value any) (*Scope, error) {
	s, doubt, err := bindAny(c, integrationID, value)
	if err != nil || s.Table.Model != nil {
		return s, err
	}
	tables, err := c.Statement().Migrator().GetTables()
	if err != nil {
		return nil, err
	}
	own := s.Table.Name().Table
	at := slices.IndexFunc(tables, func(name string) bool { return strings.EqualFold(name, s.Table.Name().String()) })
	if at >= 0 && !slices.Contains(tables, own) { // the database ignores case, and the type does not
		return nil, fmt.Errorf("%w: the table %q is called %q", model.ErrInvalidModel, own, tables[at])
	}
	if s.Type != own && slices.Contains(tables, s.Type) {
		return nil, fmt.Errorf("%w: the type %q is that of another table than %q", model.ErrInvalidModel, s.Type, own)
	}
	return s, doubt
}

func bindAny(c *conn.Conn, integrationID uint64, value any) (s *Scope, doubt, err error) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() || !v.CanConvert(reflect.TypeFor[table.Named]()) {
		m, err := StoreOf(c.Config()).ModelOf(c, value)
		if err != nil {
			return nil, nil, err
		}
		s, err = Bind(c, integrationID, m)
		return s, nil, err
	}
	named, _ := reflect.TypeAssert[table.Named](v.Convert(reflect.TypeFor[table.Named]()))
	if err := cmp.Or(model.CheckType(named.Name), model.CheckType(cmp.Or(named.Type, named.Name))); err != nil {
		return nil, nil, err
	}
	store := StoreOf(c.Config())
	d, err := store.describe(c, dialect.ParseName(named.Name), func(columns table.Columns) (*table.Shape, error) {
		return table.NamedShape(c, named, columns)
	})
	if err != nil {
		return nil, nil, err
	}
	s = store.newScope(c, integrationID, d)
	doubt, err = s.learnSpelling(named.Key != "")
	return s, doubt, err
}
