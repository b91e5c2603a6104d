package main

import "iter"

// A listed is one result, as JSON and as the cells of a line.
type listed interface{ cells() []string }

// A lister prints results as they arrive, as lines under a header or as a JSON array.
type lister struct {
	out    *output
	noun   string
	header []string
	array  jsonArray
	n      int64
}

func newLister(out *output, noun string, header []string) *lister {
	return &lister{out: out, noun: noun, header: header, array: jsonArray{out: out}}
}

func (l *lister) add(item listed) {
	l.n++
	if l.out.json {
		l.array.add(toJSON(item))
		return
	}
	if l.n == 1 {
		l.out.line(l.header...)
	}
	l.out.line(item.cells()...)
}

func (l *lister) end() {
	if l.out.json {
		l.array.end("")
	} else if l.n == 0 {
		l.out.line("no " + l.noun + "s")
	}
}

func listAll[L listed](out *output, items []L, noun string, header []string) {
	l := newLister(out, noun, header)
	for _, item := range items {
		l.add(item)
	}
	l.end()
}

// listScan prints a scan's results up to a limit, or all if that is 0. It returns how many it printed.
func listScan[L listed](out *output, limit uint, scan iter.Seq2[L, error], noun string, header []string) (int64, error) {
	l, cut := newLister(out, noun, header), false
	out.progress("looking for %ss", noun)
	for item, err := range scan {
		if err != nil {
			return l.n, err
		}
		cut = limit > 0 && uint(l.n) == limit //nolint:gosec // n is not negative.
		if cut {
			break
		}
		l.add(item)
		out.progress("found %s so far", count(l.n, noun))
	}
	l.end()
	if cut {
		out.note("the list was cut at %d and there are more; use --limit 0 for all", l.n)
	}
	return l.n, nil
}

// converted is a scan with each result converted.
func converted[T, L any](scan iter.Seq2[T, error], convert func(T) L) iter.Seq2[L, error] {
	return func(yield func(L, error) bool) {
		for item, err := range scan {
			if !yield(convert(item), err) {
				return
			}
		}
	}
}

// status turns a count into the error that sets the exit status.
func status(exitCode bool, found int64) error {
	if exitCode && found > 0 {
		return errFound
	}
	return nil
}
