package mapping

import (
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A Scope is the mappings of one integration and one type, with the table of their rows, as one call uses them.
type Scope struct {
	Table         *table.Table
	IntegrationID uint64 // in a walk or a search by key, zero stands for any
	Type          string

	store     *Store
	conn      *conn.Conn
	described *description
}

// Bind returns the scope of an integration and a model.
func Bind(c *conn.Conn, integrationID uint64, m *model.Model) (*Scope, error) {
	s := StoreOf(c.Config())
	d, err := s.describeModel(c, m)
	if err != nil {
		return nil, err
	}
	return s.newScope(c, integrationID, d), nil
}

func (s *Store) newScope(c *conn.Conn, integrationID uint64, d *description) *Scope {
	return &Scope{Table: d.shape.On(c), IntegrationID: integrationID, Type: d.shape.Type, store: s, conn: c, described: d}
}

// Of returns the same type's scope in another integration.
func (s *Scope) Of(integrationID uint64) *Scope {
	other := *s
	other.IntegrationID = integrationID
	return &other
}

// OfType returns the same integration's scope for another type, whose rows it takes to be in the same table.
func (s *Scope) OfType(mappingType string) *Scope {
	other := *s
	other.Type = mappingType
	return &other
}

// Conn returns the connection that the scope is used through.
func (s *Scope) Conn() *conn.Conn { return s.conn }
