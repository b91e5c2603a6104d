package mapping

import (
	"fmt"
	"reflect"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// catalogTTL is how long what the database said of a table is trusted, unless something shows that it has changed.
const catalogTTL = time.Minute

// A description is what the database said of a user's table and of the mapping table.
type description struct {
	shape      *table.Shape
	internalID dialect.Column

	expires       time.Time
	schemaChanges uint64
}

// isCurrent reports whether the time is not up, and no DDL has run on the handle.
func (d *description) isCurrent(c *conn.Conn) bool {
	return d.schemaChanges == c.SchemaChanges() && time.Now().Before(d.expires)
}

// Model describes a struct type, without asking the database.
func (s *Store) Model(c *conn.Conn, t reflect.Type) (*model.Model, error) {
	cached, ok := s.models.Load(t)
	if !ok {
		m, err := model.Parse(c.Statement(), t)
		if err != nil {
			return nil, err
		}
		cached, _ = s.models.LoadOrStore(t, m)
	}
	return cached.(*model.Model), nil //nolint:forcetypeassert // Only this function stores them.
}

// ModelOf is Model for any value of the type.
func (s *Store) ModelOf(c *conn.Conn, value any) (*model.Model, error) {
	t, err := model.StructType(value)
	if err != nil {
		return nil, err
	}
	return s.Model(c, t)
}

// describeModel asks the database on first use, and then when the answer is no longer current.
func (s *Store) describeModel(c *conn.Conn, m *model.Model) (*description, error) {
	cached, _ := s.descriptions.Load(m)
	if d, ok := cached.(*description); ok && d.isCurrent(c) {
		return d, nil
	}
	d, err := s.describe(c, m.Table, func(columns table.Columns) (*table.Shape, error) { return table.NewShape(c, m, columns) })
	if err == nil {
		s.descriptions.Store(m, d)
	}
	return d, err
}

// describe reads a table's columns and, in the same statement, checks the plugin's own.
func (s *Store) describe(c *conn.Conn, name dialect.Name, newShape func(table.Columns) (*table.Shape, error)) (*description, error) {
	d := &description{expires: time.Now().Add(catalogTTL), schemaChanges: c.SchemaChanges()}
	tables, err := table.ReadColumns(c, s.Mappings, name, s.Integrations)
	if err != nil {
		return nil, err
	}
	if err := s.checkFormat(c, tables[0], tables[2]); err != nil {
		return nil, err
	}
	if len(tables[1]) == 0 {
		return nil, fmt.Errorf("%w: the table %q does not exist", model.ErrInvalidModel, name)
	}
	d.internalID, _ = tables[0].Find("internal_id")
	d.shape, err = newShape(tables[1])
	return d, err
}
