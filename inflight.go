package integrations

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/gorm-integrations/integrations/internal/store"
)

// inFlight is the external IDs that a write holds while its hooks run. It travels in their context.
type inFlight struct {
	store   *store.Store
	scope   store.Scope
	entries store.Entries
	several bool // records are being written together
	outer   *inFlight

	entangled atomic.Bool
	done      atomic.Bool // a hook may keep the context for later
}

type inFlightKey struct{}

// errEntangled means that one record of a batch depends on another. The batch then runs in parts.
var errEntangled = errors.New("integrations: the batch is writing this external ID, and will run the hook again in order")

// holding runs fn with a session whose hooks can tell that entries are being written.
func (w *writer) holding(tx *store.Session, entries store.Entries, several bool, fn func(tx *store.Session) error) error {
	flight := &inFlight{store: tx.Store, scope: w.scope, entries: entries, several: several, outer: enclosing(w.session)}
	defer flight.done.Store(true)
	marked := *tx
	marked.Ctx = context.WithValue(tx.Ctx, inFlightKey{}, flight)
	err := fn(&marked)
	if err == nil && flight.entangled.Load() { // the hook dropped the error
		return blamed(tx, errEntangled)
	}
	return err
}

// enclosing returns the write whose hook opened s, if any. The hook may pass on either its context or its
// *gorm.DB.
func enclosing(s *store.Session) *inFlight {
	for _, ctx := range []context.Context{s.CallerContext(), s.Ctx} {
		if outer, ok := ctx.Value(inFlightKey{}).(*inFlight); ok {
			return outer
		}
	}
	return nil
}

// holder returns the one of f and the writes around it that holds an ID, or nil. f may be nil.
func (f *inFlight) holder(st *store.Store, scope store.Scope, id string) *inFlight {
	for f != nil && (f.store != st || f.scope != scope || f.entries.Find(id) == nil || f.done.Load()) {
		f = f.outer
	}
	return f
}

// checkRead stops a hook from looking up an ID of its own batch, where it would not find what the records
// before its own have written.
func checkRead(s *store.Session, scope store.Scope, entries store.Entries) error {
	flight := enclosing(s)
	for _, e := range entries {
		if holder := flight.holder(s.Store, scope, e.ExternalID); holder != nil && holder.several {
			holder.entangled.Store(true)
			return errEntangled
		}
	}
	return nil
}
