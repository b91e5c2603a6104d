// Package table reads and writes a user's table through GORM, with its hooks. It knows nothing of mappings.
package table

import (
	"reflect"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Table is a user's table, as one call uses it.
type Table struct {
	*Shape
	conn *conn.Conn
}

// Conn returns the connection that the table is used through.
func (t *Table) Conn() *conn.Conn { return t.conn }

// IsInert reports whether creating a row with a generated key runs no code of the user's and waits for no
// other row, so that doing it and rolling it back goes unnoticed.
func (t *Table) IsInert() bool {
	hooks := t.Model.Schema
	return t.returning != "" && !t.columns[0].Table.UniqueIndex && !hooks.BeforeCreate && !hooks.BeforeUpdate && !hooks.BeforeSave
}

// Changed returns those of the fields that, written from given, would change the stored row.
func (t *Table) Changed(fields []*model.Field, given reflect.Value, stored *model.Row) []*model.Field {
	var changed []*model.Field
	for i, f := range fields {
		if t.comparisons[f.Index].Differs(t.conn.Ctx, f, given, stored) {
			changed = append(slices.Grow(changed, len(fields)-i), f)
		}
	}
	return changed
}
