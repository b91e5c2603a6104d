package mapping

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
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
	unaltered  dialect.SQL // see [dialect.Catalog.Unaltered]

	expires       time.Time
	schemaChanges uint64
	doubted       atomic.Bool
}

// isCurrent reports whether the time is not up, no DDL has run on the handle, and no call has found it wrong.
func (d *description) isCurrent(c *conn.Conn) bool {
	return d != nil && !d.doubted.Load() && d.schemaChanges == c.SchemaChanges() && time.Now().Before(d.expires)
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

// lastDescription returns the latest description of a model's table, or nil.
func (s *Store) lastDescription(m *model.Model) *description {
	cached, _ := s.descriptions.Load(m)
	d, _ := cached.(*description)
	return d
}

// describeModel asks the database about a model's table. If that is as one of the earlier descriptions has
// it, it keeps their Shape, with what calls have found out.
func (s *Store) describeModel(c *conn.Conn, m *model.Model, earlier ...*description) (*description, error) {
	d, err := s.describe(c, m.Table, func(source table.Source) (*table.Shape, error) {
		for _, d := range earlier {
			if d != nil && slices.Equal(d.shape.Columns(), source.Columns) {
				return d.shape, nil
			}
		}
		return table.NewShape(c, source, m)
	})
	if err == nil {
		s.descriptions.Store(m, d)
	}
	return d, err
}

// describe reads a table's columns and, in the same statement, checks the plugin's own.
func (s *Store) describe(c *conn.Conn, name dialect.Name, newShape func(table.Source) (*table.Shape, error)) (*description, error) {
	d := &description{expires: time.Now().Add(catalogTTL), schemaChanges: c.SchemaChanges()}
	tables, err := table.ReadColumns(c, s.Mappings, s.Integrations, name)
	if err != nil {
		return nil, err
	}
	mappings, columns := tables[0], tables[2]
	if err := s.checkFormat(c, mappings, tables[1]); err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%w: the table %q does not exist", model.ErrInvalidModel, name)
	}
	d.internalID, _ = mappings.Find("internal_id")
	d.unaltered = c.Dialect.Unaltered(name, columns)
	d.shape, err = newShape(table.Source{Name: name, Columns: columns, Reread: func(c *conn.Conn) (table.Columns, error) {
		tables, err := table.ReadColumns(c, s.Mappings, name)
		return tables[1], err
	}})
	return d, err
}

// Doubt makes the next call ask the database again about the scope's table and its integration.
func (s *Scope) Doubt() { s.described.doubted.Store(true) }

// WasAltered reports whether the scope's table, or the mapping table's index, is no longer as it was described.
// It is for a call that has failed and rolled back.
func (s *Scope) WasAltered() bool {
	tables, err := table.ReadColumns(s.conn, s.store.Mappings, s.Table.Name())
	if err != nil {
		return false
	}
	internalID, _ := tables[0].Find("internal_id")
	return internalID != s.described.internalID || !slices.Equal(tables[1], s.Table.Columns())
}
