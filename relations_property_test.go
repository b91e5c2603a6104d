package integrations_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"pgregory.net/rapid"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A filmEvent is a top-level record as plain data, from which each database gets rows of its own.
type filmEvent struct {
	ID, Title string
	Version   int64
	Deleted   bool
	Lists     map[string][]mention // by association
}

// A mention is a related record as plain data.
type mention struct {
	ID, Name string
	Version  int64
	Form     mentionForm
}

type mentionForm int

const (
	idAlone mentionForm = iota
	idAndRow
	idRowAndFields
)

var filmAssociations = []string{"Director", "Genres", "Scenes"}

func (e filmEvent) record() integrations.Record {
	record := integrations.Record{ExternalID: e.ID, Row: &Film{Title: e.Title}, Version: e.Version, Deleted: e.Deleted}
	if len(e.Lists) > 0 {
		record.Related = relations{}
	}
	for association, list := range e.Lists {
		record.Related[association] = nil
		for _, m := range list {
			related := integrations.Record{ExternalID: m.ID}
			if m.Form != idAlone {
				related.Row = map[string]any{"Director": &Director{Name: m.Name}, "Genres": &Genre{Name: m.Name}, "Scenes": &Scene{Name: m.Name}}[association]
			}
			if m.Form == idRowAndFields {
				related.Fields, related.Version = []string{"Name"}, m.Version
			}
			record.Related[association] = append(record.Related[association], related)
		}
	}
	return record
}

// drawFilmEvents draws a batch with no forward reference, which only a batch could satisfy. So each parent
// and label has one form throughout it, and children always have Fields.
func drawFilmEvents(t *rapid.T) []filmEvent {
	version := rapid.Int64Range(0, 3)
	forms := map[string]mentionForm{}
	for _, id := range []string{"d1", "d2", "g1", "g2", "g3"} {
		forms[id] = rapid.SampledFrom([]mentionForm{idRowAndFields, idAndRow, idAlone}).Draw(t, "form of "+id)
	}
	list := func(most int, ids ...string) *rapid.Generator[[]mention] {
		return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) mention {
			id := rapid.SampledFrom(ids).Draw(t, "id")
			m := mention{ID: id, Name: id + rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"), Form: idRowAndFields}
			if form, ok := forms[id]; ok {
				m.Form, m.Version = form, version.Draw(t, "version")
			}
			return m
		}), 0, most)
	}
	lists := map[string]*rapid.Generator[[]mention]{"Director": list(1, "d1", "d2"), "Genres": list(3, "g1", "g2", "g3"), "Scenes": list(3, "s1", "s2", "s3", "s4")}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) filmEvent {
		e := filmEvent{
			ID:      rapid.SampledFrom([]string{"f1", "f2", "f3"}).Draw(t, "id"),
			Title:   rapid.SampledFrom([]string{"a", "b"}).Draw(t, "title"),
			Version: version.Draw(t, "version"),
			Deleted: rapid.IntRange(0, 7).Draw(t, "deleted") == 7,
			Lists:   map[string][]mention{},
		}
		for _, association := range filmAssociations {
			if !e.Deleted && rapid.IntRange(0, 2).Draw(t, "omits "+association) < 2 {
				e.Lists[association] = lists[association].Draw(t, association)
			}
		}
		return e
	}), 1, 5).Draw(t, "events")
}

// A cinemaModel is the specification: what is known of each external ID, whose first letter tells its type.
type cinemaModel map[string]cinemaEntry

type cinemaEntry struct {
	name            string
	version         int64
	hasRow, deleted bool
	parent          string   // a film's director, or a scene's film
	genres          []string // sorted
}

func (e cinemaEntry) live() bool { return e.hasRow && !e.deleted }

func (e cinemaEntry) outranks(version int64) bool {
	return version != 0 && (version < e.version || version == e.version && e.deleted)
}

// remove deletes a record. Only a genre loses its row, and its links with it.
func (m cinemaModel) remove(id string, version int64) integrations.Outcome {
	entry := m[id]
	if version != 0 && version < entry.version {
		return stale
	}
	entry.deleted, entry.version = true, max(entry.version, version)
	entry.hasRow = entry.hasRow && id[0] != 'g'
	m[id] = entry
	for filmID, film := range m {
		film.genres = slices.DeleteFunc(slices.Clone(film.genres), func(genre string) bool { return genre == id })
		m[filmID] = film
	}
	return deleted
}

func (m cinemaModel) mention(r mention) {
	entry, known := m[r.ID]
	if r.Form == idAndRow && !known || r.Form == idRowAndFields && !entry.outranks(r.Version) {
		entry.name, entry.hasRow, entry.deleted = r.Name, true, false
		if r.Form == idRowAndFields {
			entry.version = max(entry.version, r.Version)
		}
		m[r.ID] = entry
	}
}

func (m cinemaModel) scenesOf(filmID string) (ids []string) {
	for id, entry := range m {
		if entry.parent == filmID && entry.live() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (m cinemaModel) missesAReference(e filmEvent) bool {
	return slices.ContainsFunc(slices.Concat(e.Lists["Director"], e.Lists["Genres"]), func(r mention) bool {
		_, known := m[r.ID]
		return r.Form == idAlone && !known
	})
}

// apply returns an event's outcome, which is zero for a missing reference.
func (m cinemaModel) apply(e filmEvent) integrations.Outcome {
	before, scenesBefore := m[e.ID], m.scenesOf(e.ID)
	switch {
	case e.Deleted:
		return m.remove(e.ID, e.Version)
	case before.outranks(e.Version):
		return stale
	case m.missesAReference(e):
		return 0
	}
	film := before
	film.name, film.version, film.hasRow, film.deleted = e.Title, max(before.version, e.Version), true, false
	for association, list := range e.Lists {
		for _, r := range list {
			m.mention(r)
		}
		var ids []string
		for _, r := range list {
			if m[r.ID].hasRow {
				ids = append(ids, r.ID)
			}
		}
		slices.Sort(ids)
		switch ids = slices.Compact(ids); association {
		case "Director":
			film.parent = strings.Join(ids, "")
		case "Genres":
			film.genres = ids
		case "Scenes":
			m.setScenes(e.ID, ids)
		}
	}
	m[e.ID] = film
	switch {
	case !before.hasRow:
		return created
	case before.deleted:
		return restored
	case film.name != before.name, film.parent != before.parent, !slices.Equal(film.genres, before.genres), !slices.Equal(m.scenesOf(e.ID), scenesBefore):
		return updated
	}
	return unchanged
}

func (m cinemaModel) setScenes(filmID string, ids []string) {
	for _, id := range m.scenesOf(filmID) {
		if !slices.Contains(ids, id) {
			m.remove(id, 0)
		}
	}
	for _, id := range ids {
		scene := m[id]
		scene.parent = filmID
		m[id] = scene
	}
}

func cinemaLine(id, name, parent string, genres []string) string {
	return fmt.Sprintf("%s %q of %q %v", id, name, parent, genres)
}

// lines describes the live rows.
func (m cinemaModel) lines() (lines []string) {
	for id, entry := range m {
		if entry.live() {
			lines = append(lines, cinemaLine(id, entry.name, entry.parent, entry.genres))
		}
	}
	slices.Sort(lines)
	return lines
}

// cinemaLines describes the live rows as the model does. A row with no mapping shows with no ID.
func (a *app) cinemaLines(t Reporter) (lines []string) {
	var (
		mappings  []integrations.IntegrationMapping
		films     []Film
		directors []Director
		genres    []Genre
		scenes    []Scene
		links     []struct{ FilmID, GenreID uint }
	)
	Must(t, errors.Join(a.db.Find(&mappings).Error, a.db.Find(&films).Error, a.db.Find(&directors).Error,
		a.db.Find(&genres).Error, a.db.Find(&scenes).Error, a.db.Table("film_genres").Find(&links).Error))
	ids := map[string]string{}
	for _, m := range mappings {
		ids[m.InternalType+m.InternalID] += m.ExternalID
	}
	idOf := func(table string, key uint) string { return ids[fmt.Sprint(table, key)] }
	linked := map[uint][]string{}
	for _, link := range links {
		linked[link.FilmID] = append(linked[link.FilmID], cmp.Or(idOf("genres", link.GenreID), "no row"))
	}
	for _, f := range films {
		director := ""
		if f.DirectorID != nil {
			director = cmp.Or(idOf("directors", *f.DirectorID), "no row")
		}
		slices.Sort(linked[f.ID])
		lines = append(lines, cinemaLine(idOf("films", f.ID), f.Title, director, linked[f.ID]))
	}
	for _, d := range directors {
		lines = append(lines, cinemaLine(idOf("directors", d.ID), d.Name, "", nil))
	}
	for _, g := range genres {
		lines = append(lines, cinemaLine(idOf("genres", g.ID), g.Name, "", nil))
	}
	for _, s := range scenes {
		lines = append(lines, cinemaLine(idOf("scenes", s.ID), s.Name, idOf("films", s.FilmID), nil))
	}
	slices.Sort(lines)
	return lines
}

func (a *app) applyAsABatch(t Reporter, events []filmEvent) []integrations.Outcome {
	var records []integrations.Record
	for _, e := range events {
		records = append(records, e.record())
	}
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())
	Must(t, err)
	for _, result := range results {
		if result.Outcome == 0 {
			Fails(t, result.Err, integrations.ErrMissingReference)
		}
	}
	return outcomes(results)
}

func (a *app) applyAlone(t Reporter, e filmEvent) integrations.Outcome {
	record := e.record()
	opts := []integrations.Option{integrations.AtVersion(e.Version)}
	for association, related := range record.Related {
		opts = append(opts, integrations.With(association, related...))
	}
	var result integrations.Result
	var err error
	if e.Deleted {
		result, err = a.in.DeleteByExternalID(a.ctx, a.db, e.ID, record.Row, opts...)
	} else {
		result, err = a.in.UpsertByExternalID(a.ctx, a.db, e.ID, record.Row, title, opts...)
	}
	if !errors.Is(err, integrations.ErrMissingReference) {
		Must(t, err)
	}
	return result.Outcome
}

func TestBatchWithRelationsEqualsOneAtATimeAndTheModel(t *testing.T) {
	eachCinema(t, func(batched *app) {
		alone := newApp(batched.T, New(batched.T, batched.Kind), integrations.Plugin{})
		alone.migrateCinema()
		both := []*app{batched, alone}
		for _, a := range both {
			a.db = a.db.Session(&gorm.Session{Logger: logger.Discard})
		}
		deletable := map[string]any{"d1": &Director{}, "g1": &Genre{}, "s1": &Scene{}}
		rapid.Check(batched.T, func(t *rapid.T) {
			model := cinemaModel{}
			for _, a := range both {
				a.emptyCinema(t)
			}
			for range rapid.IntRange(1, 3).Draw(t, "batches") {
				events := drawFilmEvents(t)
				var want, oneAtATime []integrations.Outcome
				for _, e := range events {
					want, oneAtATime = append(want, model.apply(e)), append(oneAtATime, alone.applyAlone(t, e))
				}
				Equal(t, oneAtATime, want)
				Equal(t, alone.cinemaLines(t), model.lines())
				Equal(t, batched.applyAsABatch(t, events), want)
				Equal(t, batched.cinemaLines(t), model.lines())

				for _, id := range rapid.SliceOfN(rapid.SampledFrom([]string{"d1", "g1", "s1"}), 0, 2).Draw(t, "deletes") {
					model.remove(id, 0)
					for _, a := range both {
						Must(t, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, id, deletable[id])))
					}
				}
			}
		})
	})
}
