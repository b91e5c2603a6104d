package integrations

import (
	"context"
	"fmt"
	"sync/atomic"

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

// inFlight is the external IDs that a write holds while its hooks run. It travels in their context.
type inFlight struct {
	store   *store.Store
	scope   store.Scope
	entries store.Entries
	outer   *inFlight
	done    atomic.Bool // a hook may keep the context for later
}

type inFlightKey struct{}

// enclosing returns the write whose hook made this call, if any. The hook may pass on either its context
// or its *gorm.DB.
func (w *writer) enclosing() *inFlight {
	for _, ctx := range []context.Context{w.session.CallerContext(), w.session.Ctx} {
		if outer, ok := ctx.Value(inFlightKey{}).(*inFlight); ok {
			return outer
		}
	}
	return nil
}

// checkID refuses an ID that may not be stored, or that an enclosing write holds: writing that one would
// wait for itself, or recurse for ever.
func (w *writer) checkID(id string, enclosing *inFlight) error {
	for ; enclosing != nil; enclosing = enclosing.outer {
		if enclosing.store == w.session.Store && enclosing.scope == w.scope && enclosing.entries.Find(id) != nil && !enclosing.done.Load() {
			return fmt.Errorf("%w: %.60q", ErrReentrantWrite, id)
		}
	}
	return w.session.CheckID(id)
}

// holding runs fn with a session whose hooks can tell that entries are being written.
func (w *writer) holding(tx *store.Session, entries store.Entries, fn func(tx *store.Session) error) error {
	flight := &inFlight{store: tx.Store, scope: w.scope, entries: entries, outer: w.enclosing()}
	defer flight.done.Store(true)
	marked := *tx
	marked.Ctx = context.WithValue(tx.Ctx, inFlightKey{}, flight)
	return fn(&marked)
}
