package integrations_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestBadRelationsNameTheRecordAndTheAssociation(t *testing.T) {
	one := func(r integrations.Record) []integrations.Record { return []integrations.Record{r} }
	eachCinema(t, func(a *app) {
		a.putFilm("stored", wholeFilm("0"), created)
		before := a.cinemaRows()
		for name, c := range map[string]struct {
			association string
			related     []integrations.Record
			want        error
		}{
			"unknown association":      {"Sponsor", bareRefs("x"), integrations.ErrInvalidField},
			"unknown and empty":        {"Sponsor", nil, integrations.ErrInvalidField},
			"a plain field":            {"Year", bareRefs("x"), integrations.ErrInvalidField},
			"a foreign key":            {"DirectorID", bareRefs("d0"), integrations.ErrInvalidField},
			"parent of the wrong type": {"Director", rowsOnly[Studio]("x"), integrations.ErrInvalidModel},
			"link of the wrong type":   {"Genres", append(rowsOnly[Genre]("x"), rowsOnly[Studio]("y")...), integrations.ErrInvalidModel},
			"child of the wrong type":  {"Scenes", withNames[Poster]("x"), integrations.ErrInvalidModel},
			"row that is no pointer":   {"Director", one(integrations.Record{ExternalID: "x", Row: Director{}}), integrations.ErrInvalidModel},
			"nil pointer":              {"Director", one(integrations.Record{ExternalID: "x", Row: (*Director)(nil)}), integrations.ErrInvalidModel},
			"two parents":              {"Director", rowsOnly[Director]("x", "y"), integrations.ErrInvalidOption},
			"two children for has-one": {"Poster", rowsOnly[Poster]("x", "y"), integrations.ErrInvalidOption},
			"too deep":                 {"Prequel", one(nestedPrequels(9)), integrations.ErrInvalidOption},
			"a delete":                 {"Scenes", one(integrations.Record{ExternalID: "s0", Row: &Scene{}, Deleted: true}), integrations.ErrInvalidOption},
			"reference with relations": {"Director", one(integrations.Record{ExternalID: "d0", Related: relations{"Studio": nil}}), integrations.ErrInvalidOption},
			"negative version":         {"Director", withName[Director]("x", "x", -1), integrations.ErrInvalidOption},
			"fields with no row":       {"Director", one(integrations.Record{ExternalID: "d0", Fields: []string{"Name"}}), nil},
			"unknown field":            {"Director", one(integrations.Record{ExternalID: "x", Row: &Director{}, Fields: title}), integrations.ErrInvalidField},
			"empty ID":                 {"Genres", bareRefs("g0", ""), integrations.ErrInvalidExternalID},
			"ID with NUL":              {"Genres", rowsOnly[Genre]("x\x00"), integrations.ErrInvalidExternalID},
		} {
			a.Log(name)
			err := a.tryFilms(filmRecord("good", wholeFilm("1")), filmRecord("culprit", relations{c.association: c.related}))
			Fails(a, err, c.want, c.association)
			a.blamesRecord(err, 1, "culprit")
			Equal(a, a.cinemaRows(), before)
		}
	})
}

func TestBadNestedRelationBlamesTheTopLevelRecord(t *testing.T) {
	eachCinema(t, func(a *app) {
		for want, related := range map[error]relations{
			integrations.ErrInvalidField:     {"Sponsor": nil},
			integrations.ErrInvalidModel:     {"Studio": rowsOnly[Genre]("x")},
			integrations.ErrMissingReference: {"Studio": bareRefs("x")},
		} {
			director := withNames[Director]("d")
			director[0].Related = related
			err := a.tryFilms(filmRecord("good", nil), filmRecord("culprit", relations{"Director": director}))
			Fails(a, err, want, slices.Collect(maps.Keys(related))...)
			a.blamesRecord(err, 1, "culprit")
			Equal(a, a.cinemaRows(), nil)
		}
	})
}

func TestChildThatNamesAnotherOwnerHasTwoParents(t *testing.T) {
	eachCinema(t, func(a *app) {
		scenes := withNames[Scene]("s")
		scenes[0].Related = relations{"Film": bareRefs("other")}
		err := a.tryFilms(filmRecord("other", nil), filmRecord("f", relations{"Scenes": scenes}))
		Fails(a, err, integrations.ErrInvalidOption, "Film")
		a.blamesRecord(err, 1, "f")
		Equal(a, a.cinemaRows(), nil)
	})
}

func TestRecordThatContainsItselfIsTooDeep(t *testing.T) {
	eachCinema(t, func(a *app) {
		record := filmRecord("f", relations{})
		record.Fields = title
		record.Related["Prequel"] = []integrations.Record{record}
		Fails(a, a.tryFilms(record), integrations.ErrInvalidOption, "Prequel")
		Equal(a, a.cinemaRows(), nil)
	})
}

func TestRelatedRecordsCountTowardTheBatchLimit(t *testing.T) {
	genres := slices.Repeat(bareRefs("g"), integrations.MaxBatchSize)
	eachCinema(t, func(a *app) {
		Fails(a, a.tryFilms(filmRecord("f", relations{"Genres": genres})), integrations.ErrBatchTooLarge)
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "f", &Film{}, title, integrations.With("Genres", genres...))), integrations.ErrBatchTooLarge)
		Equal(a, a.cinemaRows(), nil)
	})
}

func TestWithAppliesOnlyToASingleUpsert(t *testing.T) {
	eachCinema(t, func(a *app) {
		with := integrations.With("Genres")
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{filmRecord("f", nil)}, title, with)), integrations.ErrInvalidOption, "With")
		Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, "f", &Film{}, with)), integrations.ErrInvalidOption, "With")
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "f", &Film{}, title, integrations.With("Sponsor"))), integrations.ErrInvalidField, "Sponsor")
		Equal(a, a.cinemaRows(), nil)
	})
}
