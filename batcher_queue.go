package integrations

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
)

const (
	// maxQueued is the most calls that a Batcher holds. More wait for room.
	maxQueued = 10_000
	// overdue is how long a batch may keep the next from starting, as when it waits for a lock that it cannot refuse.
	overdue = 100 * time.Millisecond
	// maxOverdue is the most batches that are overdue at once. Past that, the database is slow and not one row.
	maxOverdue = 4
	// minOverlapping is the fewest calls for which a second batch starts beside one that is being written. Then one
	// uses the database while the other waits for the network or the disk.
	minOverlapping = 24
)

// A batchQueue forms a Batcher's calls into batches, and runs a goroutine for each batch that is being written.
type batchQueue struct {
	write      func([]*call) // must have each call ended, then or later
	room       chan struct{}
	maxWriting int

	mu      sync.Mutex
	waiting []*call
	// taken counts, by external ID, the calls that have left the queue and not ended. Others for the ID stay in
	// the queue, as they would only wait for its lock.
	taken            map[string]int
	writing, overdue int // batches
}

func (q *batchQueue) init(write func([]*call), overlap bool) {
	q.write, q.room, q.taken, q.maxWriting = write, make(chan struct{}, maxQueued), map[string]int{}, 1
	if overlap {
		q.maxWriting = 2
	}
}

// add queues a call. It reports false if that ends, or if stop closes, before there is room.
func (q *batchQueue) add(c *call, stop <-chan struct{}) bool {
	select {
	case q.room <- struct{}{}:
	case <-c.ctx.Done():
		return false
	case <-stop:
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, c)
	q.startBatch()
	return true
}

// end releases the callers of some calls.
func (q *batchQueue) end(calls []*call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range calls {
		id := c.record.ExternalID
		q.taken[id]--
		if q.taken[id] == 0 {
			delete(q.taken, id)
		}
		<-q.room
		close(c.done)
	}
	if q.writing == 0 { // the calls were waiting for a lock, or were overdue
		q.startBatch()
	}
}

// startBatch starts a batch if one is due. The caller holds the mutex.
func (q *batchQueue) startBatch() {
	least := 1
	if q.writing > 0 {
		least = minOverlapping
	}
	if q.writing >= q.maxWriting || len(q.waiting) < least {
		return
	}
	// Records with relations tend to share parents, whose locks two batches would fight over.
	if q.writing > 0 && q.waiting[0].size > 1 {
		return
	}
	if batch := q.take(); batch != nil {
		q.writing++
		go q.run(batch)
	}
}

// take removes the next batch from the queue, and drops the calls that have ended.
func (q *batchQueue) take() (batch []*call) {
	size := 0
	q.waiting = slices.DeleteFunc(q.waiting, func(c *call) bool {
		switch {
		case len(batch) == conn.ChunkSize || size+c.size > MaxBatchSize:
			return false
		case c.ctx.Err() != nil:
			<-q.room
			return true
		case q.taken[c.record.ExternalID] > 0:
			return false
		}
		batch, size = append(batch, c), size+c.size
		return true
	})
	for _, c := range batch {
		q.taken[c.record.ExternalID]++
	}
	return batch
}

func (q *batchQueue) run(batch []*call) {
	counter := &q.writing // that counts this batch, or nil once it is written
	timer := time.AfterFunc(overdue, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if counter != nil && q.overdue < maxOverdue {
			q.writing--
			q.overdue++
			counter = &q.overdue
			q.startBatch()
		}
	})
	q.write(batch)
	timer.Stop()
	q.letCallersReturn(len(batch))
	q.mu.Lock()
	defer q.mu.Unlock()
	*counter--
	counter = nil
	q.startBatch()
}

// letCallersReturn yields to the callers of a batch that has just ended. Those that call again at once then join
// the next batch, which makes it twice the size.
func (q *batchQueue) letCallersReturn(callers int) {
	for before := -1; callers > 1; {
		runtime.Gosched()
		now := len(q.room)
		if now <= before {
			return
		}
		before = now
	}
}
