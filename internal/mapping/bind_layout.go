package mapping

import (
	"fmt"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// This file is for a caller that has read the records itself, and so knows which table each integration's keys mean.

// BindLayout returns a scope of any integration for a table known by name. recorded is the layout of its model,
// or the zero Layout.
func BindLayout(c *conn.Conn, named table.Named, recorded table.Layout) (*Scope, error) {
	store, name := StoreOf(c.Config()), dialect.ParseName(named.Name)
	d, err := store.describe(c, name, func(source table.Source) (*table.Shape, error) {
		return table.NamedShape(c, source, named, recorded)
	})
	if err != nil {
		return nil, err
	}
	s := store.newScope(c, 0, d)
	s.unrecorded = recorded.Key == nil
	if s.unrecorded && named.Key == "" && len(s.Table.SQL.Key) > 1 {
		return nil, fmt.Errorf("%w: nothing records the order of the parts in the key of %q; name the key's columns in the order of the model's fields",
			model.ErrInvalidModel, name)
	}
	return s, nil
}

// WithoutTable returns a scope that has no table. It can only [Scope.Read].
func WithoutTable(c *conn.Conn, integrationID uint64, mappingType string) *Scope {
	return &Scope{IntegrationID: integrationID, Type: mappingType, store: StoreOf(c.Config()), conn: c}
}

// Except returns a scope of any integration but some, whose keys mean the rows of another table.
func (s *Scope) Except(strangers []uint64) *Scope {
	other := s.Of(0)
	other.strangers = strangers
	return other
}

// CheckMissing is for keys that lead to no row. It returns an error if that may only be for want of a record
// of how the model spells its key.
func (s *Scope) CheckMissing(keys []string) error { return s.checkKeyForm(keys) }
