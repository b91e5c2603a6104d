package integrations_test

import (
	"slices"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestRelatedRecordClearsItsMarkOnlyIfItHasARow(t *testing.T) {
	eachCinema(t, func(a *app) {
		genres := func() relations {
			return relations{"Genres": slices.Concat(bareRefs("bare"), rowsOnly[Genre]("row"), withNames[Genre]("fields"))}
		}
		a.batch(rowsOnly[Genre]("bare", "row", "fields", "unlisted"), []string{"Name"})
		for _, want := range []integrations.Outcome{created, unchanged} {
			sweep, err := a.in.BeginSweep(a.ctx, a.db, &Genre{})
			Must(a, err)
			a.putFilm("f", genres(), want)
			Equal(a, slices.Sorted(slices.Values(a.ids(a.in.FindUnseen(a.ctx, a.db, &Genre{}, sweep)))), []string{"bare", "unlisted"})
		}
	})
}

func TestRelatedRecordsOfAnOwnerThatIsNotWrittenClearTheirMarks(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{
			filmAtVersion(5, "stale", wholeFilm("1")), filmRecord("skipped", wholeFilm("2")), filmRecord("rejected", wholeFilm("3")),
			filmRecord("unlisted", wholeFilm("4")),
		}, title)
		Must(a, a.db.Delete(resolve[Film](a, "skipped")).Error)
		sweeps := map[any]integrations.Sweep{}
		unseen := map[any]string{&Film{}: "unlisted", &Director{}: "d4", &Genre{}: "g4", &Scene{}: "s4"}
		for model := range unseen {
			var err error
			sweeps[model], err = a.in.BeginSweep(a.ctx, a.db, model)
			Must(a, err)
		}

		rejected := filmRecord("rejected", wholeFilm("3"))
		rejected.Related["Studio"] = bareRefs("unheard-of")
		records := []integrations.Record{filmAtVersion(4, "stale", wholeFilm("1")), filmRecord("skipped", wholeFilm("2")), rejected}
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{stale, skipped, 0})
		for model, id := range unseen {
			Equal(a, a.ids(a.in.FindUnseen(a.ctx, a.db, model, sweeps[model])), []string{id})
		}
	})
}

func TestSweepOverPagesWithRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{filmRecord("f1", wholeFilm("1")), filmRecord("f2", wholeFilm("2")), filmRecord("f3", wholeFilm("3"))}, title)
		sweep, err := a.in.BeginSweep(a.ctx, a.db, &Film{})
		Must(a, err)
		a.putFilm("f1", wholeFilm("1"), unchanged)
		a.putFilm("f2", relations{"Genres": nil, "Prequel": bareRefs("f3")}, updated, "Genres", "Prequel")

		n, err := a.in.FinishSweep(a.ctx, a.db, &Film{}, sweep)
		Must(a, err)
		Equal(a, n, 1)
		Equal(a, a.sortedTexts("SELECT title FROM films WHERE deleted_at IS NULL"), "f1 f2")
	})
}

func TestSweptParentComesBackOnlyWithFields(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Director": withName[Director]("d", "d", 5)}, created)
		sweep, err := a.in.BeginSweep(a.ctx, a.db, &Director{})
		Must(a, err)
		Must(a, errorOf(a.in.FinishSweep(a.ctx, a.db, &Director{}, sweep, integrations.MaxDeleted(1))))

		a.putFilm("f", relations{"Director": bareRefs("d")}, unchanged)
		a.putFilm("f", relations{"Director": rowsOnly[Director]("d")}, unchanged)
		Equal(a, Count(a, a.db, "directors WHERE deleted_at IS NULL"), 0)

		result := a.putFilm("f", relations{"Director": withName[Director]("d", "d", 5)}, unchanged)
		Equal(a, result.Related["Director"][0].Outcome, restored)
	})
}
