package main

import "slices"

// width measures other shapes of model, of record and of load against the plain port.
func width(b *bench, r *report) {
	widen(b, r, "UUID key", devices)
	widen(b, r, "composite key", items)
	widen(b, r, "hooks, soft delete", articles)
	widen(b, r, "60 columns", wides())
	widen(b, r, "400-character IDs", longs)
	b.compare(r, "versions", versionOperations(b))
	b.compare(r, "patches", patchOperations(b))
	loads(b, r)
}

func widen[T any](b *bench, r *report, group string, s shape[T]) {
	c := newContest(b, s)
	b.compare(r, group, slices.Concat([]operation{c.orphanScan()}, c.singleOperations(), c.batchOperations()))
}
