package integrations_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestChildOfADeletedParentIsStoredAndTheParentStaysDeleted(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Director]("upstream", "locally"), []string{"Name"})
		a.remove("upstream", &Director{}, deleted)
		Must(a, a.db.Delete(resolve[Director](a, "locally")).Error)

		for _, id := range []string{"upstream", "locally"} {
			result := a.putFilm("bare "+id, relations{"Director": bareRefs(id)}, created)
			Equal(a, result.Related["Director"][0].Outcome, skipped)
			a.putFilm("row "+id, relations{"Director": rowsOnly[Director](id)}, created)
			a.putFilm("row "+id, relations{"Director": bareRefs(id)}, unchanged)
			Equal(a, []string{a.viewFilm("bare " + id).Director, a.viewFilm("row " + id).Director}, []string{id, id})
		}
		Equal(a, Count(a, a.db, "directors WHERE deleted_at IS NULL"), 0)
		a.holds("directors", 2, 6)
	})
}

func TestDeletedParentWithNoRowGivesNULL(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Studio]("open", "closed"), []string{"Name"})
		a.remove("closed", &Studio{}, deleted)
		a.remove("never seen", &Studio{}, deleted)
		a.putFilm("f", nil, created)

		for _, studio := range append(bareRefs("closed", "never seen"), rowsOnly[Studio]("closed", "never seen")...) {
			a.putFilm("f", relations{"Studio": bareRefs("open")}, updated, "Studio")
			a.putFilm("f", relations{"Studio": {studio}}, updated, "Studio")
			a.putFilm("f", relations{"Studio": {studio}}, unchanged)
			Equal(a, resolve[Film](a, "f").StudioID, nil)
		}
		Equal(a, Count(a, a.db, "studios"), 1)
	})
}

func TestOnlyFieldsAtALaterVersionBringBackADeletedParent(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Director": withName[Director]("d", "first", 1)}, created)
		key := resolve[Director](a, "d").ID
		a.remove("d", &Director{}, deleted, integrations.AtVersion(5))

		result := a.putFilm("f", relations{"Director": withName[Director]("d", "older", 4)}, unchanged)
		Equal(a, result.Related["Director"][0].Outcome, stale)
		Equal(a, Count(a, a.db, "directors WHERE deleted_at IS NULL"), 0)

		result = a.putFilm("f", relations{"Director": withName[Director]("d", "newer", 6)}, unchanged)
		Equal(a, result.Related["Director"][0].Outcome, restored)
		Equal(a, resolve[Director](a, "d").ID, key)
		Equal(a, a.viewFilm("f").Director, "newer")
	})
}

func TestLinkToADeletedRecordIsLeftOut(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Genres": withNames[Genre]("g1", "g2")}, created)
		a.remove("g2", &Genre{}, deleted)
		result := a.putFilm("f", relations{"Genres": bareRefs("g1", "g2")}, unchanged)
		Equal(a, outcomes(result.Related["Genres"]), []integrations.Outcome{unchanged, skipped})
		a.putFilm("f", relations{"Genres": rowsOnly[Genre]("g1", "g2")}, unchanged)
		Equal(a, a.viewFilm("f").Genres, "g1")

		a.putFilm("f", relations{"Genres": withNames[Genre]("g1", "g2")}, updated, "Genres")
		Equal(a, a.viewFilm("f").Genres, "g1 g2")
	})
}

func TestLinkToASoftDeletedRecordIsLeftOut(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{filmRecord("live", nil), filmRecord("gone", nil)}, title)
		a.remove("gone", &Film{}, deleted)
		for _, want := range []integrations.Outcome{created, unchanged} {
			a.relate(integrations.Record{ExternalID: "g", Row: &Genre{Name: "g"}, Related: relations{"Films": bareRefs("live", "gone")}}, []string{"Name"}, want)
			Equal(a, Column[uint](a, a.db, "SELECT film_id FROM film_genres"), []uint{resolve[Film](a, "live").ID})
		}
	})
}

func TestDeletedChildStaysDeletedWithoutFields(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", wholeFilm("1"), created)
		a.remove("s1", &Scene{}, deleted)
		a.remove("p1", &Poster{}, deleted)
		result := a.putFilm("f", relations{"Scenes": bareRefs("s1"), "Poster": bareRefs("p1")}, unchanged)
		Equal(a, result.Related["Scenes"][0].Outcome, skipped)
		a.putFilm("f", relations{"Scenes": rowsOnly[Scene]("s1"), "Poster": rowsOnly[Poster]("p1")}, unchanged)
		Equal(a, a.viewFilm("f"), filmView{Director: "d1", Genres: "g1"})
	})
}

func TestParentDeletedEarlierInTheCallStaysDeleted(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", nil, created)
		a.batch([]integrations.Record{{ExternalID: "f1", Row: &Film{}, Deleted: true}, sequelRecord("f2", "f1")}, title, deleted, created)
		Equal(a, a.viewFilm("f2").Prequel, "f1")
		Equal(a, a.sortedTexts("SELECT title FROM films WHERE deleted_at IS NULL"), "f2")
	})
}

func TestReferenceNeverGivesTheKeyOfAReplacedRow(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Director]("d"), []string{"Name"})
		director := resolve[Director](a, "d")
		Exec(a, a.db, "DELETE FROM directors")
		a.create(&Director{ID: director.ID, Name: "stranger", CreatedAt: director.CreatedAt.Add(time.Hour)})

		err := a.tryFilms(filmRecord("f", relations{"Director": bareRefs("d")}))
		if !errors.Is(err, integrations.ErrRowReplaced) {
			Fails(a, err, integrations.ErrMissingReference)
		}
		a.holds("films", 0, 1)
	})
}

func TestHiddenParentIsNotTakenForDeleted(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Director": withNames[Director]("d")}, created)
		filtered := a.Open(a.T, gorm.Config{}, integrations.Plugin{})
		Must(a, filtered.Callback().Query().Before("gorm:query").Register("tenant", func(db *gorm.DB) {
			if db.Statement.Table == "directors" {
				db.Where("name <> ?", "d")
			}
		}))
		before := a.cinemaRows()
		for _, director := range slices.Concat(bareRefs("d"), rowsOnly[Director]("d"), withNames[Director]("d")) {
			Fails(a, a.on(filtered).tryFilms(filmRecord("f", relations{"Director": {director}})), integrations.ErrRowHidden)
			Equal(a, a.cinemaRows(), before)
		}
	})
}
