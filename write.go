package integrations

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A writer is what every write has: a connection, a model, and the mappings that it may touch.
type writer struct {
	conn        *conn.Conn
	store       *mapping.Store
	integration mapping.Identity
	model       *model.Model
	scope       *mapping.Scope // nil until bind
	// ignoresConditions is for the model of related records. The caller's conditions are about another.
	ignoresConditions bool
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
	return &writer{conn: c, store: store, integration: in.identity(), model: m}, nil
}

// bind finds the model's table and its mappings.
func (w *writer) bind() (err error) {
	if w.scope != nil {
		return nil
	}
	if w.scope, err = mapping.BindForWrite(w.conn, w.integration, w.model); err != nil {
		return err
	}
	w.scope.Table.IgnoresConditions = w.ignoresConditions
	return nil
}

// prepare binds, and checks that the table and the integration are still as earlier calls found them.
func (w *writer) prepare() error {
	if err := w.bind(); err != nil {
		return err
	}
	return w.scope.Check()
}

// unbind makes the next bind ask the database.
func (w *writer) unbind() {
	if w.scope != nil {
		w.scope.Doubt()
	}
	w.scope = nil
}

func (w *writer) wasAltered() bool { return w.scope != nil && w.scope.WasAltered() }

func (w *writer) connection() *conn.Conn { return w.conn }

// A binder is a write that is bound to one table or several.
type binder interface {
	connection() *conn.Conn
	prepare() error
	unbind()
	wasAltered() bool
}

// transact runs fn in a transaction, or under a savepoint of the caller's.
func transact(b binder, isolation dialect.Isolation, fn func() error) error {
	c := b.connection()
	// Preparing may record the model, which must not hold up other writers for as long as this write takes.
	// In a caller's transaction it has to wait, since on SQLite no read may come before the write lock.
	if !c.InTransaction() {
		if err := b.prepare(); err != nil && c.Classify(err) != dialect.Contention {
			return unlessAltered(b, err)
		}
	}
	return unlessAltered(b, mapping.WriteTx(c, isolation, func() error {
		if err := b.prepare(); err != nil {
			return err
		}
		return fn()
	}))
}

// unlessAltered returns err, unless a table that another process has altered explains it.
func unlessAltered(b binder, err error) error {
	failure := b.connection().Classify(err)
	if (failure == dialect.SchemaMismatch || failure == dialect.BadValue) && b.wasAltered() {
		return fmt.Errorf("%w: %v", table.ErrRunAgain, err) //nolint:errorlint // It must no longer be taken for a record's fault.
	}
	return err
}

// untilCurrent runs a write again, bound afresh, for as long as it finds that it took something wrongly for granted.
func untilCurrent(b binder, write func() error) error {
	const maxRuns = 8
	for run := 1; ; run++ {
		err := write()
		if run == maxRuns || !errors.Is(err, table.ErrRunAgain) || errors.Is(err, conn.ErrRolledBack) {
			return b.connection().WithContextErr(conn.Unmarked(err))
		}
		b.unbind()
	}
}

// atomically runs a write that has no parts in a transaction.
func (w *writer) atomically(fn func() error) error {
	return untilCurrent(w, func() error { return transact(w, dialect.ReadCommitted, fn) })
}

// bindChecked prepares a write that reads before it opens any transaction of its own.
func (w *writer) bindChecked() error {
	if w.conn.InTransaction() {
		return w.atomically(func() error { return nil })
	}
	return untilCurrent(w, func() error { return unlessAltered(w, w.prepare()) })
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
