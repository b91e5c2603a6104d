package integrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Batcher writes the events of many goroutines in batches, as a webhook server or a queue consumer needs.
// Calls that arrive while a batch is being written form the next one. There is no timer, so a lone call waits for
// nothing, and an idle Batcher holds no goroutine. It needs no closing, and is safe for concurrent use.
type Batcher struct {
	ctx         context.Context //nolint:containedctx // Batches outlive the calls that fill them.
	db          *gorm.DB
	integration *Integration
	model       *model.Model
	fields      []string
	options     options
	dialect     dialect.Dialect

	queue batchQueue
}

// NewBatcher returns a Batcher for one model, with the field list and the options of
// [Integration.UpsertManyByExternalID]. db cannot be a transaction.
//
// Hooks and callbacks see ctx, and never the context of a call. When ctx ends, so does the Batcher.
func (in *Integration) NewBatcher(ctx context.Context, db *gorm.DB, model any, fields []string, opts ...Option) (*Batcher, error) {
	o, err := parseOptions(opts, "NewBatcher", upsertFlags|continueOnError)
	if err != nil {
		return nil, err
	}
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return nil, err
	}
	if w.conn.InTransaction() {
		return nil, fmt.Errorf("%w: a Batcher commits each batch itself, so it cannot use a transaction", ErrInvalidDB)
	}
	if _, err := (&upsert{options: o}).newCheck(w, fields); err != nil {
		return nil, err
	}
	o.flags |= continueOnError
	b := &Batcher{
		ctx: ctx, db: db.WithContext(ctx), integration: new(*in), model: w.model, fields: slices.Clone(fields), options: o, dialect: w.conn.Dialect,
	}
	b.queue.init(b.writeBatch, w.conn.WritesOverlap())
	return b, nil
}

// Upsert applies one record, which may be a patch or a delete and may have relations. It returns after the
// record's own commit, with its own result or error, and its rows then hold what is stored.
//
// If ctx ends first, it returns at once. The record's rows are not touched again, but it may still be applied.
func (b *Batcher) Upsert(ctx context.Context, record Record) (Result, error) {
	c, err := b.newCall(ctx, record)
	if err != nil {
		return Result{}, err
	}
	if !b.queue.add(c, b.ctx.Done()) {
		return Result{}, cmp.Or(ctx.Err(), b.ctx.Err())
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	if c.err == nil {
		for _, row := range c.rows {
			row.given.Set(row.own)
		}
	}
	return c.result, c.err
}

// A call is one record on its way through a Batcher.
type call struct {
	ctx    context.Context //nolint:containedctx // The queue drops a call that has ended.
	record Record          // with rows of its own
	rows   []copiedRow
	size   int // its records, related ones too

	done   chan struct{} // closed once these are set
	result Result
	err    error
}

// A copiedRow is a caller's struct, and the copy that is written in its place.
type copiedRow struct{ given, own reflect.Value }

func (b *Batcher) newCall(ctx context.Context, given Record) (*call, error) {
	if ctx == nil {
		return nil, errors.New("integrations: the context is nil")
	}
	if err := cmp.Or(ctx.Err(), b.ctx.Err()); err != nil {
		return nil, err
	}
	if flight, ok := ctx.Value(inFlightKey{}).(*inFlight); ok && !flight.done.Load() {
		return nil, fmt.Errorf("%w: a Batcher would wait for the write that runs the hook; give the hook's tx to an upsert", ErrReentrantWrite)
	}
	rowType, err := (&record{Record: given}).readRow()
	if err != nil {
		return nil, err
	}
	if rowType != b.model.Schema.ModelType {
		return nil, fmt.Errorf("%w: a Batcher of *%s cannot take a %T", ErrInvalidModel, b.model.Schema.ModelType, given.Row)
	}
	c := &call{ctx: ctx, done: make(chan struct{})}
	c.record = b.copyRecord(c, given, 0)
	if c.size > MaxBatchSize {
		return nil, tooLarge(c.size)
	}
	return c, nil
}

// copyRecord returns a record that shares no memory which a write reads with the given one. What is not fit to
// be written stays so, for the write to report.
func (b *Batcher) copyRecord(c *call, r Record, level int) Record {
	c.size++
	r.Fields = slices.Clone(r.Fields)
	if given, err := model.Deref(r.Row); err == nil && !r.Deleted {
		if m := b.modelOf(given.Type()); m != nil {
			own := m.Draft(given, reflect.Value{}, nil)
			r.Row, c.rows = own.Addr().Interface(), append(c.rows, copiedRow{given, own})
		}
	}
	related := r.Related
	if len(related) == 0 || level > maxNesting || c.size > MaxBatchSize {
		r.Related = nil
		return r
	}
	r.Related = make(map[string][]Record, len(related))
	for name, records := range related {
		copies := make([]Record, len(records))
		for i := range records {
			copies[i] = b.copyRecord(c, records[i], level+1)
		}
		r.Related[name] = copies
	}
	return r
}

// modelOf returns the model of a struct type, or nil if it is none.
func (b *Batcher) modelOf(t reflect.Type) *model.Model {
	if t == b.model.Schema.ModelType {
		return b.model
	}
	c, err := conn.Open(b.ctx, b.db)
	if err != nil {
		return nil
	}
	m, _ := mapping.StoreOf(c.Config()).Model(c, t)
	return m
}
