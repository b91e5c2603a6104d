package main

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/gorm-integrations/integrations"
)

// listFlags shape the list that a scan prints.
type listFlags struct {
	Limit    uint `default:"50" help:"The most to list; 0 for all."`
	JSON     bool `help:"Print a JSON array."`
	ExitCode bool `help:"Exit with 1 if anything is found."`
}

// A listed is one result, as JSON and as the cells of a line.
type listed interface{ cells() []string }

// list prints a scan's results up to the limit, and returns how many it printed.
func list[T any, L listed](
	out *output, flags listFlags, scan iter.Seq2[T, error], noun string, header []string, convert func(T) L,
) (n int64, err error) {
	cut, pending := false, "["
	out.progress("looking for %ss", noun)
	for item, err := range scan {
		if err != nil {
			return n, err
		}
		if cut = flags.Limit > 0 && uint(n) == flags.Limit; cut { //nolint:gosec // n is not negative.
			break
		}
		switch {
		case flags.JSON && n > 0:
			out.line(pending + ",")
		case flags.JSON:
			out.line(pending)
		case n == 0:
			out.line(header...)
		}
		if flags.JSON {
			pending = "  " + toJSON(convert(item))
		} else {
			out.line(convert(item).cells()...)
		}
		n++
		out.progress("found %s so far", count(n, noun))
	}
	switch {
	case flags.JSON && n == 0:
		out.line("[]")
	case flags.JSON:
		out.line(pending)
		out.line("]")
	case n == 0:
		out.line("no " + noun + "s")
	}
	if cut {
		out.note("the list was cut at %d and there are more; use --limit 0 for all", n)
	}
	return n, nil
}

// status turns a count into the error that sets the exit status.
func status(exitCode bool, found int64) error {
	if exitCode && found > 0 {
		return errFound
	}
	return nil
}

type findOrphans struct {
	tableArgs
	listFlags
	Integration string `help:"Count only this integration's mappings: provider/name, or its ID." placeholder:"NAME"`
}

type orphan struct {
	Key       string  `json:"key"`
	CreatedAt *string `json:"created_at"`
}

func (o orphan) cells() []string { return []string{o.Key, *cmp.Or(o.CreatedAt, new("-"))} }

func (c *findOrphans) Run(ctx context.Context, conn *connection, out *output) error {
	db, err := conn.open(ctx, integrations.Plugin{})
	if err != nil {
		return err
	}
	scan := integrations.FindOrphans
	if c.Integration != "" {
		in, err := findIntegration(ctx, db, c.Integration)
		if err != nil {
			return err
		}
		scan = in.FindOrphans
	}
	if err := c.check(ctx, db, out); err != nil {
		return err
	}
	n, err := list(out, c.listFlags, scan(ctx, db, c.table()), "orphan", []string{"KEY", "CREATED"}, func(o integrations.Orphan) orphan {
		if o.CreatedAt.IsZero() {
			return orphan{Key: o.Key}
		}
		return orphan{o.Key, new(o.CreatedAt.UTC().Format(time.RFC3339))}
	})
	return cmp.Or(err, status(c.ExitCode, n))
}

type findDangling struct {
	tableArgs
	listFlags
	Prune bool `help:"Delete them all, however many are listed."`
}

type dangling struct {
	IntegrationID uint64 `json:"integration_id"`
	ExternalID    string `json:"external_id"`
	Key           string `json:"key"`
}

func (d dangling) cells() []string {
	return []string{strconv.FormatUint(d.IntegrationID, 10), d.ExternalID, d.Key}
}

func (c *findDangling) Run(ctx context.Context, conn *connection, out *output) error {
	db, err := conn.open(ctx, integrations.Plugin{})
	if err != nil {
		return err
	}
	if err := c.check(ctx, db, out); err != nil {
		return err
	}
	n, err := list(out, c.listFlags, integrations.FindDangling(ctx, db, c.table()), "dangling mapping", []string{"INTEGRATION", "EXTERNAL_ID", "KEY"},
		func(m integrations.IntegrationMapping) dangling {
			return dangling{m.IntegrationID, m.ExternalID, m.InternalID}
		})
	if err == nil && c.Prune && n > 0 {
		out.progress("pruning")
		var pruned int64
		pruned, err = integrations.PruneDangling(ctx, db, c.table())
		out.note("pruned %s", count(pruned, "mapping"))
	}
	return cmp.Or(err, status(c.ExitCode, n))
}
