package integrations

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// writeBatch applies a batch, and has its calls ended. A lone call holds up nobody while an insert of its waits.
func (b *Batcher) writeBatch(batch []*call) {
	if len(batch) == 1 {
		b.write(batch, conn.RefuseHeldRows)
	} else {
		b.write(batch, conn.LimitEveryWait)
	}
}

// write applies some calls together. A failure that one record can cause for all makes it try them in parts.
func (b *Batcher) write(batch []*call, patience conn.Patience) {
	start := time.Now()
	results, err := b.upsert(batch, patience)
	_, panicked := errors.AsType[*panicError](err)
	blocked := err != nil && b.dialect.Classify(err) == dialect.LockUnavailable
	switch {
	case len(batch) > 1 && (panicked || blocked || table.IsCallbackError(err)):
		size := (len(batch) + 1) / 2
		if blocked && time.Since(start) > slowRefusal {
			size = 1
		}
		for part := range slices.Chunk(batch, size) {
			b.write(part, patience)
		}
	case blocked:
		go b.waitForLock(batch[0])
	default:
		b.end(batch, results, err)
	}
}

// slowRefusal is how long a blocked batch may take to fail before halving it, and so waiting that long at each
// step, is slower than writing its records one at a time.
const slowRefusal = 500 * time.Millisecond

// waitForLock tries a record again until another transaction lets go of its row. It holds no connection between
// tries, so any number of blocked rows leave the pool to the others.
func (b *Batcher) waitForLock(c *call) {
	const firstPause, longestPause = 2 * time.Millisecond, 250 * time.Millisecond
	batch := []*call{c}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
			b.end(batch, nil, c.ctx.Err())
			return
		}
		if results, err := b.upsert(batch, conn.LimitEveryWait); err == nil || b.dialect.Classify(err) != dialect.LockUnavailable {
			b.end(batch, results, err)
			return
		}
	}
}

func (b *Batcher) end(batch []*call, results []Result, err error) {
	for i, c := range batch {
		c.err = err
		if err == nil {
			c.result, c.err = only(results[i:i+1], results[i].Err)
		}
	}
	b.queue.end(batch)
}

// A panicError is a panic of a hook or callback. It cannot go on up, as the goroutine is not a caller's.
type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string {
	return fmt.Sprintf("integrations: a hook or callback panicked: %v\n%s", e.value, e.stack)
}

func (b *Batcher) upsert(batch []*call, patience conn.Patience) (results []Result, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value, debug.Stack()}
		}
	}()
	records := make([]Record, len(batch))
	for i, c := range batch {
		records[i] = c.record
	}
	o := b.options
	o.patience = patience
	return b.integration.upsert(b.ctx, b.db, records, b.fields, o, withoutLock)
}
