package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestReferenceFollowsAChainOfMerges(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Director]("d1", "d2", "d3"), []string{"Name"})
		a.putFilm("f", relations{"Director": bareRefs("d1")}, created)
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "d1", "d2", &Director{})))
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "d2", "d3", &Director{})))

		a.putFilm("f", relations{"Director": bareRefs("d1")}, updated, "Director")
		a.putFilm("f", relations{"Director": rowsOnly[Director]("d2")}, unchanged)
		result := a.putFilm("f", relations{"Director": withName[Director]("d1", "renamed", 0)}, unchanged)
		Equal(a, result.Related["Director"][0].Outcome, stale)
		Equal(a, a.viewFilm("f").Director, "d3")
		Equal(a, a.sortedTexts("SELECT name FROM directors"), "d1 d2 d3")
	})
}

func TestMergedIDsMakeOneLink(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Genre]("loser", "survivor"), []string{"Name"})
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "loser", "survivor", &Genre{})))
		a.putFilm("f", relations{"Genres": bareRefs("loser", "survivor")}, created)
		a.putFilm("f", relations{"Genres": bareRefs("loser")}, unchanged)
		Equal(a, a.viewFilm("f").Genres, "survivor")
	})
}

func TestChildListedUnderItsFormerIDStays(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withNames[Scene]("pending")}, created)
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "pending", "posted", &Scene{})))
		for _, scene := range append(bareRefs("pending", "posted"), withName[Scene]("pending", "replayed", 0)...) {
			a.putFilm("f", relations{"Scenes": {scene}}, unchanged)
			Equal(a, a.viewFilm("f").Scenes, "pending")
		}
		a.putFilm("f", relations{"Scenes": nil}, updated, "Scenes")
		Equal(a, a.viewFilm("f").Scenes, "")
	})
}

func TestMergedOwnerIsStaleAndItsSurvivorKeepsTheRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("draft", wholeFilm("1"), created)
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "draft", "final", &Film{})))
		before := a.cinemaRows()
		a.putFilm("draft", wholeFilm("2"), stale)
		Equal(a, a.cinemaRows(), before)
		a.putFilm("final", wholeFilm("1"), updated, "Title")
	})
}

func TestReferenceMergedIntoARecordOfTheSameCall(t *testing.T) {
	eachCinema(t, func(a *app) {
		Must(a, errorOf(a.in.MergeExternalID(a.ctx, a.db, "draft", "final", &Film{})))
		Fails(a, a.tryFilms(sequelRecord("sequel", "draft")), integrations.ErrMissingReference, "Prequel")

		a.batch([]integrations.Record{sequelRecord("sequel", "draft"), filmRecord("final", nil)}, title, created, created)
		Equal(a, a.viewFilm("sequel").Prequel, "final")
	})
}
