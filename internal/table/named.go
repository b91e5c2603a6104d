package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Named has the fields of the root package's Table, which this package cannot import.
type Named struct{ Name, Key, Type, CreatedAt, DeletedAt string }

// A Layout is what a model says of its table that the catalog cannot. It is stored as JSON.
type Layout struct {
	Key         []KeyColumn `json:"key"`
	CreatedAt   string      `json:"created_at,omitempty"`
	CreatedUnit int64       `json:"created_unit,omitempty"` // in nanoseconds
	CreatedForm string      `json:"created_form,omitempty"`
	DeletedAt   string      `json:"deleted_at,omitempty"`
	View        bool        `json:"view,omitempty"`
}

// A KeyColumn is one part of a key, and the form of its text.
type KeyColumn struct {
	Column string `json:"column"`
	Form   string `json:"form"`
}

// The forms of a key's text.
const (
	formInteger = "integer"
	formText    = "text"
	formBytes   = "bytes"
)

// Layout describes the table's key and times.
func (s *Shape) Layout() Layout {
	layout := Layout{CreatedAt: s.Creation.Column, CreatedUnit: int64(s.Creation.Unit), CreatedForm: s.Creation.Form, View: s.Facts.IsView}
	for _, part := range s.SQL.Key {
		form := formText
		if part.Hex {
			form = formBytes
		} else if part.Family == dialect.Integer {
			form = formInteger
		}
		layout.Key = append(layout.Key, KeyColumn{part.Name, form})
	}
	if s.Model != nil && s.Model.SoftDelete != nil {
		layout.DeletedAt = s.Model.SoftDelete.DBName
	}
	return layout
}

// TellsTimeLike reports whether the creation times of two layouts can be compared, or if either has none.
func (l Layout) TellsTimeLike(other Layout) bool {
	return l.CreatedForm == "" || other.CreatedForm == "" ||
		l.CreatedAt == other.CreatedAt && l.CreatedForm == other.CreatedForm && (l.CreatedUnit == other.CreatedUnit || l.CreatedForm != formCount)
}

// NamedShape describes a table that has no Go model. recorded is its model's layout, or the zero Layout.
func NamedShape(c *conn.Conn, source Source, named Named, recorded Layout) (*Shape, error) {
	s := newShape(c, source, named.Type)
	key, err := s.namedKey(named.Key, recorded.Key)
	if err != nil {
		return nil, err
	}
	s.setKey(c.Dialect, key)
	if column, err := s.Column(cmp.Or(named.CreatedAt, recorded.CreatedAt, "created_at")); err == nil {
		var unit time.Duration
		if column.Name == recorded.CreatedAt {
			unit = time.Duration(recorded.CreatedUnit)
		}
		s.setCreation(c.Dialect, &column, unit)
	} else if named.CreatedAt != "" {
		return nil, err
	}
	if column, err := s.Column(cmp.Or(named.DeletedAt, recorded.DeletedAt, "deleted_at")); err == nil {
		s.live = liveCondition(s.qualified(&column), column.Family)
	} else if named.DeletedAt != "" {
		return nil, err
	}
	return s, nil
}

// namedKey returns the key made of the named columns, or else the recorded key, or else the primary key.
func (s *Shape) namedKey(given string, recorded []KeyColumn) ([]dialect.KeyPart, error) {
	var names []string
	switch {
	case s.columns.HasAll(given):
		names = []string{given}
	case given != "":
		for name := range strings.SplitSeq(given, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	case recorded != nil:
		for _, part := range recorded {
			names = append(names, part.Column)
		}
	default:
		for _, column := range s.columns.PrimaryKey() {
			names = append(names, column.Name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: the table %q has no primary key; name its key column", model.ErrInvalidModel, s.name)
	}
	key := make([]dialect.KeyPart, len(names))
	for i, name := range names {
		column, err := s.Column(name)
		if err != nil {
			return nil, err
		}
		if !column.Family.Exact() {
			return nil, fmt.Errorf("%w: the key %q is a %s; it must be an integer, a string or bytes", model.ErrInvalidModel, column.Name, column.Type)
		}
		key[i] = dialect.KeyPart{Column: column, Hex: column.Family == dialect.Bytes}
		if at := slices.IndexFunc(recorded, func(part KeyColumn) bool { return part.Column == column.Name }); at >= 0 {
			key[i].Hex = recorded[at].Form == formBytes
		}
	}
	return key, nil
}

// InOtherForm returns a table that is known by name with the other form of its key, text for bytes or bytes for
// text. It returns nil if the key's columns allow only one.
func (t *Table) InOtherForm() *Table {
	key, changed := slices.Clone(t.SQL.Key), false
	for i, part := range key {
		// Only SQLite's text columns hold any bytes.
		if part.Family == dialect.Bytes || part.Family == dialect.UUID || part.Family == dialect.Text && t.conn.Traits.SingleWriter {
			key[i].Hex, changed = !part.Hex, true
		}
	}
	if !changed {
		return nil
	}
	other := newShape(t.conn, Source{t.name, t.columns, t.reread}, t.Type)
	other.setKey(t.conn.Dialect, key)
	return other.On(t.conn)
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
