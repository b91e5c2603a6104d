package integrations_test

import (
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestHasManyStoresExactlyTheListedChildren(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("other", relations{"Scenes": withNames[Scene]("elsewhere")}, created)
		a.putFilm("f", relations{"Scenes": withNames[Scene]("s1", "s2")}, created)
		a.putFilm("f", relations{"Scenes": bareRefs("s2", "s1", "s2")}, unchanged)
		for _, ids := range []string{"s1 s2 s3", "s1 s3", "s3 s4", ""} {
			a.putFilm("f", relations{"Scenes": withNames[Scene](strings.Fields(ids)...)}, updated, "Scenes")
			Equal(a, a.viewFilm("f").Scenes, ids)
		}
		a.putFilm("f", relations{"Scenes": nil}, unchanged)
		Equal(a, a.viewFilm("other").Scenes, "elsewhere")
		Equal(a, Count(a, a.db, "scenes WHERE deleted_at IS NOT NULL"), 4)
	})
}

func TestEditedChildLeavesItsOwnerUnchanged(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withNames[Scene]("s")}, created)
		result := a.putFilm("f", relations{"Scenes": withName[Scene]("s", "edited", 0)}, unchanged)
		Equal(a, outcomes(result.Related["Scenes"]), []integrations.Outcome{updated})
		a.putFilm("f", relations{"Scenes": rowsOnly[Scene]("s")}, unchanged)
		Equal(a, a.viewFilm("f").Scenes, "edited")
	})
}

func TestChildHooksRunOnceForEachRowWritten(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withNames[Scene]("kept", "edited", "dropped")}, created)
		var events []string
		h := a.filmHooked(func(event string) error {
			if !strings.HasSuffix(event, " f") {
				events = append(events, event)
			}
			return nil
		})
		h.putFilm("f", relations{"Scenes": append(withNames[Scene]("kept", "added"), withName[Scene]("edited", "longer", 0)...)}, updated, "Scenes")
		slices.Sort(events)
		Equal(a, events, []string{"BeforeCreate added", "BeforeDelete dropped", "BeforeUpdate longer"})
	})
}

func TestDroppedChildComesBackAtItsOldVersion(t *testing.T) {
	eachCinema(t, func(a *app) {
		children := func() relations {
			return relations{"Scenes": withName[Scene]("s", "s", 5), "Poster": withName[Poster]("p", "p", 5)}
		}
		a.putFilm("f", children(), created)
		key := resolve[Scene](a, "s").ID
		a.putFilm("f", relations{"Scenes": nil, "Poster": nil}, updated, "Scenes", "Poster")
		Equal(a, Count(a, a.db, "posters"), 0)

		result := a.putFilm("f", children(), updated, "Scenes", "Poster")
		Equal(a, []integrations.Outcome{result.Related["Scenes"][0].Outcome, result.Related["Poster"][0].Outcome}, []integrations.Outcome{restored, created})
		Equal(a, a.viewFilm("f"), filmView{Scenes: "s", Poster: "p"})
		Equal(a, resolve[Scene](a, "s").ID, key)
	})
}

func TestChildOfAnyFormMovesToItsOwner(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("from", relations{"Scenes": withNames[Scene]("s1", "s2", "s3", "s4")}, created)
		scenes := slices.Concat(bareRefs("s1"), withName[Scene]("s2", "ignored", 0), withNames[Scene]("s3"))
		scenes[1].Fields = nil
		result := a.putFilm("to", relations{"Scenes": scenes}, created)
		Equal(a, result.Related["Scenes"][0].Outcome, updated)
		Equal(a, []string{a.viewFilm("from").Scenes, a.viewFilm("to").Scenes}, []string{"s4", "s1 s2 s3"})
		a.holds("scenes", 4, 6)
	})
}

func TestChildThatMovesWithinACallKeepsItsRow(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, giverFirst := range []bool{true, false} {
			a.emptyCinema(a)
			a.batch([]integrations.Record{filmRecord("giver", wholeFilm("1")), filmRecord("taker", wholeFilm("2"))}, title)
			keys := []uint{resolve[Scene](a, "s1").ID, resolve[Poster](a, "p1").ID}

			records := []integrations.Record{
				filmRecord("giver", relations{"Scenes": nil, "Poster": nil}),
				filmRecord("taker", relations{"Scenes": bareRefs("s1"), "Poster": bareRefs("p1")}),
			}
			if !giverFirst {
				slices.Reverse(records)
			}
			a.refusingEvent("BeforeDelete s1").batch(records, title)
			Equal(a, a.viewFilm("giver"), filmView{Director: "d1", Genres: "g1"})
			Equal(a, a.viewFilm("taker"), filmView{Director: "d2", Genres: "g2", Scenes: "s1", Poster: "p1"})
			Equal(a, []uint{resolve[Scene](a, "s1").ID, resolve[Poster](a, "p1").ID}, keys)
			Equal(a, Count(a, a.db, "posters"), 1)
		}
	})
}

func TestHasOneReplacesItsChildUnderAUniqueKey(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Poster": withNames[Poster]("p1")}, created)
		a.putFilm("f", relations{"Poster": bareRefs("p1")}, unchanged)
		a.putFilm("f", relations{"Poster": withNames[Poster]("p2")}, updated, "Poster")
		Equal(a, a.sortedTexts("SELECT name FROM posters"), "p2")

		a.batch(rowsOnly[Poster]("loose"), []string{"Name"}, created)
		a.putFilm("f", relations{"Poster": bareRefs("loose")}, updated, "Poster")
		Equal(a, a.viewFilm("f").Poster, "loose")

		a.putFilm("f", relations{"Poster": nil}, updated, "Poster")
		Equal(a, Count(a, a.db, "posters"), 0)
	})
}

func TestHasOneNeverDeletesALocalChild(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", nil, created)
		a.create(&Poster{Name: "local", FilmID: &resolve[Film](a, "f").ID})
		a.putFilm("f", relations{"Poster": nil}, unchanged)
		a.blamesRecord(a.tryFilms(filmRecord("f", relations{"Poster": withNames[Poster]("p")})), 0, "f")
		Equal(a, a.viewFilm("f").Poster, "local")
		a.holds("posters", 1, 1)
	})
}

func TestDroppedChildThatAnotherIntegrationSharesLives(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withNames[Scene]("s")}, created)
		other := a.integration("other")
		Must(a, other.MapExternalID(a.ctx, a.db, "theirs", resolve[Scene](a, "s")))

		Must(a, a.tryFilms(filmRecord("f", relations{"Scenes": nil})))
		Fails(a, errorOf(integrations.Resolve[Scene](a.ctx, a.db, a.in, "s")), gorm.ErrRecordNotFound)
		Must(a, errorOf(integrations.Resolve[Scene](a.ctx, a.db, other, "theirs")))
		a.putFilm("f", relations{"Scenes": nil}, unchanged)
	})
}

func TestChildWithTwoIDsStaysWhileEitherIsListed(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Scenes": withNames[Scene]("s")}, created)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "alias", resolve[Scene](a, "s")))
		a.putFilm("f", relations{"Scenes": bareRefs("alias")}, unchanged)
		Equal(a, a.viewFilm("f").Scenes, "s")

		a.putFilm("f", relations{"Scenes": nil}, updated, "Scenes")
		Equal(a, a.viewFilm("f").Scenes, "")
	})
}

func TestRepeatedOwnerAppliesItsListsInOrder(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{
			filmRecord("f", wholeFilm("1")), filmRecord("f", wholeFilm("1")), filmRecord("f", wholeFilm("2")), filmRecord("f", nil),
		}, title, created, unchanged, updated, unchanged)
		Equal(a, a.viewFilm("f"), wholeView("2"))
		Equal(a, []int{Count(a, a.db, "scenes WHERE deleted_at IS NULL"), Count(a, a.db, "posters")}, []int{1, 1})
	})
}
