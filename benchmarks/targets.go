package main

import "strings"

const (
	versusPlain     = "× plain port"
	versusOwn       = "× own column"
	versusComparing = "× plain port that compares first"
	perSecond       = "Plugin, records a second"
)

// targets measures the operations that have a target, on the plainest shape.
func targets(b *bench, r *report) {
	c := newContest(b, tickets)
	check(b.bare.AutoMigrate(&OwnTicket{}))
	for first := 0; first < storedRows; first += pageSize {
		b.ownColumn(c.page(first, pageSize, 0))()
	}
	b.analyze()
	comparing := c.plainUpsert(func(a, b *Ticket) bool { return a.Title == b.Title && a.Status == b.Status && a.Priority == b.Priority })
	for _, op := range c.operations() {
		if !b.wanted.MatchString(op.name) {
			continue
		}
		titles := []string{versusPlain}
		if strings.HasPrefix(op.name, "batch") {
			titles, op.methods = append(titles, versusOwn), append(op.methods, b.ownColumn)
		}
		if strings.HasSuffix(op.name, "nothing changed") {
			titles, op.methods = append(titles, versusComparing), append(op.methods, comparing)
		}
		seconds := c.run(*rounds, op.input(), op.methods...)
		for i, title := range titles {
			r.add(title, op.name, speedup(seconds[0], seconds[i+1]))
		}
		r.add(perSecond, op.name, float64(op.records)/median(seconds[0]))
	}
}
