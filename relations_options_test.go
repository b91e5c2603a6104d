package integrations_test

import (
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestCreateOnlyAndUpdateOnlyStopAtTheTopLevel(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", nil, created)
		a.upsert("f1", &Film{}, nil, updated, integrations.UpdateOnly(), integrations.With("Director", withNames[Director]("d")...))
		Equal(a, a.viewFilm("f1").Director, "d")

		a.upsert("f2", &Film{}, title, created, integrations.CreateOnly(), integrations.With("Director", withName[Director]("d", "renamed", 0)...))
		Equal(a, a.viewFilm("f1").Director, "renamed")
	})
}

func TestAdoptedOwnerTakesItsRelationsAndAdoptsNoOthers(t *testing.T) {
	eachCinema(t, func(a *app) {
		local := &Film{Title: "f", Genres: []Genre{{Name: "local"}}, Scenes: []Scene{{Name: "local"}}}
		a.create(local, &Film{Title: "f0"})
		prequel := filmRecord("f0", nil)
		prequel.Fields = title
		related := wholeFilm("1")
		related["Prequel"] = []integrations.Record{prequel}

		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{filmRecord("f", related)}, title, integrations.AdoptBy("Title"))
		Must(a, err)
		Equal(a, []integrations.Outcome{results[0].Outcome, results[0].Related["Prequel"][0].Outcome}, []integrations.Outcome{adopted, created})
		Equal(a, resolve[Film](a, "f").ID, local.ID)
		Equal(a, a.viewFilm("f"), filmView{Director: "d1", Prequel: "f0", Genres: "g1 local", Scenes: "local s1", Poster: "p1"})
	})
}

func TestRestoreDeletedStopsAtTheTopLevel(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", wholeFilm("1"), created)
		Must(a, errors.Join(a.db.Delete(resolve[Film](a, "f")).Error, a.db.Delete(resolve[Director](a, "d1")).Error))
		result := a.upsert("f", &Film{Title: "f"}, title, restored, integrations.RestoreDeleted(),
			integrations.With("Director", withNames[Director]("d1")...), integrations.With("Genres"))
		Equal(a, result.Related["Director"][0].Outcome, skipped)
		Equal(a, a.viewFilm("f"), filmView{Director: "d1", Scenes: "s1", Poster: "p1"})
		Equal(a, Count(a, a.db, "directors WHERE deleted_at IS NULL"), 0)
	})
}

// No related table has the column that the condition names.
func TestConditionsStopAtTheTopLevel(t *testing.T) {
	eachCinema(t, func(a *app) {
		narrowed := a.on(a.db.Where("year = ?", 1999).Session(&gorm.Session{}))
		record := func(n string) integrations.Record {
			return integrations.Record{ExternalID: "f", Row: &Film{Year: 1999}, Related: wholeFilm(n)}
		}
		narrowed.relate(record("1"), title, created)
		narrowed.relate(record("1"), title, unchanged)
		narrowed.relate(record("2"), title, updated, "Director", "Genres", "Scenes", "Poster")

		Exec(a, a.db, "UPDATE films SET year = 2000")
		before := a.cinemaRows()
		Fails(a, narrowed.tryFilms(record("3")), integrations.ErrRowHidden)
		Equal(a, a.cinemaRows(), before)
	})
}
