package main

import (
	"context"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
	"github.com/gorm-integrations/integrations/migrate"
)

type migrateUp struct {
	Collation string `help:"The collation of internal_id on MySQL and MariaDB. Default: the one it has, or else utf8mb4_bin."`
	DryRun    bool   `help:"Print the SQL, and run none of it."`
}

func (c *migrateUp) Run(ctx context.Context, conn *connection, out *output) error {
	db, err := conn.open(ctx, integrations.Plugin{Collation: c.Collation})
	if err == nil && c.Collation == "" {
		db, err = keepCollation(ctx, conn, db)
	}
	if err != nil {
		return err
	}
	out.progress("checking the tables")
	steps, err := migrate.Plan(ctx, db)
	if err != nil {
		return err
	}
	if !c.DryRun && len(steps) > 0 {
		out.progress("migrating")
		if err := migrate.Up(ctx, db); err != nil {
			return err
		}
	}
	for i, step := range steps {
		if i == 0 || step.Reason != steps[i-1].Reason {
			out.line("-- " + step.Reason)
		}
		if c.DryRun {
			for line := range strings.Lines(step.SQL + ";") { // a trigger's text may have lines and tabs
				out.line(strings.Split(strings.TrimRight(line, "\r\n"), "\t")...)
			}
		}
	}
	if !c.DryRun || len(steps) == 0 {
		out.line("-- the schema is up to date")
	}
	return nil
}

// keepCollation opens the database again with the collation that the application gave internal_id, which
// running the command without the flag should not undo.
func keepCollation(ctx context.Context, flags *connection, db *gorm.DB) (*gorm.DB, error) {
	c, err := conn.Open(ctx, db)
	if err != nil {
		return nil, err
	}
	shapes, err := table.ReadColumns(c, mapping.StoreOf(db.Config).Mappings)
	if err != nil || !mapping.IsOwnTable(c, shapes[0]) {
		return db, err
	}
	column, _ := shapes[0].Find("internal_id")
	return flags.open(ctx, integrations.Plugin{Collation: strings.Trim(column.Collation, `"`)})
}
