package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Shape is what the database says of a table, joined to its Go model if it has one. Calls share it.
type Shape struct {
	SQL   dialect.Table
	Model *model.Model // nil for a table known only by name
	Type  string

	name      dialect.Name
	columns   Columns
	createdAt string      // a column, qualified, or ""
	live      dialect.SQL // the condition that a row is not soft-deleted, or nil

	comparisons []model.Comparison // by field
	selectList  string
	// returning is a clause for the whole row, or "" if a hook or trigger may still change the row after that.
	returning  string
	hasFloat32 bool
}

// NewShape joins a table's columns to its model.
func NewShape(c *conn.Conn, m *model.Model, columns Columns) (*Shape, error) {
	s := &Shape{Type: m.Type, name: m.Table, columns: columns}
	return s, s.fitModel(c, m)
}

// On returns the table for one call.
func (s *Shape) On(c *conn.Conn) *Table { return &Table{Shape: s, conn: c} }

// fitModel works out the SQL that depends on both the table and its model.
func (s *Shape) fitModel(c *conn.Conn, m *model.Model) error {
	s.Model = m
	var selected []string
	for _, f := range m.Fields {
		column, exists := s.columns.Find(f.DBName)
		if !exists {
			column = dialect.Column{Name: f.DBName, Quoted: c.Dialect.Quote(f.DBName)}
		}
		s.comparisons = append(s.comparisons, model.Comparison{Column: column, StoreTime: c.Traits.StoreTime})
		s.hasFloat32 = s.hasFloat32 || column.Family == dialect.Float32
		// A read-only field may be one that only some query of the user's fills.
		if f.Readable && (exists || f.Creatable || f.Updatable) {
			selected = append(selected, column.Quoted)
		}
	}
	key := make([]dialect.KeyPart, len(m.Key))
	for i, f := range m.Key {
		column, err := s.Column(f.DBName)
		if err != nil {
			return err
		}
		key[i] = dialect.KeyPart{Column: column, Hex: f.HoldsBytes(column)}
	}
	s.setKey(c.Dialect, key)
	prefix := s.SQL.Alias + "."
	s.selectList = prefix + strings.Join(selected, ","+prefix)
	if hooks := m.Schema; !s.columns[0].Table.Triggers && !hooks.AfterCreate && !hooks.AfterUpdate && !hooks.AfterSave && !hooks.AfterFind {
		s.returning = " RETURNING " + strings.Join(selected, ",")
	}
	if at := slices.IndexFunc(m.Fields, func(f *model.Field) bool { return f.AutoCreateTime > 0 }); at >= 0 {
		s.createdAt = prefix + s.column(m.Fields[at]).Quoted
	}
	if f := m.SoftDelete; f != nil {
		s.live = dialect.SQL{prefix + s.column(f).Quoted + " IS NULL"}
		if m.LiveValue != nil {
			s.live = dialect.SQL{prefix + s.column(f).Quoted + " = ", dialect.Bind(m.LiveValue)}
		}
	}
	return nil
}

func (s *Shape) setKey(d dialect.Dialect, key []dialect.KeyPart) {
	primary := s.columns.PrimaryKey()
	keyed := len(primary) == len(key) && !slices.ContainsFunc(key, func(p dialect.KeyPart) bool { return p.KeyOrder == 0 })
	s.SQL = dialect.NewTable(d, s.name, key, keyed)
}

// Name returns the table's name.
func (s *Shape) Name() dialect.Name { return s.name }

// Columns returns the table's columns.
func (s *Shape) Columns() Columns { return s.columns }

// Column returns a column by its name or its Go name, or an error that says that there is none.
func (s *Shape) Column(name string) (dialect.Column, error) {
	column, ok := s.columns.Find(name)
	if !ok && s.Model != nil && s.Model.Field(name) != nil {
		column, ok = s.columns.Find(s.Model.Field(name).DBName)
	}
	if !ok {
		return column, fmt.Errorf("%w: the table %q has no column %q", model.ErrInvalidField, s.name, name)
	}
	return column, nil
}

func (s *Shape) column(f *model.Field) dialect.Column { return s.comparisons[f.Index].Column }
