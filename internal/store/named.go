package store

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Named has the fields of the root package's Table, which this package cannot import.
type Named struct{ Name, Key, Type, CreatedAt, DeletedAt string }

// Source returns the table of a scan's model, which is a Go model or a table's name.
func (s *Session) Source(value any) (*Table, error) {
	if v := reflect.Indirect(reflect.ValueOf(value)); v.IsValid() && v.CanConvert(reflect.TypeFor[Named]()) {
		named, _ := reflect.TypeAssert[Named](v.Convert(reflect.TypeFor[Named]()))
		return s.namedTable(named)
	}
	m, err := s.ModelOf(value)
	if err != nil {
		return nil, err
	}
	return s.Table(m)
}

// Target is Source for a call that makes or removes mappings by the table's keys. Of a table known by
// name, it refuses a type or key that looks like a slip, under which every mapping would be dangling.
func (s *Session) Target(value any) (*Table, error) {
	t, err := s.Source(value)
	if err != nil || t.Model != nil {
		return t, err
	}
	tables, err := s.DB().Migrator().GetTables()
	if err != nil {
		return nil, err
	}
	own := t.name.Table
	at := slices.IndexFunc(tables, func(name string) bool { return strings.EqualFold(name, t.name.String()) })
	if at >= 0 && !slices.Contains(tables, own) { // the database ignores case, and the type does not
		return nil, fmt.Errorf("%w: the table %q is called %q", model.ErrInvalidModel, own, tables[at])
	}
	if t.Type != own && slices.Contains(tables, t.Type) {
		return nil, fmt.Errorf("%w: the type %q is that of another table than %q", model.ErrInvalidModel, t.Type, own)
	}
	return t, t.doubt
}

func (s *Session) namedTable(named Named) (*Table, error) {
	for _, name := range []string{named.Name, cmp.Or(named.Type, named.Name)} {
		if err := model.CheckType(name); err != nil {
			return nil, err
		}
	}
	t, err := s.describe(dialect.ParseName(named.Name), cmp.Or(named.Type, named.Name))
	if err != nil {
		return nil, err
	}
	key, err := t.namedKey(named.Key)
	if err != nil {
		return nil, err
	}
	t.setKey(s.Dialect, key)
	if err := s.learnSpelling(t, named.Key != ""); err != nil {
		return nil, err
	}
	if column, err := t.Column(cmp.Or(named.CreatedAt, "created_at")); err == nil {
		t.createdAt = t.Alias + "." + column.Quoted
	} else if named.CreatedAt != "" {
		return nil, err
	}
	if column, err := t.Column(cmp.Or(named.DeletedAt, "deleted_at")); err == nil {
		t.live = liveCondition(t.Alias+"."+column.Quoted, column.Family)
	} else if named.DeletedAt != "" {
		return nil, err
	}
	return t, nil
}

// namedKey returns the key made of the named columns, or the table's primary key if names is empty.
func (t *Table) namedKey(names string) ([]dialect.KeyPart, error) {
	columns := t.columns.PrimaryKey()
	if whole, ok := t.columns.Find(names); ok {
		columns = Columns{whole}
	} else if names != "" {
		columns = nil
		for name := range strings.SplitSeq(names, ",") {
			column, err := t.Column(strings.TrimSpace(name))
			if err != nil {
				return nil, err
			}
			columns = append(columns, column)
		}
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%w: the table %q has no primary key; name its key column", model.ErrInvalidModel, t.name)
	}
	key := make([]dialect.KeyPart, len(columns))
	for i, column := range columns {
		if !column.Family.Exact() {
			return nil, fmt.Errorf("%w: the key %q is a %s; it must be an integer, a string or bytes", model.ErrInvalidModel, column.Name, column.Type)
		}
		key[i] = dialect.KeyPart{Column: column, Hex: column.Family == dialect.Bytes}
	}
	return key, nil
}

// liveCondition covers a time of deletion, and the numbers and flags of GORM's soft_delete plugin.
func liveCondition(column string, family dialect.Family) dialect.SQL {
	switch family { //nolint:exhaustive // Any other column is NULL in a live row.
	case dialect.Integer, dialect.Decimal:
		return dialect.SQL{"COALESCE(" + column + ", 0) = 0"}
	case dialect.Bool:
		return dialect.SQL{column + " IS NOT TRUE"}
	}
	return dialect.SQL{column + " IS NULL"}
}
