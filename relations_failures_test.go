package integrations_test

import (
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// continueFilms upserts the titles of films under ContinueOnError, and checks the outcomes. A zero one must have an error.
func (a *app) continueFilms(records []integrations.Record, want ...integrations.Outcome) []integrations.Result {
	a.Helper()
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())
	Must(a, err)
	Equal(a, outcomes(results), want)
	for i, result := range results {
		if want[i] == 0 {
			a.blamesRecord(result.Err, i, records[i].ExternalID)
		} else {
			Must(a, result.Err)
		}
	}
	return results
}

func TestRecordAndItsRelationsFailTogether(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", wholeFilm("1"), created)
		before := a.cinemaRows()
		build := func() []integrations.Record {
			return []integrations.Record{filmRecord("f3", wholeFilm("3")), filmRecord("f1", wholeFilm("2"))}
		}
		for _, event := range []string{"BeforeUpdate f1", "BeforeCreate s2", "BeforeDelete s1"} {
			records := build()
			err := a.refusingEvent(event).tryFilms(records...)
			Fails(a, err, errHook)
			a.blamesRecord(err, 1, "f1")
			Equal(a, a.cinemaRows(), before)
			Equal(a, records, build())
		}
	})
}

func TestContinueOnErrorRejectsARecordWithAllItsRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("stored", wholeFilm("0"), created)
		a.create(&Genre{Name: "g3"})
		missing, invalid := wholeFilm("2"), wholeFilm("5")
		missing["Studio"], invalid["Studio"] = bareRefs("unheard-of"), bareRefs("")
		records := []integrations.Record{
			filmRecord("first", wholeFilm("1")),
			filmRecord("missing", missing),
			filmRecord("duplicate", wholeFilm("3")),
			filmRecord("stored", wholeFilm("4")),
			filmRecord("invalid", invalid),
			filmRecord("last", wholeFilm("6")),
		}
		results := a.refusingEvent("BeforeCreate s4").continueFilms(records, created, 0, 0, 0, 0, created)
		Fails(a, results[1].Err, integrations.ErrMissingReference, "Studio", "unheard-of")
		Fails(a, results[3].Err, errHook)
		Fails(a, results[4].Err, integrations.ErrInvalidExternalID)

		Equal(a, []filmView{a.viewFilm("stored"), a.viewFilm("first"), a.viewFilm("last")}, []filmView{wholeView("0"), wholeView("1"), wholeView("6")})
		Equal(a, a.sortedTexts("SELECT name FROM directors"), "d0 d1 d6")
		a.holds("films", 3, 15)
		Equal(a, records[3], filmRecord("stored", wholeFilm("4")))
	})
}

func TestParentSharedWithARejectedRecordIsStillCreated(t *testing.T) {
	eachCinema(t, func(a *app) {
		results := a.refusingEvent("BeforeCreate bad").continueFilms([]integrations.Record{
			filmRecord("bad", relations{"Director": withName[Director]("d", "from bad", 9), "Genres": rowsOnly[Genre]("shared", "own")}),
			filmRecord("good", relations{"Director": withName[Director]("d", "from good", 1), "Genres": rowsOnly[Genre]("shared")}),
		}, 0, created)
		Equal(a, results[1].Related["Director"][0].Outcome, created)
		Equal(a, a.viewFilm("good"), filmView{Director: "from good", Genres: "shared"})
		a.holds("genres", 1, 3)
	})
}

func TestContinueOnErrorKeepsForwardReferencesAndCycles(t *testing.T) {
	eachCinema(t, func(a *app) {
		// Each reference reaches across the bad record, into the other half of the batch.
		a.refusingEvent("BeforeCreate bad").continueFilms([]integrations.Record{
			sequelRecord("f2", "f1"),
			sequelRecord("x", "y"),
			filmRecord("borrower", relations{"Director": bareRefs("d")}),
			filmRecord("bad", nil),
			filmRecord("f1", relations{"Director": withNames[Director]("d")}),
			sequelRecord("y", "x"),
		}, created, created, created, 0, created, created)
		Equal(a, []filmView{a.viewFilm("f2"), a.viewFilm("x"), a.viewFilm("y"), a.viewFilm("borrower")},
			[]filmView{{Prequel: "f1"}, {Prequel: "y"}, {Prequel: "x"}, {Director: "d"}})
		a.holds("films", 5, 6)
	})
}

func TestRecordsThatNeedARejectedOneAreRejectedToo(t *testing.T) {
	eachCinema(t, func(a *app) {
		results := a.refusingEvent("BeforeCreate bad").continueFilms([]integrations.Record{
			sequelRecord("f3", "f2"),
			sequelRecord("f2", "bad"),
			sequelRecord("partner", "bad"),
			filmRecord("bad", relations{"Prequel": bareRefs("partner"), "Director": withNames[Director]("d")}),
			filmRecord("borrower", relations{"Director": bareRefs("d")}),
			filmRecord("good", nil),
		}, 0, 0, 0, 0, 0, created)
		Fails(a, results[3].Err, errHook)
		for _, i := range []int{0, 1, 2, 4} {
			Fails(a, results[i].Err, integrations.ErrMissingReference)
		}
		a.holds("films", 1, 1)
	})
}

func TestReferenceToAStoredRecordOutlivesItsRejectedUpdate(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", nil, created)
		records := []integrations.Record{sequelRecord("f2", "f1"), {ExternalID: "f1", Row: &Film{Title: "bad"}}}
		a.refusingEvent("BeforeUpdate bad").continueFilms(records, created, 0)
		Equal(a, a.viewFilm("f2").Prequel, "f1")
	})
}

func TestChildIsDroppedIfItsNextOwnerIsRejected(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("giver", relations{"Scenes": withNames[Scene]("s")}, created)
		a.refusingEvent("BeforeCreate taker").continueFilms([]integrations.Record{
			filmRecord("giver", relations{"Scenes": nil}), filmRecord("taker", relations{"Scenes": bareRefs("s")}),
		}, updated, 0)
		Equal(a, Count(a, a.db, "scenes WHERE deleted_at IS NULL"), 0)
	})
}

func TestFailureOfAnotherPluginInARelatedTableFailsTheCall(t *testing.T) {
	eachCinema(t, func(a *app) {
		errOutage := errors.New("the audit log is down")
		Must(a, a.db.Callback().Create().Before("gorm:create").Register("audit", func(db *gorm.DB) {
			if db.Statement.Table == "scenes" {
				_ = db.AddError(errOutage)
			}
		}))
		records := []integrations.Record{filmRecord("f0", nil), filmRecord("f1", wholeFilm("1"))}
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())), errOutage)
		Equal(a, a.cinemaRows(), nil)
	})
}
