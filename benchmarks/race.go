package main

import (
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"
)

const perSecond = "Plugin, records a second"

// A trial is one round of one contender.
type trial struct {
	records int
	work    func() // the part that is timed
	verify  func() // ends the run unless the work was done right
}

// A contender prepares a trial. Its first call also sets up its tables, so an operation costs nothing
// until it is run.
type contender func() trial

// An operation is one row of a report.
type operation struct {
	name      string
	ours      contender
	baselines []baseline
}

// A baseline is a contender, with the title of the table that compares the plugin with it.
type baseline struct {
	title string
	contender
}

func againstPlain(name string, ours, plain contender) operation {
	return operation{name, ours, []baseline{{versusPlain, plain}}}
}

// compare races the operations that are wanted. A group, if one is named, has tables of its own.
func (b *bench) compare(r *report, group string, operations []operation) {
	prefix := ""
	if group != "" {
		prefix = group + ", "
	}
	for _, op := range operations {
		if !b.wants(group, op.name) {
			continue
		}
		contenders := []contender{op.ours}
		for _, other := range op.baselines {
			contenders = append(contenders, other.contender)
		}
		start := time.Now()
		seconds, err := race(b.rounds, contenders)
		if err != nil {
			check(fmt.Errorf("%s%s: %w", prefix, op.name, err))
		}
		log.Printf("  %s%s: %.1f s", prefix, op.name, time.Since(start).Seconds())
		for i, other := range op.baselines {
			r.add(prefix+other.title, op.name, speedup(seconds[0], seconds[i+1]))
		}
		r.add(perSecond, prefix+op.name, 1/median(seconds[0]))
	}
}

// race runs the contenders in turn, in an order that rotates, and returns the seconds that each took for a
// record in each round. A first round, not counted, warms caches.
func race(rounds int, contenders []contender) (seconds [][]float64, err error) {
	defer catch(&err)
	seconds = make([][]float64, len(contenders))
	for round := range rounds + 1 {
		for turn := range contenders {
			at := (turn + round) % len(contenders)
			t := contenders[at]()
			runtime.GC()
			start := time.Now()
			t.work()
			if round > 0 {
				seconds[at] = append(seconds[at], time.Since(start).Seconds()/float64(t.records))
			}
			t.verify()
		}
	}
	return seconds, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// speedup is the median, over the rounds, of how many times faster ours was.
func speedup(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = theirs[i] / ours[i]
	}
	return median(ratios)
}
