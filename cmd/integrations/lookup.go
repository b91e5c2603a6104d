package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

type lookup struct {
	Table string   `arg:"" help:"The table, with its schema if need be."`
	IDs   []string `arg:"" optional:"" name:"id" help:"The external IDs."`
	Row   string   `help:"Show the external IDs of the row with this key." placeholder:"KEY"`
	tableFlags
	Integration string `help:"Look only in this integration: provider/name, or its ID." placeholder:"NAME"`
	ExitCode    bool   `help:"Exit with 1 if an ID, or the row, has no mapping."`
}

// An answer is what one integration holds for an external ID.
type answer struct {
	ExternalID    string  `json:"external_id"`
	IntegrationID *uint64 `json:"integration_id"`
	Integration   *string `json:"integration"`
	Table         *string `json:"table"`
	Type          *string `json:"type"`
	Key           *string `json:"key"`
	Version       *int64  `json:"version"`
	State         string  `json:"state"`
	MergedInto    *string `json:"merged_into"`
}

var answerHeader = []string{"EXTERNAL_ID", "INTEGRATION", "TABLE", "KEY", "VERSION", "STATE"}

func (a answer) cells() []string {
	state := a.State
	if a.MergedInto != nil {
		state += " into " + *a.MergedInto
	}
	return []string{a.ExternalID, orDash(a.Integration), orDash(a.Table), orDash(a.Key), orDash(a.Version), state}
}

func (c *lookup) Run(ctx context.Context, conn *connection, out *output) error {
	if (c.Row == "") == (len(c.IDs) == 0) {
		return errors.New("give either external IDs or --row KEY")
	}
	d, err := conn.openDatabase(ctx, integrations.Plugin{}, c.Integration)
	if err != nil {
		return err
	}
	s := &search{lookup: c, d: d, out: out, name: dialect.ParseName(c.Table)}
	answers, err := s.run()
	if err != nil {
		return err
	}
	var missed int64
	if c.Row == "" {
		answers, missed = inOrderOf(c.IDs, answers)
	} else if len(answers) == 0 {
		missed = 1
	}
	listAll(out, answers, "mapping", answerHeader)
	return status(c.ExitCode, missed)
}

// inOrderOf puts answers in the order of the IDs that were asked for, with one for each ID that has none.
func inOrderOf(ids []string, answers []answer) (ordered []answer, unmapped int64) {
	byID := map[string][]answer{}
	for _, a := range answers {
		byID[a.ExternalID] = append(byID[a.ExternalID], a)
	}
	for _, id := range ids {
		if byID[id] == nil {
			ordered = append(ordered, answer{ExternalID: id, State: stateUnmapped})
			unmapped++
		}
		ordered = append(ordered, byID[id]...)
	}
	return ordered, unmapped
}

// A search is one run of lookup. It finds the mappings of any type by index, and keeps those of the table.
type search struct {
	*lookup
	d    *database
	out  *output
	name dialect.Name // as it was given
	full dialect.Name // where that leads this connection, or the zero Name
}

func (s *search) run() (answers []answer, err error) {
	if s.full, err = s.d.locate(s.name); err != nil {
		return nil, err
	}
	if s.full.Table != "" {
		s.name.Table = s.full.Table // the database may ignore case
	}
	var found hits
	if s.Row == "" {
		found, err = s.d.findIDs(s.IDs)
	} else {
		found, err = s.d.findKey(s.Row)
	}
	if err != nil {
		return nil, err
	}
	for _, g := range slices.SortedFunc(maps.Keys(found), group.compare) {
		more, err := s.answers(g, found[g])
		if err != nil {
			return nil, err
		}
		answers = append(answers, more...)
	}
	if answers == nil {
		err = s.checkTable()
	}
	return answers, err
}

// checkTable tells a slip in the table's name from a table with no such mapping.
func (s *search) checkTable() error {
	if s.full.Table != "" {
		return nil
	}
	elsewhere, err := s.d.isInAnotherSchema(s.name)
	if err == nil && !elsewhere {
		return fmt.Errorf("the table %q does not exist; integrations status lists the tables", s.Table)
	}
	return err
}

// covers reports whether a group is one that was asked about.
func (s *search) covers(g group, p place) bool {
	switch {
	case s.Type != "" && s.Type != g.mappingType, p.name.Table != s.name.Table:
		return false
	case p.full.Table == "":
		return true
	case s.name.Schema != "":
		return p.full.Schema == s.name.Schema
	}
	// An ID is looked for in every tenant's table, but a key means one row only in one table.
	return s.Row == "" || s.d.chosen != nil || s.full.Table == "" || p.full == s.full
}

// vouches reports whether the flags say what the records leave open: that a group's rows are in the named table.
func (s *search) vouches(g group, p place) bool {
	if p.doubt == unknownTenant {
		return s.d.chosen != nil && s.name.Schema != "" && s.full.Table == p.name.Table
	}
	return p.doubt != noDoubt && s.Type == g.mappingType && s.full.Table != "" && p.full.Table != s.full.Table
}

func (s *search) answers(g group, ids []string) ([]answer, error) {
	p, err := s.d.place(g)
	if err != nil {
		return nil, err
	}
	if s.vouches(g, p) {
		p = place{name: s.name, full: s.full, layout: p.layout}
	}
	if !s.covers(g, p) {
		if s.Type == "" && p.doubt == noTable {
			s.out.note("%s has a match under a type that names no table; to see it, give --type %s", s.d.label(g.integrationID), shellWord(g.mappingType))
		}
		return nil, nil
	}
	entries, bare := mapping.NewEntries(ids), mapping.WithoutTable(s.d.conn, g.integrationID, g.mappingType)
	if err := bare.Read(entries); err != nil {
		return nil, err
	}
	scope, err := s.bind(g, p)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *mapping.Entry) bool { return !e.Exists() || s.Row != "" && !s.isRow(scope, e.Key) })
	states, err := readStates(scope, entries)
	if err != nil {
		return nil, err
	}
	survivors, _, err := mapping.FollowMerges(entries, bare.Read)
	var answers []answer
	for _, e := range entries {
		a := answer{
			ExternalID: e.ExternalID, IntegrationID: &g.integrationID, Integration: new(s.d.label(g.integrationID)), Type: &g.mappingType,
			Key: orNil(e.Key), Version: orNil(e.Version), State: states[e], MergedInto: orNil(e.MergedInto),
		}
		if p.doubt == noDoubt {
			a.Table = new(p.name.String())
		}
		if survivor := survivors[e]; survivor != nil {
			a.Key, a.MergedInto = orNil(survivor.Key), &survivor.ExternalID
		}
		answers = append(answers, a)
	}
	return answers, err
}

// bind returns a group's scope, or says why its rows cannot be checked and returns nil.
func (s *search) bind(g group, p place) (scope *mapping.Scope, err error) {
	reason := p.problem(g.mappingType)
	if reason == "" {
		scope, err = s.d.bind(g, p, s.Key)
		if s.Key != "" || !errors.Is(err, integrations.ErrInvalidModel) {
			return scope, err
		}
		reason = explain(err)
	}
	s.out.note("cannot check the rows of %s of %s: %s", g.mappingType, s.d.label(g.integrationID), reason)
	return scope, nil
}

// isRow reports whether a mapping's key is the one that --row gives. scope may be nil.
func (s *search) isRow(scope *mapping.Scope, key string) bool {
	if key == s.Row || key == plainKey(s.Row) {
		return true
	}
	return scope != nil && ignoresCase(&scope.Table.SQL, s.Row) && strings.EqualFold(key, s.Row)
}

// ignoresCase reports whether a key is hexadecimal, or a UUID that its table finds in either case.
func ignoresCase(t *dialect.Table, key string) bool {
	return len(t.Key) == 1 && t.Key[0].Hex || len(t.Spellings(strings.ToLower(key))) > 1
}
