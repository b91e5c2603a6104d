package table

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Named has the fields of the root package's Table, which this package cannot import.
type Named struct{ Name, Key, Type, CreatedAt, DeletedAt string }

// NamedShape describes a table that has no Go model.
func NamedShape(c *conn.Conn, named Named, columns Columns) (*Shape, error) {
	t := &Shape{Type: cmp.Or(named.Type, named.Name), name: dialect.ParseName(named.Name), columns: columns}
	key, err := t.NamedKey(named.Key)
	if err != nil {
		return nil, err
	}
	t.setKey(c.Dialect, key)
	if column, err := t.Column(cmp.Or(named.CreatedAt, "created_at")); err == nil {
		t.createdAt = t.SQL.Alias + "." + column.Quoted
	} else if named.CreatedAt != "" {
		return nil, err
	}
	if column, err := t.Column(cmp.Or(named.DeletedAt, "deleted_at")); err == nil {
		t.live = liveCondition(t.SQL.Alias+"."+column.Quoted, column.Family)
	} else if named.DeletedAt != "" {
		return nil, err
	}
	return t, nil
}

// NamedKey returns the key made of the named columns, or the table's primary key if names is empty.
func (t *Shape) NamedKey(names string) ([]dialect.KeyPart, error) {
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

// WithKey returns a table that is known by name with another key, and without the caller's conditions if asked.
func (t *Table) WithKey(key []dialect.KeyPart, c *conn.Conn) *Table {
	shape := *t.Shape
	shape.setKey(c.Dialect, key)
	return &Table{Shape: &shape, conn: c}
}
