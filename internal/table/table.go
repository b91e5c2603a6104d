// Package table reads and writes a user's table through GORM, with its hooks. It knows nothing of mappings.
package table

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
)

var (
	// ErrRowHidden is exported and documented by the root package.
	ErrRowHidden error = hiddenError{}
	// ErrRunAgain means that something taken for granted about a table has proved wrong. Roll back, describe
	// the table afresh, and run the call again.
	ErrRunAgain = errors.New("integrations: the table or its integration keeps changing")
)

// A hiddenError is also [conn.ErrInvalidDB].
type hiddenError struct{}

func (hiddenError) Error() string { return "integrations: the row is hidden" }

func (hiddenError) Unwrap() error { return conn.ErrInvalidDB }

// A Table is a user's table, as one call uses it.
type Table struct {
	*Shape
	// IgnoresConditions keeps the caller's conditions off the table, as they are about another.
	IgnoresConditions bool

	conn   *conn.Conn
	filter filter // of the last query
}

// Conn returns the connection that the table is used through.
func (t *Table) Conn() *conn.Conn { return t.conn }

// HasConditions reports whether the caller's conditions apply to the table.
func (t *Table) HasConditions() bool { return !t.IgnoresConditions && t.conn.HasConditions() }

// IsFiltered reports whether the caller, a callback or the model narrowed the last query.
func (t *Table) IsFiltered() bool { return t.filter.where != nil || t.filter.opaque }

// IsInert reports whether creating a row with a generated key runs no code of the user's and waits for no
// other row, so that doing it and rolling it back goes unnoticed.
func (t *Table) IsInert() bool {
	return t.returning != "" && !t.Facts.UniqueIndex && !t.runsUsersCode(t.conn.Statement())
}

// runsUsersCode reports whether the model has hooks for creates or updates, or another plugin has a create callback.
func (t *Table) runsUsersCode(db *gorm.DB) bool {
	s := t.Model.Schema
	return s.BeforeCreate || s.BeforeUpdate || s.BeforeSave || s.AfterCreate || s.AfterUpdate || s.AfterSave ||
		conn.HasOthersCallbacks(db.Callback().Create())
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

// value returns what to bind for a field of a row.
func (t *Table) value(f *model.Field, row reflect.Value) (any, error) {
	value, err := f.BindValue(t.conn.Ctx, row)
	if err != nil {
		return nil, t.fieldError(f, err)
	}
	return t.ColumnOf(f).Bindable(value), nil
}

// Values returns what to bind for some fields of a row.
func (t *Table) Values(fields []*model.Field, row reflect.Value) (values []any, err error) {
	values = make([]any, len(fields))
	for i, f := range fields {
		if values[i], err = t.value(f, row); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (t *Table) fieldError(f *model.Field, err error) error {
	return conn.Blame(fmt.Errorf("integrations: %s.%s: %w", t.Model.Schema.Name, f.Name, err))
}
