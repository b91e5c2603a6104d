package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// scanArgs are what both scans take.
type scanArgs struct {
	Table *string `arg:"" optional:"" help:"The table, with its schema if need be. Default: every recorded table."`
	tableFlags
	Integration string `help:"Take only this integration's mappings: provider/name, or its ID." placeholder:"NAME"`
	Limit       uint   `default:"50" help:"The most to list; 0 for all."`
	ExitCode    bool   `help:"Exit with 1 if anything is found."`
}

// open connects, and refuses a table that cannot be scanned.
func (a scanArgs) open(ctx context.Context, conn *connection, out *output) (*database, error) {
	if a.Table == nil && a.tableFlags != (tableFlags{}) {
		return nil, errors.New("--key and --type need a table")
	}
	d, err := conn.openDatabase(ctx, integrations.Plugin{}, a.Integration)
	if err != nil || a.Table == nil {
		return d, err
	}
	scope, _, err := mapping.Describe(d.conn, a.table(*a.Table))
	if err != nil {
		return nil, err
	}
	return d, noteUnusedType(scope, out)
}

// noteUnusedType says so if no mapping has a table's type, which is more often a wrong --type than a table of orphans.
func noteUnusedType(scope *mapping.Scope, out *output) error {
	if used, err := scope.HasMappings(); err != nil || used {
		return err
	}
	types, err := scope.Types()
	switch {
	case err != nil:
	case len(types) == 0:
		out.note("no mapping has the type %s; there are no mappings at all", scope.Type)
	default:
		out.note("no mapping has the type %s; choose one with --type: %s", scope.Type, strings.Join(types, ", "))
	}
	return err
}

// An origin says where a result is from, in a scan of every table. Otherwise it is empty.
type origin struct {
	Table string `json:"table,omitempty"`
	Type  string `json:"type,omitempty"`
}

var originHeader = []string{"TABLE", "TYPE"}

func (o origin) before(cells ...string) []string {
	if o.Table == "" {
		return cells
	}
	return slices.Concat([]string{o.Table, o.Type}, cells)
}

type findOrphans struct{ scanArgs }

type orphan struct {
	origin
	Key       string  `json:"key"`
	CreatedAt *string `json:"created_at"`
}

func newOrphan(from origin, o integrations.Orphan) orphan {
	if o.CreatedAt.IsZero() {
		return orphan{from, o.Key, nil}
	}
	return orphan{from, o.Key, new(o.CreatedAt.UTC().Format(time.RFC3339))}
}

func (o orphan) cells() []string { return o.before(o.Key, orDash(o.CreatedAt)) }

func (c *findOrphans) Run(ctx context.Context, conn *connection, out *output) error {
	const noun = "orphan"
	header := []string{"KEY", "CREATED"}
	d, err := c.open(ctx, conn, out)
	if err != nil {
		return err
	}
	if c.Table == nil {
		s, err := newSurvey(d, out)
		if err != nil {
			return err
		}
		n, err := listScan(out, c.Limit, s.orphans, noun, slices.Concat(originHeader, header))
		return cmp.Or(err, s.err(), status(c.ExitCode, n))
	}
	find := integrations.FindOrphans
	if d.chosen != nil {
		find = d.chosen.FindOrphans
	}
	scan := converted(find(ctx, d.gorm, c.table(*c.Table)), func(o integrations.Orphan) orphan { return newOrphan(origin{}, o) })
	n, err := listScan(out, c.Limit, scan, noun, header)
	return cmp.Or(err, status(c.ExitCode, n))
}

type findDangling struct {
	scanArgs
	Prune bool `help:"Delete them all, however many are listed."`
}

type dangling struct {
	origin
	IntegrationID uint64 `json:"integration_id"`
	ExternalID    string `json:"external_id"`
	Key           string `json:"key"`
}

func (d dangling) cells() []string { return d.before(fmt.Sprint(d.IntegrationID), d.ExternalID, d.Key) }

const danglingNoun = "dangling mapping"

var danglingHeader = []string{"INTEGRATION", "EXTERNAL_ID", "KEY"}

func (c *findDangling) Run(ctx context.Context, conn *connection, out *output) error {
	d, err := c.open(ctx, conn, out)
	if err != nil {
		return err
	}
	if c.Table == nil {
		return c.inEveryTable(ctx, d, out)
	}
	find, prune := integrations.FindDangling, integrations.PruneDangling
	if d.chosen != nil {
		find, prune = d.chosen.FindDangling, d.chosen.PruneDangling
	}
	scan := converted(find(ctx, d.gorm, c.table(*c.Table)), func(m integrations.IntegrationMapping) dangling {
		return dangling{origin{}, m.IntegrationID, m.ExternalID, m.InternalID}
	})
	n, err := listScan(out, c.Limit, scan, danglingNoun, danglingHeader)
	if err == nil && c.Prune && n > 0 {
		out.progress("pruning")
		var pruned int64
		pruned, err = prune(ctx, d.gorm, c.table(*c.Table))
		out.note("pruned %s", count(pruned, "mapping"))
	}
	return cmp.Or(err, status(c.ExitCode, n))
}

func (c *findDangling) inEveryTable(ctx context.Context, d *database, out *output) error {
	s, err := newSurvey(d, out)
	if err != nil {
		return err
	}
	n, err := listScan(out, c.Limit, s.dangling, danglingNoun, slices.Concat(originHeader, danglingHeader))
	if err == nil && c.Prune && n > 0 {
		out.progress("pruning")
		out.note("pruned %s", count(s.prune(ctx), "mapping"))
	}
	return cmp.Or(err, s.err(), status(c.ExitCode, n))
}
