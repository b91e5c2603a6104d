package integrations_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"gorm.io/gorm"
	"pgregory.net/rapid"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// The same cases every run, unless -rapid.seed asks for others.
var rapidSeeds = []string{"20270102", "31415926", "86400000"}

func init() { _ = flag.Set("rapid.seed", rapidSeeds[0]) }

// replaceFlag sets a flag until the test ends, unless the command line has changed it from its usual value.
func replaceFlag(t *testing.T, name, usual, value string) {
	t.Helper()
	if flag.Lookup(name).Value.String() == usual {
		Must(t, flag.Set(name, value))
		t.Cleanup(func() { Must(t, flag.Set(name, usual)) })
	}
}

// A bareTicket has no hooks and deletes for good, so its writes take other paths than a Ticket's.
type bareTicket struct {
	ID     uint
	Title  string
	Status string
}

// A twinModel is a model for which a history can be written.
type twinModel struct {
	table string
	row   func(title, status string) any
}

var twinModels = []twinModel{
	{"tickets", func(title, status string) any { return &Ticket{Title: title, Status: status} }},
	{"bare_tickets", func(title, status string) any { return &bareTicket{Title: title, Status: status} }},
}

func (m twinModel) blank() any { return m.row("", "") }

// asTicket returns a copy of a row of either model.
func asTicket(row any) Ticket {
	if bare, ok := row.(*bareTicket); ok {
		return Ticket{ID: bare.ID, Title: bare.Title, Status: bare.Status}
	}
	return *row.(*Ticket)
}

// A twin is one of two databases that get the same history: one in batches, and one a record at a time.
type twin struct {
	*app
	twinModel
	batches bool
	hooks   []string
}

func newTwin(t *testing.T, d Database, model twinModel, batches bool) *twin {
	t.Helper()
	a := newApp(t, d, integrations.Plugin{})
	a.migrate(model.blank())
	unlogged := d.Open(t, gorm.Config{}, integrations.Plugin{})
	return &twin{app: a.on(unlogged), twinModel: model, batches: batches}
}

// seen is what a caller can tell about a record after its write, but for keys and times.
type seen struct {
	Outcome       integrations.Outcome
	Changed       []string
	Failed        bool
	Title, Status string
	Slug          string
	Deleted       bool
}

func (w *twin) sync(t *rapid.T, given []integrations.Record, fields []string, opts []integrations.Option) []seen {
	w.hooks = nil
	h := w.hooked(func(name string, _ *gorm.DB, row *Ticket) error {
		if name == "BeforeSave" && row.Title == "c" {
			row.Slug += "+"
		}
		w.hooks = append(w.hooks, fmt.Sprint(name, row.Title, row.Status, row.Slug))
		return nil
	})
	records := slices.Clone(given)
	for i := range records {
		row := asTicket(given[i].Row)
		records[i].Row = w.row(row.Title, row.Status)
	}
	results := make([]integrations.Result, len(records))
	if w.batches {
		var err error
		results, err = w.in.UpsertManyByExternalID(h.ctx, w.db, records, fields, append(opts, integrations.ContinueOnError())...)
		Must(t, err)
	} else {
		for i, r := range records {
			var err error
			results[i], err = writeAlone(h, r, fields, opts)
			results[i].Err = err
		}
	}
	all := make([]seen, len(records))
	for i, result := range results {
		if result.Err != nil {
			Fails(t, result.Err, integrations.ErrAmbiguousMatch)
		}
		row := asTicket(records[i].Row)
		all[i] = seen{result.Outcome, result.Changed, result.Err != nil, row.Title, row.Status, row.Slug, row.DeletedAt.Valid}
	}
	return all
}

// writeAlone makes the single call that a record of a batch stands for.
func writeAlone(a *app, r integrations.Record, fields []string, opts []integrations.Option) (integrations.Result, error) {
	version := integrations.AtVersion(r.Version)
	if r.Deleted {
		return a.in.DeleteByExternalID(a.ctx, a.db, r.ExternalID, r.Row, version)
	}
	if r.Fields != nil {
		fields, opts = r.Fields, append(opts, integrations.Partial())
	}
	return a.in.UpsertByExternalID(a.ctx, a.db, r.ExternalID, r.Row, fields, append(opts, version)...)
}

// claim maps the first ID of each pair to the row that the second has beforehand, if it has one. It returns
// which claims were refused.
func (w *twin) claim(t *rapid.T, pairs [][]string) []bool {
	var records []integrations.Record
	for _, pair := range pairs {
		if row := w.rowOf(t, pair[1]); row != nil {
			records = append(records, integrations.Record{ExternalID: pair[0], Row: row})
		}
	}
	results := make([]integrations.Result, len(records))
	if w.batches {
		var err error
		results, err = w.in.MapExternalIDs(w.ctx, w.db, records, integrations.ContinueOnError())
		Must(t, err)
	} else {
		for i, r := range records {
			results[i].Err = w.in.MapExternalID(w.ctx, w.db, r.ExternalID, r.Row)
		}
	}
	refused := make([]bool, len(records))
	for i, result := range results {
		if result.Err != nil {
			Fails(t, result.Err, integrations.ErrMappingAlreadyClaimed)
			refused[i] = true
		}
	}
	return refused
}

// merge reports whether the merge displaced a row, and whether it was refused as a cycle.
func (w *twin) merge(t *rapid.T, from, into string) [2]bool {
	displaced, err := w.in.MergeExternalID(w.ctx, w.db, from, into, w.blank())
	if err != nil {
		Fails(t, err, integrations.ErrInvalidExternalID)
	}
	return [2]bool{displaced != "", err != nil}
}

// rowOf returns the row of an ID, or nil.
func (w *twin) rowOf(t *rapid.T, id string) any {
	row := w.blank()
	err := w.in.ResolveMapping(w.ctx, w.db, id, row)
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return nil
	}
	Must(t, err)
	return row
}

// state describes each row with the IDs that point at it, and each mapping.
func (w *twin) state(t *rapid.T) []string {
	var rows []Ticket
	var mappings []integrations.IntegrationMapping
	Must(t, errors.Join(w.db.Table(w.table).Unscoped().Find(&rows).Error, w.db.Order("external_id").Find(&mappings).Error))
	var lines []string
	ids := map[string]string{}
	for _, m := range mappings {
		ids[m.InternalID] += m.ExternalID
		lines = append(lines, fmt.Sprint(m.ExternalID, " ", *cmp.Or(m.Version, new(int64)), m.TombstonedAt != nil, m.InternalID == ""))
	}
	for _, r := range rows {
		lines = append(lines, fmt.Sprint([]any{"row", r.Title, r.Status, r.Slug, r.DeletedAt.Valid, ids[fmt.Sprint(r.ID)]}))
	}
	slices.Sort(lines)
	return lines
}

// Each of these is done to both twins, between batches.
var twinMeddling = []func(w *twin, id, text string, version int64) error{
	func(w *twin, _, text string, _ int64) error { return w.db.Create(w.row(text, "a")).Error },
	func(w *twin, _, text string, _ int64) error { return w.db.Delete(w.blank(), "title = ?", text).Error },
	func(w *twin, _, text string, _ int64) error {
		return w.db.Unscoped().Delete(w.blank(), "status = ?", text).Error
	},
	func(w *twin, id, _ string, _ int64) error { return w.in.UnmapExternalID(w.ctx, w.db, id, w.blank()) },
	func(w *twin, id, _ string, version int64) error {
		return errorOf(w.in.DeleteByExternalID(w.ctx, w.db, id, w.blank(), integrations.AtVersion(version)))
	},
	func(w *twin, id, _ string, _ int64) error {
		row := w.blank()
		err := w.in.ResolveMapping(w.ctx, w.db, "A", row)
		if errors.Is(err, gorm.ErrRecordNotFound) {
			return nil
		}
		return errors.Join(err, errorOf(w.in.RemapExternalID(w.ctx, w.db, id, row)))
	},
}

// checkTwins draws one history, and checks that it does the same to both twins.
func checkTwins(t *rapid.T, batched, looped *twin) {
	var (
		anID       = rapid.SampledFrom([]string{"A", "B", "C", "D", "a"})
		aText      = rapid.SampledFrom([]string{"", "a", "b", "c"})
		version    = rapid.Int64Range(0, 4)
		someFields = rapid.SampledFrom([][]string{{"Title"}, {"Status"}, {"Status", "Title"}})
		aRecord    = rapid.Custom(func(t *rapid.T) integrations.Record {
			row := &Ticket{Title: aText.Draw(t, "title"), Status: aText.Draw(t, "status")}
			r := integrations.Record{ExternalID: anID.Draw(t, "id"), Row: row, Version: version.Draw(t, "version")}
			switch rapid.SampledFrom([]string{"snapshot", "patch", "snapshot", "delete"}).Draw(t, "kind") {
			case "patch":
				r.Fields = someFields.Draw(t, "fields")
			case "delete":
				r.Deleted = true
			}
			return r
		})
		aPair   = rapid.SliceOfN(anID, 2, 2)
		none    = integrations.Option{}
		choices = [][]integrations.Option{
			{none, none, integrations.CreateOnly(), integrations.UpdateOnly()},
			{none, integrations.RestoreDeleted()},
			{none, none, integrations.Partial()},
			{none, integrations.AdoptBy("Title"), integrations.AdoptBy("Status", "Title")},
		}
	)
	for _, w := range []*twin{batched, looped} {
		Exec(t, w.db, "DELETE FROM "+w.table, "DELETE FROM integration_mappings")
	}
	for range rapid.IntRange(1, 3).Draw(t, "batches") {
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, len(twinMeddling)-1), 0, 4).Draw(t, "actions") {
			meddle, id, text, v := twinMeddling[action], anID.Draw(t, "id"), aText.Draw(t, "text"), version.Draw(t, "version")
			Must(t, errors.Join(meddle(batched, id, text, v), meddle(looped, id, text, v)))
		}
		for _, pair := range rapid.SliceOfN(aPair, 0, 1).Draw(t, "merges") {
			Equal(t, batched.merge(t, pair[0], pair[1]), looped.merge(t, pair[0], pair[1]))
		}
		claims := rapid.SliceOfN(aPair, 0, 3).Draw(t, "claims")
		Equal(t, batched.claim(t, claims), looped.claim(t, claims))
		var opts []integrations.Option
		for _, choice := range choices {
			opts = append(opts, rapid.SampledFrom(choice).Draw(t, "option"))
		}
		records, fields := rapid.SliceOfN(aRecord, 1, 8).Draw(t, "records"), someFields.Draw(t, "fields")
		got, want := batched.sync(t, records, fields, slices.Clip(opts)), looped.sync(t, records, fields, slices.Clip(opts))
		Equal(t, got, want)
		Equal(t, batched.state(t), looped.state(t))
		// The search for a bad record runs hooks in attempts that it rolls back.
		if !slices.ContainsFunc(got, func(s seen) bool { return s.Failed }) {
			Equal(t, slices.Sorted(slices.Values(batched.hooks)), slices.Sorted(slices.Values(looped.hooks)))
		}
	}
}

// Rapid takes its seed from a flag, so this test is not parallel, and its seeds take turns.
func TestBatchEqualsOneAtATime(t *testing.T) {
	replaceFlag(t, "rapid.checks", "100", "40")
	for _, seed := range rapidSeeds {
		for _, model := range twinModels {
			t.Run(seed+"/"+model.table, func(t *testing.T) {
				replaceFlag(t, "rapid.seed", rapidSeeds[0], seed)
				Each(t, func(t *testing.T, d Database) {
					batched, looped := newTwin(t, d, model, true), newTwin(t, New(t, d.Kind), model, false)
					rapid.Check(t, func(t *rapid.T) { checkTwins(t, batched, looped) })
				})
			})
		}
	}
}
