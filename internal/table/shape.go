package table

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Shape is what the database says of a table, joined to its Go model if it has one. Calls share it.
type Shape struct {
	SQL   dialect.Table
	Model *model.Model // nil for a table known only by name
	Type  string
	Facts dialect.TableFacts
	// UniqueKey means that no two rows of the table can have the same key.
	UniqueKey bool
	// Creation is where the table keeps the time at which a row was made, if it does.
	Creation Creation

	name    dialect.Name
	columns Columns
	reread  func(*conn.Conn) (Columns, error)
	tag     string      // see [dialect.Catalog.ShapeTag]
	live    dialect.SQL // the condition that a row is not soft-deleted, or nil

	comparisons []model.Comparison // by field
	selectList  string
	// returning lists the whole row, or is empty if a hook or trigger may still change the row after that.
	returning  string
	hasFloat32 bool

	// What calls have found out.
	confirmedTypes sync.Map    // digests of results whose types agree with columns
	linkTables     sync.Map    // the names of join tables that exist
	oneAtATime     atomic.Bool // rows cannot share a statement
}

// A Source is a table's name and columns, and the way to read those again.
type Source struct {
	Name    dialect.Name
	Columns Columns
	Reread  func(*conn.Conn) (Columns, error)
}

func newShape(c *conn.Conn, source Source, mappingType string) *Shape {
	facts := source.Columns[0].Table
	// A type that names its schema is no other schema's.
	facts.HasTwins = facts.HasTwins && (source.Name.Schema == "" || mappingType != source.Name.String())
	return &Shape{
		Type: mappingType, Facts: facts,
		name: source.Name, columns: source.Columns, reread: source.Reread, tag: c.Dialect.ShapeTag(source.Columns),
	}
}

// NewShape joins a table's columns to its model.
func NewShape(c *conn.Conn, source Source, m *model.Model) (*Shape, error) {
	s := newShape(c, source, m.Type)
	s.Model = m
	key := make([]dialect.KeyPart, len(m.Key))
	for i, f := range m.Key {
		column, err := s.Column(f.DBName)
		if err != nil {
			return nil, err
		}
		key[i] = dialect.KeyPart{Column: column, Hex: f.HoldsBytes(column)}
	}
	s.setKey(c.Dialect, key)
	s.fitFields(c.Dialect)
	if f := m.CreatedAt; f != nil {
		s.setCreation(c.Dialect, s.ColumnOf(f), f.TimeUnit())
	}
	if f := m.SoftDelete; f != nil {
		s.live = dialect.SQL{s.qualified(s.ColumnOf(f)) + " IS NULL"}
		if m.LiveValue != nil {
			s.live = dialect.SQL{s.qualified(s.ColumnOf(f)) + " = ", dialect.Bind(m.LiveValue)}
		}
	}
	return s, nil
}

func (s *Shape) fitFields(d dialect.Dialect) {
	var selected []string
	for _, f := range s.Model.Fields {
		column, exists := s.columns.Find(f.DBName)
		if !exists {
			column = dialect.Column{Name: f.DBName, Quoted: d.Quote(f.DBName)}
		}
		s.comparisons = append(s.comparisons, model.Comparison{Column: column})
		s.hasFloat32 = s.hasFloat32 || column.Family == dialect.Float32
		// A read-only field may be one that only some query of the user's fills.
		if f.Readable && (exists || f.Creatable || f.Updatable) {
			selected = append(selected, column.Quoted)
		}
	}
	prefix := s.SQL.Alias + "."
	s.selectList = prefix + strings.Join(selected, ","+prefix)
	if hooks := s.Model.Schema; !s.Facts.Triggers && !hooks.AfterCreate && !hooks.AfterUpdate && !hooks.AfterSave && !hooks.AfterFind {
		s.returning = strings.Join(selected, ",")
	}
}

func (s *Shape) setKey(d dialect.Dialect, key []dialect.KeyPart) {
	inPrimaryKey := 0
	for _, part := range key {
		s.UniqueKey = s.UniqueKey || part.Unique
		if part.KeyOrder > 0 {
			inPrimaryKey++
		}
	}
	coversPrimaryKey := inPrimaryKey > 0 && inPrimaryKey == len(s.columns.PrimaryKey())
	s.UniqueKey = s.UniqueKey || coversPrimaryKey
	s.SQL = dialect.NewTable(d, s.name, key, coversPrimaryKey)
}

// On returns the table for one call.
func (s *Shape) On(c *conn.Conn) *Table { return &Table{Shape: s, conn: c} }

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

// ColumnOf returns the column of one of the model's fields.
func (s *Shape) ColumnOf(f *model.Field) *dialect.Column { return &s.comparisons[f.Index].Column }

func (s *Shape) qualified(column *dialect.Column) string { return s.SQL.Alias + "." + column.Quoted }

// As returns the SQL for the table's key and creation time under an alias. It is for writing conditions only.
func (t *Table) As(alias string) *Table {
	d := t.conn.Dialect
	aliased := &Shape{Type: t.Type, Facts: t.Facts, UniqueKey: t.UniqueKey, SQL: dialect.NewTable(d, dialect.Name{Table: alias}, t.SQL.Key, t.SQL.Keyed)}
	if column, found := t.columns.Find(t.Creation.Column); found {
		aliased.setCreation(d, &column, t.Creation.Unit)
	}
	return aliased.On(t.conn)
}
