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
func init() { _ = flag.Set("rapid.seed", "20270102") }

// A twin is one of two databases that get the same history: one in batches, and one a record at a time.
type twin struct {
	*app
	batches bool
	hooks   []string
}

// seen is what a caller can tell about a record after its upsert, but for keys and times.
type seen struct {
	Outcome       integrations.Outcome
	Changed       []string
	Failed        bool
	Title, Status string
	Slug          string
	Deleted       bool
}

func (w *twin) sync(t *rapid.T, given []integrations.Record, fields []string, opts []integrations.Option) []seen {
	h := w.hooked(func(name string, _ *gorm.DB, row *Ticket) error {
		if name == "BeforeSave" && row.Title == "c" {
			row.Slug += "+"
		}
		w.hooks = append(w.hooks, fmt.Sprint(name, row.Title, row.Status, row.Slug))
		return nil
	})
	records := slices.Clone(given)
	for i := range records {
		records[i].Row = new(*given[i].Row.(*Ticket))
	}
	results := make([]integrations.Result, len(records))
	if w.batches {
		var err error
		results, err = w.in.UpsertManyByExternalID(h.ctx, w.db, records, fields, append(opts, integrations.ContinueOnError())...)
		Must(t, err)
	} else {
		for i, r := range records {
			var err error
			results[i], err = w.in.UpsertByExternalID(h.ctx, w.db, r.ExternalID, r.Row, fields, append(opts, integrations.AtVersion(r.Version))...)
			results[i].Err = err
		}
	}
	all := make([]seen, len(records))
	for i, result := range results {
		if result.Err != nil {
			Fails(t, result.Err, integrations.ErrAmbiguousMatch)
		}
		row := records[i].Row.(*Ticket)
		all[i] = seen{result.Outcome, result.Changed, result.Err != nil, row.Title, row.Status, row.Slug, row.DeletedAt.Valid}
	}
	return all
}

// state describes each row with the IDs that point at it, and each mapping.
func (w *twin) state(t *rapid.T) []string {
	var rows []Ticket
	var mappings []integrations.IntegrationMapping
	Must(t, errors.Join(w.db.Unscoped().Find(&rows).Error, w.db.Order("external_id").Find(&mappings).Error))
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

func TestBatchEqualsOneAtATime(t *testing.T) {
	var (
		anID    = rapid.SampledFrom([]string{"A", "B", "C", "D", "a"})
		aText   = rapid.SampledFrom([]string{"", "a", "b", "c"})
		version = rapid.Int64Range(0, 4)
		aRecord = rapid.Custom(func(t *rapid.T) integrations.Record {
			row := &Ticket{Title: aText.Draw(t, "title"), Status: aText.Draw(t, "status")}
			return integrations.Record{ExternalID: anID.Draw(t, "id"), Row: row, Version: version.Draw(t, "version")}
		})
		someFields = rapid.SampledFrom([][]string{{"Title"}, {"Status"}, {"Status", "Title"}})
		none       = integrations.Option{}
		choices    = [][]integrations.Option{
			{none, none, integrations.CreateOnly(), integrations.UpdateOnly()},
			{none, integrations.RestoreDeleted()},
			{none, integrations.AdoptBy("Title"), integrations.AdoptBy("Status", "Title")},
		}
	)
	each(t, func(a *app) {
		twins := []*twin{{app: a, batches: true}, {app: newApp(a.T, New(a.T, a.Kind), integrations.Plugin{})}}
		for _, w := range twins {
			w.db = w.Open(a.T, gorm.Config{}, integrations.Plugin{})
		}
		// Each of these does the same to both twins, between batches.
		meddle := []func(w *twin, id, text string, version int64) error{
			func(w *twin, _, text string, _ int64) error {
				return w.db.Create(&Ticket{Title: text, Status: "a"}).Error
			},
			func(w *twin, _, text string, _ int64) error { return w.db.Delete(&Ticket{}, "title = ?", text).Error },
			func(w *twin, _, text string, _ int64) error {
				return w.db.Unscoped().Delete(&Ticket{}, "status = ?", text).Error
			},
			func(w *twin, id, _ string, _ int64) error { return w.in.UnmapExternalID(w.ctx, w.db, id, &Ticket{}) },
			func(w *twin, id, _ string, version int64) error {
				return errorOf(w.in.DeleteByExternalID(w.ctx, w.db, id, &Ticket{}, integrations.AtVersion(version)))
			},
			func(w *twin, id, _ string, _ int64) error {
				row, err := integrations.Resolve[Ticket](w.ctx, w.db, w.in, "A")
				if errors.Is(err, gorm.ErrRecordNotFound) {
					return nil
				}
				return errorOf(w.in.RemapExternalID(w.ctx, w.db, id, row))
			},
		}
		rapid.Check(a.T, func(t *rapid.T) {
			for _, w := range twins {
				Exec(t, w.db, "DELETE FROM tickets", "DELETE FROM integration_mappings")
			}
			for range rapid.IntRange(1, 3).Draw(t, "batches") {
				for _, action := range rapid.SliceOfN(rapid.IntRange(0, len(meddle)-1), 0, 4).Draw(t, "actions") {
					id, text, v := anID.Draw(t, "id"), aText.Draw(t, "text"), version.Draw(t, "version")
					Must(t, errors.Join(meddle[action](twins[0], id, text, v), meddle[action](twins[1], id, text, v)))
				}
				var opts []integrations.Option
				for _, choice := range choices {
					opts = append(opts, rapid.SampledFrom(choice).Draw(t, "option"))
				}
				records, fields := rapid.SliceOfN(aRecord, 1, 8).Draw(t, "records"), someFields.Draw(t, "fields")
				twins[0].hooks, twins[1].hooks = nil, nil
				got, want := twins[0].sync(t, records, fields, slices.Clip(opts)), twins[1].sync(t, records, fields, slices.Clip(opts))
				Equal(t, got, want)
				Equal(t, twins[0].state(t), twins[1].state(t))
				// The search for a bad record runs hooks in attempts that it rolls back.
				if !slices.ContainsFunc(got, func(s seen) bool { return s.Failed }) {
					Equal(t, slices.Sorted(slices.Values(twins[0].hooks)), slices.Sorted(slices.Values(twins[1].hooks)))
				}
			}
		})
	})
}
