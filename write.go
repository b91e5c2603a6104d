package integrations

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
)

// A writer is what every write has: a session, and the mappings that it may touch.
type writer struct {
	session *store.Session
	model   *model.Model
	scope   store.Scope
}

func (in *Integration) newWriter(ctx context.Context, db *gorm.DB, modelValue any) (*writer, error) {
	s, err := in.open(ctx, db, store.OpenToWrite)
	if err != nil {
		return nil, err
	}
	m, err := s.ModelOf(modelValue)
	if err != nil {
		return nil, err
	}
	return &writer{session: s, model: m, scope: store.Scope{IntegrationID: in.ID, Type: m.Type}}, nil
}

// transact runs fn in a transaction on s, or under a savepoint of the caller's.
func (w *writer) transact(s *store.Session, fn func(tx *store.Session, t *store.Table) error) error {
	return s.Transact(func(tx *store.Session) error {
		t, err := tx.Table(w.model)
		if err != nil {
			return err
		}
		return fn(tx, t)
	})
}

// checkID refuses an ID that may not be stored, or that an enclosing write holds: writing that one would
// wait for itself, or recurse for ever.
func (w *writer) checkID(id string, outer *inFlight) error {
	if outer.holder(w.session.Store, w.scope, id) != nil {
		return fmt.Errorf("%w: %.60q", ErrReentrantWrite, id)
	}
	return w.session.CheckID(id)
}
