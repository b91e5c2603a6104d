package table

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Write is one row to create, update or delete.
type Write struct {
	Draft reflect.Value // what to store; hooks work on it
	// Row is the row to update or delete, or nil. A create or an update sets it to the row as it is then stored.
	Row *model.Row
	// Listed are the columns that the caller syncs.
	Listed []*model.Field
	// Changed are the columns that an update must write, besides those that hooks change.
	Changed []*model.Field
	// Nulls are the columns that get NULL if the draft is zero in them, which a plain Go field cannot say.
	Nulls []*model.Field

	omitted  []*model.Field // by a hook or callback
	key      string
	returned bool // Row is as it is stored
	watched  bool // the watch is done with the row
}

// A Watch is told the keys of new rows that may meet a condition, before any After hook can see those rows.
// The condition is tested wherever that costs no statement.
type Watch struct {
	Condition dialect.SQL
	Found     func(keys []string) error
	// Made is told every new row's key, if any code of the user's can run before Write returns.
	Made func(key string)
}

// Write creates and then updates rows, with their hooks and without their associations. It leaves each
// write's Row as the database then holds it.
func (t *Table) Write(creates, updates []*Write, watch Watch) error {
	for b := range t.batches(creates) {
		if err := b.create(watch); err != nil {
			return err
		}
	}
	if len(updates) > 0 { // whose hooks could see the new rows
		if err := watch.report(creates); err != nil {
			return err
		}
	}
	for b := range t.batches(updates) {
		if err := b.update(); err != nil {
			return err
		}
	}
	if err := t.reload(slices.Concat(creates, updates), watch.Condition); err != nil {
		return err
	}
	return watch.report(creates)
}

// report tells of the new rows that the watch is not done with.
func (watch Watch) report(creates []*Write) error {
	var keys []string
	for _, w := range creates {
		if !w.watched {
			keys, w.watched = append(keys, w.key), true
		}
	}
	if keys == nil {
		return nil
	}
	return watch.Found(keys)
}

// valueToWrite returns what to bind for a field of a draft.
func (t *Table) valueToWrite(w *Write, f *model.Field) (any, error) {
	if slices.Contains(w.Nulls, f) && f.IsZero(w.Draft) {
		return nil, nil //nolint:nilnil // NULL is a value.
	}
	return t.value(f, w.Draft)
}

// A batch is the writes that go through one of GORM's callback chains together.
type batch struct {
	*Table
	writes []*Write
	listed []*model.Field
	inHook bool
}

// batches yields the writes that list the same columns together, a chunk at a time.
func (t *Table) batches(writes []*Write) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		size := conn.ChunkSize
		if t.oneAtATime.Load() {
			size = 1
		}
		for _, g := range groupBy(writes, nil, func(w *Write, into []*model.Field) []*model.Field { return append(into, w.Listed...) }) {
			for chunk := range slices.Chunk(g.writes, size) {
				if !yield(&batch{Table: t, writes: chunk, listed: g.fields}) {
					return
				}
			}
		}
	}
}

// statement returns a statement whose model and destination are the drafts.
func (b *batch) statement() *gorm.DB {
	dest := b.writes[0].Draft.Addr()
	if len(b.writes) > 1 {
		dest = reflect.New(reflect.SliceOf(dest.Type()))
		dest.Elem().Grow(len(b.writes))
		dest.Elem().SetLen(len(b.writes))
		for i, w := range b.writes {
			dest.Elem().Index(i).Set(w.Draft.Addr())
		}
	}
	db := b.conn.Statement()
	db.Statement.Model, db.Statement.Dest = dest.Interface(), dest.Interface()
	if len(b.Model.Schema.Relationships.Relations) > 0 {
		db.Statement.Omits = []string{clause.Associations}
	}
	return db
}

// execute runs a callback chain for the batch. send is the step that talks to the database.
//
// A callback that is written for one row, as one that calls SetColumn is, would change only the first of
// several. So the statement has no current row, which makes such a callback panic, and from then on the table
// is written one row at a time.
func (b *batch) execute(chain conn.Chain, db *gorm.DB, send, before, after *conn.Step) (err error) {
	selects, omits, run := db.Statement.Selects, db.Statement.Omits, send.Run
	var sending bool
	var sendErr error
	send.Run = func(db *gorm.DB) error {
		if err := b.checkWrite(db.Statement); err != nil {
			return err
		}
		omitted := b.newlyOmitted(db.Statement, selects, omits)
		for _, w := range b.writes {
			w.omitted = append(w.omitted, omitted...)
		}
		sending = true
		sendErr = run(db)
		sending = false
		return sendErr
	}
	if len(b.writes) > 1 {
		db.Statement.CurDestIndex = -1
		defer func() {
			if !b.inHook && !sending && recover() != nil {
				err = b.writeOneAtATime()
			}
		}()
	}
	err = conn.Execute(chain, db, send, before, after)
	if b.conn.Classify(err) == dialect.OutOfView {
		return fmt.Errorf("%w: a row of %s would fall outside what this connection may see: %w", ErrRowHidden, b.Type, err)
	}
	if err != nil && sendErr == nil && !b.conn.IsRecordFault(err) {
		return callbackError{err}
	}
	return err
}

// A callbackError is one that another plugin's callback gave.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// IsCallbackError reports whether another plugin's callback refused a write. It may accept some of its rows.
func IsCallbackError(err error) bool {
	_, is := errors.AsType[callbackError](err)
	return is
}

func (t *Table) writeOneAtATime() error {
	t.oneAtATime.Store(true)
	return ErrRunAgain
}

// returnsRows reports whether RETURNING can tell all about a written row. It cannot tell whether a filter
// hides the row, or whether another has its key.
func (t *Table) returnsRows() bool { return t.returning != "" && t.UniqueKey && !t.IsFiltered() }

// reload sets each write's Row to what the database now holds, after its rounding, defaults, triggers and
// hooks, unless the write has already returned that.
func (t *Table) reload(writes []*Write, watch dialect.SQL) error {
	writes = slices.DeleteFunc(writes, func(w *Write) bool { return w.returned })
	if len(writes) == 0 {
		return nil
	}
	keys := make([]string, len(writes))
	for i, w := range writes {
		keys[i] = w.key
	}
	var q RowQuery
	meets, met := false, map[string]bool{}
	if slices.ContainsFunc(writes, func(w *Write) bool { return w.Row == nil && !w.watched }) {
		q = RowQuery{Extra: dialect.SQL{",", watch}, Dest: []any{&meets}, Keep: func(row *model.Row) (bool, error) {
			if meets {
				met[row.Key] = true
			}
			return true, nil
		}}
	}
	rows, err := t.readRows(keys, dialect.Latest, q)
	if err != nil {
		return err
	}
	for _, w := range writes {
		w.Row, w.watched = rows.Get(w.key), w.watched || !met[w.key]
		switch {
		case w.Row != nil:
		case t.IsFiltered() || t.Facts.MayHideRows:
			return conn.Blame(fmt.Errorf("%w: a row of %s would fall outside the conditions on db, or those of a callback or view", ErrRowHidden, t.Type))
		default:
			return conn.Blame(fmt.Errorf("integrations: %s %q cannot be read back: a hook, trigger or column changed its key or removed it", t.Type, w.key))
		}
	}
	return nil
}
