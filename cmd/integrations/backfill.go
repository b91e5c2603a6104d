package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/migrate"
)

type backfill struct {
	tableArgs
	Column      string `arg:"" help:"The column that holds the external IDs."`
	Integration string `required:"" help:"The integration that they belong to: provider/name, or its ID." placeholder:"NAME"`
	MaxLength   int    `help:"Your Plugin.MaxExternalIDLength, if you set one." placeholder:"N"`
	DryRun      bool   `help:"Report, and write nothing."`
	ExitCode    bool   `help:"Exit with 1 if a duplicate, invalid or claimed ID is left unmapped."`
}

func (c *backfill) Run(ctx context.Context, conn *connection, out *output) error {
	db, err := conn.open(ctx, integrations.Plugin{MaxExternalIDLength: c.MaxLength})
	if err != nil {
		return err
	}
	in, err := findIntegration(ctx, db, c.Integration)
	if err != nil {
		return err
	}
	verb, opts := "mapped", []migrate.BackfillOption{
		migrate.OnProgress(func(r migrate.BackfillReport) { out.progress("%s read, %d mapped", count(r.Rows, "row"), r.Mapped) }),
		migrate.OnProblem(func(p migrate.Problem) {
			if p.Kind != migrate.Empty {
				out.line(p.Kind.String(), p.Key, p.ExternalID)
			}
		}),
	}
	if c.DryRun {
		verb, opts = "would be mapped", append(opts, migrate.DryRun())
	}
	out.progress("looking for duplicate IDs")
	r, err := migrate.Backfill(ctx, db, in, c.table(), c.Column, opts...)
	if err == nil || r.Rows > 0 {
		out.line(fmt.Sprintf("%s of type %s: %d %s, %d already mapped, %d empty, %d duplicate, %d invalid, %d claimed",
			count(r.Rows, "row"), cmp.Or(c.Type, c.Table), r.Mapped, verb, r.AlreadyMapped, r.Empty, r.Duplicate, r.Invalid, r.Claimed))
	}
	return cmp.Or(err, status(c.ExitCode, r.Duplicate+r.Invalid+r.Claimed))
}
