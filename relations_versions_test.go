package integrations_test

import (
	"slices"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func filmAtVersion(version int64, id string, related relations) integrations.Record {
	record := filmRecord(id, related)
	record.Version = version
	return record
}

func TestStaleOwnerWritesNothing(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.relate(filmAtVersion(5, "f", wholeFilm("1")), title, created)
		before := a.cinemaRows()
		for _, related := range []relations{
			wholeFilm("2"),
			{"Director": withName[Director]("d1", "renamed", 9), "Scenes": nil},
			{"Director": bareRefs("unheard-of")},
		} {
			result := a.relate(filmAtVersion(4, "f", related), title, stale)
			Equal(a, len(result.Related), 0)
			Equal(a, a.cinemaRows(), before)
		}
		a.relate(filmAtVersion(5, "f", wholeFilm("2")), title, updated, "Director", "Genres", "Scenes", "Poster")
	})
}

func TestOwnerMadeStaleByItsOwnBatchWritesNothing(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{
			filmAtVersion(5, "f", wholeFilm("1")),
			filmAtVersion(4, "f", wholeFilm("2")),
			{ExternalID: "gone", Row: &Film{}, Deleted: true, Version: 5},
			filmAtVersion(4, "gone", wholeFilm("3")),
		}, title, created, stale, deleted, stale)
		Equal(a, a.viewFilm("f"), wholeView("1"))
		a.holds("directors", 1, 6)
	})
}

func TestStaleOwnerLendsNothingToItsBatch(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.relate(filmAtVersion(5, "f1", nil), title, created)
		err := a.tryFilms(filmAtVersion(4, "f1", wholeFilm("1")), filmRecord("f2", relations{"Director": bareRefs("d1")}))
		Fails(a, err, integrations.ErrMissingReference, "d1")
		a.blamesRecord(err, 1, "f2")
		a.holds("directors", 0, 1)
	})
}

func TestSkippedOwnerWritesNothing(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{filmRecord("live", wholeFilm("1")), filmRecord("hidden", wholeFilm("2"))}, title)
		Must(a, a.db.Delete(resolve[Film](a, "hidden")).Error)
		before := a.cinemaRows()
		for id, option := range map[string]integrations.Option{"live": integrations.CreateOnly(), "hidden": {}, "unknown": integrations.UpdateOnly()} {
			results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{filmRecord(id, wholeFilm("3"))}, title, option)
			Must(a, err)
			Equal(a, []any{id, results[0].Outcome, len(results[0].Related)}, []any{id, skipped, 0})
			Equal(a, a.cinemaRows(), before)
		}
	})
}

func TestRelatedRecordHasItsOwnVersion(t *testing.T) {
	eachCinema(t, func(a *app) {
		payload := func(name string, version int64) relations {
			return relations{"Director": withName[Director]("d", name, version), "Genres": withName[Genre]("g", name, version)}
		}
		a.relate(filmAtVersion(100, "f1", payload("five", 5)), title, created)

		// An old copy of a parent still says who the parent is.
		result := a.relate(filmAtVersion(200, "f2", payload("four", 4)), title, created)
		Equal(a, []integrations.Outcome{result.Related["Director"][0].Outcome, result.Related["Genres"][0].Outcome}, []integrations.Outcome{stale, stale})
		Equal(a, a.viewFilm("f2"), filmView{Director: "five", Genres: "five"})

		a.relate(filmAtVersion(100, "f1", payload("six", 6)), title, unchanged)
		Equal(a, a.viewFilm("f2"), filmView{Director: "six", Genres: "six"})
	})
}

func TestStaleChildIsStillListed(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withName[Scene]("s", "five", 5)}, created)
		result := a.putFilm("f", relations{"Scenes": withName[Scene]("s", "four", 4)}, unchanged)
		Equal(a, result.Related["Scenes"][0].Outcome, stale)
		Equal(a, a.viewFilm("f").Scenes, "five")
	})
}

func TestStaleRelatedRecordWritesNoneOfItsRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.relate(filmAtVersion(5, "f0", wholeFilm("1")), title, created)
		prequel := filmAtVersion(4, "f0", wholeFilm("2"))
		prequel.Fields = title
		a.putFilm("f", relations{"Prequel": {prequel}}, created)
		Equal(a, a.viewFilm("f").Prequel, "f0")
		Equal(a, a.viewFilm("f0"), wholeView("1"))
		a.holds("directors", 1, 6)
	})
}

func TestRowOnlyRecordStoresNoVersion(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Director": {{ExternalID: "d", Row: &Director{Name: "sketch"}, Version: 9}}}, created)
		a.upsert("d", &Director{Name: "real"}, []string{"Name"}, updated, integrations.AtVersion(1))
	})
}

func TestPatchOrdersEachAssociationAsOneField(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.relate(filmAtVersion(1, "f", wholeFilm("1")), title, created)
		patch := func(version int64, association string, want integrations.Outcome, related ...integrations.Record) {
			a.Helper()
			a.upsert("f", &Film{}, nil, want, integrations.Partial(), integrations.AtVersion(version), integrations.With(association, related...))
		}
		patch(5, "Genres", updated, withNames[Genre]("g5")...)
		patch(3, "Scenes", updated, withNames[Scene]("s3")...)
		patch(2, "Director", updated, withNames[Director]("d2")...)
		patch(4, "Genres", stale, bareRefs("g1")...)
		patch(2, "Scenes", stale)
		Equal(a, a.viewFilm("f"), filmView{Director: "d2", Genres: "g5", Scenes: "s3", Poster: "p1"})

		// A patch that changes nothing still orders those that follow.
		patch(7, "Poster", unchanged, bareRefs("p1")...)
		patch(6, "Poster", stale)

		a.relate(filmAtVersion(4, "f", relations{"Director": nil, "Genres": nil, "Scenes": nil, "Poster": nil}), title, updated, "Director", "Scenes")
		Equal(a, a.viewFilm("f"), filmView{Genres: "g5", Poster: "p1"})
		a.remove("f", &Film{}, stale, integrations.AtVersion(6))
	})
}

func TestEventsWithRelationsGiveOneResultInAnyOrder(t *testing.T) {
	eachCinema(t, func(a *app) {
		event := func(i int) integrations.Record {
			return []integrations.Record{
				{Version: 1, Row: &Film{Title: "one", Year: 1}, Related: wholeFilm("1")},
				{Version: 2, Row: &Film{Title: "two", Year: 2}, Related: wholeFilm("2")},
				{Version: 3, Row: &Film{Year: 3}, Fields: []string{"Year"}, Related: relations{"Director": withNames[Director]("d3"), "Scenes": withNames[Scene]("s1", "s3")}},
				{Version: 4, Row: &Film{Title: "four"}, Fields: title, Related: relations{"Genres": withNames[Genre]("g1", "g4"), "Director": nil}},
			}[i]
		}
		for i, order := range everyOrderOf(4) {
			a.emptyCinema(a)
			var records []integrations.Record
			for _, n := range order {
				record := event(n)
				record.ExternalID = "f"
				records = append(records, record)
			}
			batchSize := []int{1, 2, 4}[i%3]
			for batch := range slices.Chunk(records, batchSize) {
				a.batch(batch, []string{"Title", "Year"})
			}
			film := resolve[Film](a, "f")
			Equal(a, []any{order, film.Title, film.Year, a.viewFilm("f")}, []any{order, "four", 3, filmView{Genres: "g1 g4", Scenes: "s1 s3", Poster: "p2"}})
		}
	})
}
