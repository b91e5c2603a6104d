package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/migrate"
)

type backfill struct {
	Table  string `arg:"" help:"The table, with its schema if need be."`
	Column string `arg:"" help:"The column that holds the external IDs."`
	tableFlags
	Integration string `required:"" help:"The integration that they belong to: provider/name, or its ID." placeholder:"NAME"`
	MaxLength   int    `help:"The most characters in an external ID, if your application sets a limit." placeholder:"N"`
	DryRun      bool   `help:"Report, and write nothing."`
	ExitCode    bool   `help:"Exit with 1 if a duplicate, invalid or claimed ID is left unmapped."`
}

type backfillProblem struct {
	Kind       string `json:"kind"`
	Key        string `json:"key"`
	ExternalID string `json:"external_id"`
}

type backfillTotals struct {
	Type          string `json:"type"`
	DryRun        bool   `json:"dry_run"`
	Rows          int64  `json:"rows"`
	Mapped        int64  `json:"mapped"`
	AlreadyMapped int64  `json:"already_mapped"`
	Empty         int64  `json:"empty"`
	Duplicate     int64  `json:"duplicate"`
	Invalid       int64  `json:"invalid"`
	Claimed       int64  `json:"claimed"`
}

func (t backfillTotals) String() string {
	verb := "mapped"
	if t.DryRun {
		verb = "would be mapped"
	}
	return fmt.Sprintf("%s of type %s: %d %s, %d already mapped, %d empty, %d duplicate, %d invalid, %d claimed",
		count(t.Rows, "row"), t.Type, t.Mapped, verb, t.AlreadyMapped, t.Empty, t.Duplicate, t.Invalid, t.Claimed)
}

func (c *backfill) Run(ctx context.Context, conn *connection, out *output) error {
	d, err := conn.openDatabase(ctx, integrations.Plugin{MaxExternalIDLength: c.MaxLength}, c.Integration)
	if err != nil {
		return err
	}
	if d.chosen == nil {
		return fmt.Errorf("--integration is empty; there are: %s", describe(d.integrations))
	}
	scope, _, err := mapping.Describe(d.conn, c.table(c.Table))
	if err != nil {
		return err
	}
	problems := jsonArray{out: out, before: `{"problems":`}
	opts := []migrate.BackfillOption{
		migrate.OnProgress(func(r migrate.BackfillReport) { out.progress("%s read, %d mapped", count(r.Rows, "row"), r.Mapped) }),
		migrate.OnProblem(func(p migrate.Problem) {
			switch {
			case p.Kind == migrate.Empty:
			case out.json:
				problems.add(toJSON(backfillProblem{p.Kind.String(), p.Key, p.ExternalID}))
			default:
				out.line(p.Kind.String(), p.Key, p.ExternalID)
			}
		}),
	}
	if c.DryRun {
		opts = append(opts, migrate.DryRun())
	}
	out.progress("looking for duplicate IDs")
	r, err := migrate.Backfill(ctx, d.gorm, d.chosen, c.table(c.Table), c.Column, opts...)
	totals := backfillTotals{scope.Type, c.DryRun, r.Rows, r.Mapped, r.AlreadyMapped, r.Empty, r.Duplicate, r.Invalid, r.Claimed}
	switch {
	case err != nil && r.Rows == 0:
	case out.json:
		problems.end("," + strings.TrimPrefix(toJSON(totals), "{"))
	default:
		out.line(totals.String())
	}
	return cmp.Or(err, status(c.ExitCode, r.Duplicate+r.Invalid+r.Claimed))
}
