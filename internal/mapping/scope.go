package mapping

import (
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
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
	// guard is the condition on the integrations table that the scope is as it was when it was bound. It is nil
	// if this call bound it afresh.
	guard       dialect.SQL
	checked     bool        // see [Scope.Check]
	sawMappings bool        // in a read without locks
	isOwnSchema dialect.SQL // see [binding]
	otherTypes  []string
	// strangers are, in a scope of any integration, those whose keys mean the rows of another table.
	strangers  []uint64
	unrecorded bool // the table is known by name, and no record vouches for its key
}

func (s *Store) newScope(c *conn.Conn, integrationID uint64, d *description) *Scope {
	return &Scope{Table: d.shape.On(c), IntegrationID: integrationID, Type: d.shape.Type, store: s, conn: c, described: d}
}

// Of returns the same type's scope in another integration.
func (s *Scope) Of(integrationID uint64) *Scope {
	other := *s
	other.IntegrationID, other.guard, other.sawMappings = integrationID, nil, false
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
