package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations"
)

type showStatus struct {
	Integration string `help:"Show only this integration: provider/name, or its ID." placeholder:"NAME"`
	ExitCode    bool   `help:"Exit with 1 if any line has a problem."`
}

type statusLine struct {
	IntegrationID uint64  `json:"integration_id"`
	Integration   string  `json:"integration"`
	Type          *string `json:"type"`
	Table         *string `json:"table"`
	Live          int64   `json:"live"`
	Tombstones    int64   `json:"tombstones"`
	Merged        int64   `json:"merged"`
	Problem       *string `json:"problem"`
}

var statusHeader = []string{"ID", "INTEGRATION", "TYPE", "TABLE", "LIVE", "TOMBSTONES", "MERGED", "PROBLEM"}

func (s statusLine) cells() []string {
	return []string{
		fmt.Sprint(s.IntegrationID), s.Integration, orDash(s.Type), orDash(s.Table),
		fmt.Sprint(s.Live), fmt.Sprint(s.Tombstones), fmt.Sprint(s.Merged), orDash(s.Problem),
	}
}

func (c *showStatus) Run(ctx context.Context, conn *connection, out *output) error {
	d, err := conn.openDatabase(ctx, integrations.Plugin{}, c.Integration)
	if err != nil {
		return err
	}
	out.progress("counting mappings")
	tallies, err := d.inventory()
	if err != nil {
		return err
	}
	var lines []statusLine
	var problems int64
	shown := map[uint64]bool{}
	for _, t := range tallies {
		line := newStatusLine(d, t)
		if line.Problem != nil {
			problems++
		}
		lines, shown[t.integrationID] = append(lines, line), true
	}
	for _, in := range d.integrations {
		if !shown[in.ID] {
			lines = append(lines, statusLine{IntegrationID: in.ID, Integration: d.label(in.ID)})
		}
	}
	slices.SortStableFunc(lines, func(a, b statusLine) int { return cmp.Compare(a.IntegrationID, b.IntegrationID) })
	listAll(out, lines, "integration", statusHeader)
	return cmp.Or(d.noteLeftovers(out), status(c.ExitCode, problems))
}

func newStatusLine(d *database, t tally) statusLine {
	line := statusLine{
		IntegrationID: t.integrationID, Integration: d.label(t.integrationID), Type: &t.mappingType,
		Live: t.live, Tombstones: t.total - t.live - t.merged, Merged: t.merged,
	}
	if t.doubt == noDoubt {
		line.Table = new(t.name.String())
	}
	switch {
	case d.byID[t.integrationID] == nil:
		line.Problem = new(fmt.Sprintf("the integration is gone; restore it, or delete its rows from %s", d.store.Mappings))
	case t.total > 0:
		line.Problem = orNil(t.problem(t.mappingType))
	}
	return line
}
