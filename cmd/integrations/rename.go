package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/migrate"
)

type renameType struct {
	From  string `arg:"" help:"The type that the mappings have, such as 'App\\Models\\Ticket'."`
	Table string `arg:"" help:"The table that holds their rows."`
	tableFlags
	Force bool `help:"Go on although the mappings belong to another table that exists."`
}

type conflict struct {
	IntegrationID uint64 `json:"integration_id"`
	ExternalID    string `json:"external_id"`
	From          string `json:"from"`
	To            string `json:"to"`
}

func (c conflict) cells() []string {
	return []string{fmt.Sprint(c.IntegrationID), c.ExternalID, c.From, c.To}
}

type renameTotals struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Renamed int64  `json:"renamed"`
}

func (c *renameType) Run(ctx context.Context, conn *connection, out *output) error {
	d, err := conn.openDatabase(ctx, integrations.Plugin{}, "")
	if err != nil {
		return err
	}
	to, _, err := mapping.Describe(d.conn, c.table(c.Table))
	if err != nil {
		return err
	}
	if err := c.checkTables(d, to); err != nil {
		return err
	}
	out.progress("looking for conflicts")
	conflicts := newLister(out, "conflict", []string{"INTEGRATION", "EXTERNAL_ID", "FROM", "TO"})
	conflicts.array.before = `{"conflicts":`
	for found, err := range migrate.FindConflicts(ctx, d.gorm, c.From, c.table(c.Table)) {
		if err != nil {
			return err
		}
		conflicts.add(conflict(found))
	}
	totals := renameTotals{From: c.From, To: to.Type}
	if conflicts.n == 0 {
		out.progress("renaming")
		if totals.Renamed, err = migrate.RenameType(ctx, d.gorm, c.From, c.table(c.Table)); err != nil {
			return err
		}
	}
	if out.json {
		conflicts.array.end("," + strings.TrimPrefix(toJSON(totals), "{"))
	}
	if conflicts.n > 0 {
		return fmt.Errorf("%w: %s and %s disagree on %s; delete the wrong mapping of each from %s, and run this again",
			migrate.ErrRefused, c.From, to.Type, count(conflicts.n, "external ID"), d.store.Mappings)
	}
	if !out.json {
		out.line(fmt.Sprintf("renamed %s from %s to %s", count(totals.Renamed, "mapping"), c.From, to.Type))
	}
	return nil
}

// checkTables catches the slips that would tie every ID of one table to the rows of another, or to a type that no
// model has. Once two types are mixed, nothing can part them.
func (c *renameType) checkTables(d *database, to *mapping.Scope) error {
	target, err := d.locate(to.Table.Name())
	if err != nil {
		return err
	}
	if target.Table != to.Table.Name().Table && c.Type == "" { // the database ignores case, and a type does not
		return fmt.Errorf("the table %q is called %q", c.Table, target.Table)
	}
	if c.Force {
		return nil
	}
	for _, in := range d.integrations {
		p, err := d.place(group{in.ID, c.From})
		if err != nil {
			return err
		}
		if (p.doubt == noDoubt || p.doubt == unknownTenant) && p.name.Table != target.Table {
			return fmt.Errorf("%w: the type %s is that of the table %s, which still exists; if its rows have moved to %s with their keys, give --force",
				migrate.ErrRefused, c.From, p.name, c.Table)
		}
	}
	return nil
}
