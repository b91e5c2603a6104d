package main

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// A method turns records into the work of storing them. Only the work is timed.
type method[T any] func(ids []string, rows []*T) (work func())

func oneByOne[T any](call func(id string, row *T)) method[T] {
	return func(ids []string, rows []*T) func() {
		return func() {
			for i, id := range ids {
				call(id, rows[i])
			}
		}
	}
}

// after is a method whose records first go through a step that is not timed.
func after[T any](step func(ids []string, rows []*T), m method[T]) method[T] {
	return func(ids []string, rows []*T) func() {
		step(ids, rows)
		return m(ids, rows)
	}
}

func inBatches[T any](size int, m method[T]) method[T] {
	return byWorkers(1, size, m)
}

// byWorkers cuts the records into parts of a size, which the workers take in turn, as from a queue.
func byWorkers[T any](workers, size int, m method[T]) method[T] {
	return func(ids []string, rows []*T) func() {
		var parts []func()
		for first := 0; first < len(ids); first += size {
			end := min(first+size, len(ids))
			parts = append(parts, m(ids[first:end], rows[first:end]))
		}
		return func() { share(workers, parts) }
	}
}

// share has some workers do all the parts between them.
func share(workers int, parts []func()) {
	var wg sync.WaitGroup
	var taken atomic.Int64
	errs := make([]error, workers)
	for w := range workers {
		wg.Go(func() {
			defer catch(&errs[w])
			for n := taken.Add(1); n <= int64(len(parts)); n = taken.Add(1) {
				parts[n-1]()
			}
		})
	}
	wg.Wait()
	check(cmp.Or(errs...))
}

// eachID makes a look-up of many IDs from a look-up of one.
func eachID[T any](find func(id string) (*T, error)) func(ids []string) map[string]*T {
	return func(ids []string) map[string]*T {
		found := make(map[string]*T, len(ids))
		for _, id := range ids {
			found[id] = must(find(id))
		}
		return found
	}
}
