package integrations

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A writer is what every write has: a connection, a model, and the mappings that it may touch.
type writer struct {
	conn        *conn.Conn
	store       *mapping.Store
	integration *Integration
	model       *model.Model
	scope       *mapping.Scope // nil until bind
}

func (in *Integration) newWriter(ctx context.Context, db *gorm.DB, modelValue any) (*writer, error) {
	c, err := in.open(ctx, db, conn.OpenToWrite)
	if err != nil {
		return nil, err
	}
	store := mapping.StoreOf(c.Config())
	m, err := store.ModelOf(c, modelValue)
	if err != nil {
		return nil, err
	}
	return &writer{conn: c, store: store, integration: in, model: m}, nil
}

// bind finds the model's table. It may read the database's catalog, so in a transaction it comes after the
// write lock.
func (w *writer) bind() (err error) {
	w.scope, err = mapping.Bind(w.conn, w.integration.ID, w.model)
	return err
}

// transact runs fn in a transaction, or under a savepoint of the caller's.
func (w *writer) transact(isolation dialect.Isolation, fn func() error) error {
	return mapping.WriteTx(w.conn, isolation, func() error {
		if err := w.bind(); err != nil {
			return err
		}
		return fn()
	})
}

// checkID refuses an ID that may not be stored, or that an enclosing write holds: writing that one would
// wait for itself, or recurse for ever.
func (w *writer) checkID(id string, outer *inFlight) error {
	if outer.holder(w.owner(), id) != nil {
		return fmt.Errorf("%w: %.60q", ErrReentrantWrite, id)
	}
	return w.store.CheckID(id)
}

func (w *writer) owner() idOwner { return idOwner{w.store, w.integration.ID, w.model.Type} }
