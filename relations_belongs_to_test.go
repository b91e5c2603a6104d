package integrations_test

import (
	"testing"
	"time"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestBelongsToSetsMovesAndClearsTheKey(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Director]("d1", "d2"), []string{"Name"})
		a.putFilm("f", relations{"Director": bareRefs("d1")}, created)
		Equal(a, a.viewFilm("f"), filmView{Director: "d1"})
		a.putFilm("f", relations{"Director": bareRefs("d1")}, unchanged)
		a.putFilm("f", relations{"Director": bareRefs("d2")}, updated, "Director")
		Equal(a, a.viewFilm("f"), filmView{Director: "d2"})

		a.putFilm("f", relations{"Director": {}}, updated, "Director")
		Equal(a, resolve[Film](a, "f").DirectorID, nil)
		a.putFilm("f", relations{"Director": nil}, unchanged)
		a.holds("directors", 2, 3)
	})
}

func TestAssociationThatIsNotNamedIsUntouched(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{filmRecord("f1", wholeFilm("1")), filmRecord("f2", wholeFilm("2"))}, title)
		a.batch([]integrations.Record{
			{ExternalID: "f1", Row: &Film{Title: "renamed"}},
			filmRecord("f2", relations{"Director": nil, "Genres": nil, "Scenes": nil, "Poster": nil}),
			filmRecord("f1", relations{"Studio": rowsOnly[Studio]("st")}),
		}, title, updated, updated, updated)
		Equal(a, a.viewFilm("f1"), filmView{Director: "d1", Studio: "st", Genres: "g1", Scenes: "s1", Poster: "p1"})
		Equal(a, a.viewFilm("f2"), filmView{})
	})
}

func TestThreeFormsOfARelatedRecord(t *testing.T) {
	eachCinema(t, func(a *app) {
		parentOutcome := func(parent integrations.Record, want integrations.Outcome) integrations.Outcome {
			return a.putFilm("f", relations{"Director": {parent}}, want).Related["Director"][0].Outcome
		}
		Equal(a, parentOutcome(integrations.Record{ExternalID: "d", Row: &Director{Name: "first"}}, created), created)
		Equal(a, parentOutcome(integrations.Record{ExternalID: "d"}, unchanged), unchanged)
		a.putFilm("f", relations{"Director": {{ExternalID: "d", Row: &Director{Name: "ignored"}}}}, unchanged)
		Equal(a, a.viewFilm("f").Director, "first")

		// The parent changes and the key does not, so the owner is unchanged.
		result := a.putFilm("f", relations{"Director": withName[Director]("d", "second", 0)}, unchanged)
		Equal(a, result.Related["Director"][0].Outcome, updated)
		Equal(a, result.Related["Director"][0].Changed, []string{"Name"})
		Equal(a, a.viewFilm("f").Director, "second")
		a.holds("directors", 1, 2)
	})
}

func TestRelatedRowsHoldWhatWasStored(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, want := range []integrations.Outcome{created, unchanged} {
			film, director, scene := &Film{Title: "f"}, &Director{Name: "d"}, &Scene{Name: "s"}
			a.upsert("f", film, title, want,
				integrations.With("Director", integrations.Record{ExternalID: "d", Row: director, Fields: []string{"Name"}}),
				integrations.With("Scenes", integrations.Record{ExternalID: "s", Row: scene, Fields: []string{"Name"}}))
			Equal(a, []uint{film.ID, director.ID, scene.ID}, []uint{resolve[Film](a, "f").ID, resolve[Director](a, "d").ID, resolve[Scene](a, "s").ID})
			Equal(a, film.DirectorID, &director.ID)
			Equal(a, scene.FilmID, film.ID)
		}
	})
}

func TestWithGivesASingleUpsertItsRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		result := a.upsert("f", &Film{Title: "f"}, title, created,
			integrations.With("Director", rowsOnly[Director]("d")...), integrations.With("Genres", rowsOnly[Genre]("g1", "g2")...))
		Equal(a, outcomes(result.Related["Genres"]), []integrations.Outcome{created, created})
		Equal(a, a.viewFilm("f"), filmView{Director: "d", Genres: "g1 g2"})

		result = a.upsert("f", &Film{Title: "not listed"}, nil, updated, integrations.With("Genres"))
		Equal(a, result.Changed, []string{"Genres"})
		Equal(a, a.viewFilm("f"), filmView{Director: "d"})
		Equal(a, resolve[Film](a, "f").Title, "f")

		_, err := a.in.UpsertByExternalID(a.ctx, a.db, "f", &Film{}, title, integrations.With("Director", bareRefs("nobody")...))
		Fails(a, err, integrations.ErrMissingReference, "Director", "nobody")
	})
}

func TestChangedNamesFieldsAndAssociations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", wholeFilm("1"), created)
		record := integrations.Record{ExternalID: "f", Row: &Film{Title: "renamed"}, Related: wholeFilm("2")}
		a.relate(record, title, updated, "Title", "Director", "Genres", "Scenes", "Poster")
		Equal(a, a.viewFilm("f"), wholeView("2"))
	})
}

func TestBelongsToOutranksTheKeyInTheRow(t *testing.T) {
	eachCinema(t, func(a *app) {
		local := &Director{Name: "local"}
		a.create(local)
		a.batch([]integrations.Record{
			{ExternalID: "f1", Row: &Film{DirectorID: new(local.ID)}, Related: relations{"Director": rowsOnly[Director]("d")}},
			{ExternalID: "f2", Row: &Film{DirectorID: new(local.ID)}, Related: relations{"Director": nil}},
			{ExternalID: "f3", Row: &Film{DirectorID: new(local.ID)}},
		}, title)
		Equal(a, []string{a.viewFilm("f1").Director, a.viewFilm("f2").Director, a.viewFilm("f3").Director}, []string{"d", "", "local"})
	})
}

func TestBelongsToWithAPlainKeyStoresNULL(t *testing.T) {
	type Trailer struct {
		ID       uint
		Title    string
		StudioID uint
		Studio   Studio
	}
	each(t, func(a *app) {
		a.migrate(&Studio{}, &Trailer{})
		trailer := func(studio []integrations.Record) integrations.Record {
			return integrations.Record{ExternalID: "t", Row: &Trailer{}, Related: relations{"Studio": studio}}
		}
		a.relate(trailer(nil), title, created)
		Equal(a, Count(a, a.db, "trailers WHERE studio_id IS NULL"), 1)
		a.relate(trailer(nil), title, unchanged)

		a.relate(trailer(rowsOnly[Studio]("st")), title, updated, "Studio")
		Equal(a, resolve[Trailer](a, "t").StudioID, resolve[Studio](a, "st").ID)

		a.relate(trailer(nil), title, updated, "Studio")
		Equal(a, Count(a, a.db, "trailers WHERE studio_id IS NULL"), 1)
	})
}

func TestBelongsToWithANotNullKeyNeedsAParent(t *testing.T) {
	type Contract struct {
		ID       uint
		Title    string
		StudioID uint `gorm:"not null"`
		Studio   Studio
	}
	each(t, func(a *app) {
		a.migrate(&Studio{}, &Contract{})
		contract := func(id string, studio []integrations.Record) integrations.Record {
			return integrations.Record{ExternalID: id, Row: &Contract{}, Related: relations{"Studio": studio}}
		}
		a.relate(contract("kept", rowsOnly[Studio]("st")), title, created)
		a.batch(rowsOnly[Studio]("closed"), []string{"Name"})
		a.remove("closed", &Studio{}, deleted)

		for _, id := range []string{"kept", "fresh"} {
			_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{contract(id, nil)}, title)
			a.blamesRecord(err, 0, id)
			_, err = a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{contract(id, bareRefs("closed"))}, title)
			Fails(a, err, integrations.ErrMissingReference, "Studio", "closed")
		}
		Equal(a, resolve[Contract](a, "kept").StudioID, resolve[Studio](a, "st").ID)
		a.holds("contracts", 1, 3)
	})
}

func TestChildrenBeforeTheirParentsMakeNoBlankRows(t *testing.T) {
	type Festival struct {
		ID     uint
		Name   string `gorm:"size:100;unique"`
		OpenAt time.Time
	}
	type Screening struct {
		ID         uint
		Title      string
		FestivalID *uint
		Festival   *Festival
	}
	each(t, func(a *app) {
		a.migrate(&Festival{}, &Screening{})
		screenings := func() []integrations.Record {
			return []integrations.Record{
				{ExternalID: "s1", Row: &Screening{}, Related: relations{"Festival": bareRefs("spring")}},
				{ExternalID: "s2", Row: &Screening{}, Related: relations{"Festival": bareRefs("autumn")}},
			}
		}
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, screenings(), title, integrations.ContinueOnError())
		Must(a, err)
		Fails(a, results[0].Err, integrations.ErrMissingReference, "Festival", "spring")
		Fails(a, results[1].Err, integrations.ErrMissingReference, "Festival", "autumn")
		a.holds("festivals", 0, 0)
		a.holds("screenings", 0, 0)

		for _, id := range []string{"spring", "autumn"} {
			a.upsert(id, &Festival{Name: id, OpenAt: time.Now()}, []string{"Name", "OpenAt"}, created)
		}
		a.batch(screenings(), title, created, created)
		Equal(a, resolve[Screening](a, "s2").FestivalID, &resolve[Festival](a, "autumn").ID)
		a.holds("festivals", 2, 4)
	})
}

func TestReferenceIsScopedToItsIntegrationAndModel(t *testing.T) {
	eachCinema(t, func(a *app) {
		Must(a, errorOf(a.integration("other").UpsertByExternalID(a.ctx, a.db, "7", &Director{Name: "theirs"}, []string{"Name"})))
		a.upsert("7", &Studio{Name: "studio"}, []string{"Name"}, created)
		Fails(a, a.tryFilms(filmRecord("7", relations{"Director": bareRefs("7")})), integrations.ErrMissingReference)

		a.putFilm("7", relations{"Director": withName[Director]("7", "ours", 0), "Studio": bareRefs("7")}, created)
		Equal(a, a.viewFilm("7"), filmView{Director: "ours", Studio: "studio"})
	})
}
