package main

import (
	"context"
	"slices"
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
	report := migrationReport{DryRun: c.DryRun, Steps: []migrationStep{}, TypesLeft: []string{}}
	for _, step := range steps {
		report.Steps = append(report.Steps, migrationStep(step))
	}
	if !c.DryRun || len(steps) == 0 {
		err = report.findWhatIsLeft(ctx, conn, out)
	}
	report.print(out)
	return err
}

type migrationStep struct {
	Reason string `json:"reason"`
	SQL    string `json:"sql"`
}

type migrationReport struct {
	DryRun bool            `json:"dry_run"`
	Steps  []migrationStep `json:"steps"`
	// TypesLeft are the Laravel classes and morph aliases that have yet to be given a table.
	TypesLeft []string `json:"types_left"`
}

// findWhatIsLeft is for tables that are up to date. It reads all mappings only if they were Laravel's.
func (r *migrationReport) findWhatIsLeft(ctx context.Context, conn *connection, out *output) error {
	d, err := conn.openDatabase(ctx, integrations.Plugin{}, "")
	if err != nil {
		return err
	}
	if err := d.noteLeftovers(out); err != nil {
		return err
	}
	shapes, err := table.ReadColumns(d.conn, d.store.Mappings)
	if err != nil || !shapes[0].HasAll("id") {
		return err
	}
	out.progress("looking for class names")
	tallies, err := d.inventory()
	for _, t := range tallies {
		if t.doubt == noTable && !slices.Contains(r.TypesLeft, t.mappingType) {
			r.TypesLeft = append(r.TypesLeft, t.mappingType)
		}
	}
	slices.Sort(r.TypesLeft)
	return err
}

// print writes text that is SQL, with all else as comments.
func (r *migrationReport) print(out *output) {
	if out.json {
		out.line(toJSON(r))
		return
	}
	for i, step := range r.Steps {
		if i == 0 || step.Reason != r.Steps[i-1].Reason {
			out.line("-- " + step.Reason)
		}
		if r.DryRun {
			for line := range strings.Lines(step.SQL + ";") { // a trigger's text may have lines and tabs
				out.line(strings.Split(strings.TrimRight(line, "\r\n"), "\t")...)
			}
		}
	}
	if !r.DryRun || len(r.Steps) == 0 {
		out.line("-- the schema is up to date")
	}
	if len(r.TypesLeft) > 0 {
		out.line("-- these types name no table; unless its model keeps it as its type, give each one its table before you sync:")
	}
	for _, mappingType := range r.TypesLeft {
		out.line("--   " + renameCommand(mappingType))
	}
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
