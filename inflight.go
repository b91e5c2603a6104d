package integrations

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// inFlight is the external IDs that a write holds while its hooks run. It travels in their context.
type inFlight struct {
	owner   idOwner
	entries *mapping.Entries // which may grow
	several bool             // records are being written together
	outer   *inFlight
	depth   int // the number of writes around it

	// unsaved holds the keys of the rows that it has made or adopted, whose mappings do not say so yet.
	unsaved sync.Map

	outOfOrder atomic.Bool // a hook has looked up one of the IDs
	done       atomic.Bool // a hook may keep the context for later
}

// An idOwner is what an external ID is unique within.
type idOwner struct {
	store         *mapping.Store
	integrationID uint64
	mappingType   string
}

type inFlightKey struct{}

// errOutOfOrder means that one record of a batch depends on another. The batch then runs in parts.
var errOutOfOrder = conn.Blame(errors.New("integrations: the batch is writing this external ID, and will run the hook again in order"))

// whileInFlight runs fn with a context from which hooks can tell that entries are being written.
func (w *writer) whileInFlight(entries *mapping.Entries, several bool, fn func() error) error {
	flight := &inFlight{owner: w.owner(), entries: entries, several: several, outer: enclosing(w.conn)}
	if flight.outer != nil {
		flight.depth = flight.outer.depth + 1
	}
	outside := w.conn.Ctx
	w.conn.Ctx = context.WithValue(outside, inFlightKey{}, flight)
	defer func() {
		flight.done.Store(true)
		w.conn.Ctx = outside
	}()
	err := fn()
	if err == nil && flight.outOfOrder.Load() { // the hook dropped the error
		return errOutOfOrder
	}
	return err
}

// enclosing returns the write whose hook opened c, if any. The hook may pass on either its context or its
// *gorm.DB.
func enclosing(c *conn.Conn) *inFlight {
	fromContext, _ := c.Ctx.Value(inFlightKey{}).(*inFlight)
	fromDB, _ := c.CallerContext().Value(inFlightKey{}).(*inFlight)
	if fromContext == nil || fromDB != nil && fromDB.depth > fromContext.depth {
		return fromDB
	}
	return fromContext
}

// holder returns the one of f and the writes around it that holds an ID, or nil. f may be nil.
func (f *inFlight) holder(owner idOwner, id string) *inFlight {
	for f != nil && (f.owner != owner || f.entries.Find(id) == nil || f.done.Load()) {
		f = f.outer
	}
	return f
}

// flight returns the innermost write that is in flight on the writer's connection, or nil.
func (w *writer) flight() *inFlight {
	flight, _ := w.conn.Ctx.Value(inFlightKey{}).(*inFlight)
	return flight
}

// noteUnsaved tells the writes of hooks that a row is taken.
func (w *writer) noteUnsaved(key string) {
	flight := w.flight()
	for flight.owner != w.owner() { // a call with relations has a flight for each model
		flight = flight.outer
	}
	flight.unsaved.Store(key, true)
}

// unsavedHolders returns the integration of each write around this one that has made or adopted a row.
func (w *writer) unsavedHolders(key string) (integrations []uint64) {
	own := true
	for f := w.flight(); f != nil; f = f.outer {
		if f.owner.store != w.store || f.owner.mappingType != w.model.Type {
			continue
		}
		if _, holds := f.unsaved.Load(key); holds && !own && !f.done.Load() {
			integrations = append(integrations, f.owner.integrationID)
		}
		own = false
	}
	return integrations
}

// heldEntry returns the entry of a pointer whose ID this write, or one around it, has locked. It is more up to
// date than the database.
func (w *writer) heldEntry(p *mapping.Pointer) *mapping.Entry {
	if holder := w.flight().holder(idOwner{w.store, p.IntegrationID, p.Type}, p.ExternalID); holder != nil {
		return holder.entries.Find(p.ExternalID)
	}
	return nil
}

// checkRead stops a hook from looking up an ID of its own batch, where it would not find what the records
// before its own have written.
func checkRead(scope *mapping.Scope, entries mapping.Entries) error {
	flight := enclosing(scope.Conn())
	if flight == nil {
		return nil
	}
	owner := idOwner{mapping.StoreOf(scope.Conn().Config()), scope.IntegrationID, scope.Type}
	for _, e := range entries {
		if holder := flight.holder(owner, e.ExternalID); holder != nil && holder.several {
			holder.outOfOrder.Store(true)
			return errOutOfOrder
		}
	}
	return nil
}
