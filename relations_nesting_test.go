package integrations_test

import (
	"fmt"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// nestedPrequels returns the film "f1", which holds its prequel "f2", and so on to the given depth.
func nestedPrequels(depth int) integrations.Record {
	var related relations
	for i := depth; i > 1; i-- {
		prequel := filmRecord(fmt.Sprint("f", i), related)
		prequel.Fields = title
		related = relations{"Prequel": {prequel}}
	}
	return filmRecord("f1", related)
}

func TestRelatedRecordHasRelationsOfItsOwn(t *testing.T) {
	eachCinema(t, func(a *app) {
		payload := func(studio, n string) relations {
			director := withNames[Director]("d")
			director[0].Related = relations{"Studio": withNames[Studio](studio)}
			prequel := filmRecord("f0", wholeFilm(n))
			prequel.Fields = title
			return relations{"Director": director, "Prequel": {prequel}}
		}
		result := a.putFilm("f", payload("st1", "1"), created)
		Equal(a, result.Related["Director"][0].Related["Studio"][0].Outcome, created)
		Equal(a, a.viewFilm("f0"), wholeView("1"))

		result = a.putFilm("f", payload("st2", "2"), unchanged)
		director, prequel := result.Related["Director"][0], result.Related["Prequel"][0]
		Equal(a, []any{director.Outcome, director.Changed}, []any{updated, []string{"Studio"}})
		Equal(a, prequel.Outcome, updated)
		Equal(a, resolve[Director](a, "d").StudioID, &resolve[Studio](a, "st2").ID)
		Equal(a, a.viewFilm("f0"), wholeView("2"))
		Equal(a, a.viewFilm("f"), filmView{Director: "d", Prequel: "f0"})
	})
}

func TestRowOnlyRecordHasItsRelationsOnlyWhenCreated(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Prequel": {filmRecord("f0", wholeFilm("1"))}}, created)
		Equal(a, a.viewFilm("f0"), wholeView("1"))

		before := a.cinemaRows()
		a.putFilm("f", relations{"Prequel": {filmRecord("f0", wholeFilm("2"))}}, unchanged)
		Equal(a, a.cinemaRows(), before)
	})
}

func TestNestingEightDeep(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.relate(nestedPrequels(8), title, created)
		a.relate(nestedPrequels(8), title, unchanged)
		for i := 1; i < 8; i++ {
			Equal(a, a.viewFilm(fmt.Sprint("f", i)).Prequel, fmt.Sprint("f", i+1))
		}
		a.holds("films", 8, 8)
	})
}

func TestChildrenOfChildren(t *testing.T) {
	type Chapter struct {
		ID       uint
		Name     string
		ParentID *uint
		Parts    []Chapter `gorm:"foreignKey:ParentID"`
	}
	each(t, func(a *app) {
		a.migrate(&Chapter{})
		chapter := func(id string, parts ...integrations.Record) integrations.Record {
			record := withNames[Chapter](id)[0]
			record.Related = relations{"Parts": parts}
			return record
		}
		parts := func(id string) string {
			return a.sortedTexts("SELECT name FROM chapters WHERE parent_id = ?", resolve[Chapter](a, id).ID)
		}
		a.relate(chapter("book", chapter("one", chapter("x"), chapter("y"), chapter("z")), chapter("two")), nil, created)
		Equal(a, []string{parts("book"), parts("one"), parts("two")}, []string{"one two", "x y z", ""})
		keys := []uint{resolve[Chapter](a, "x").ID, resolve[Chapter](a, "y").ID}

		// One part moves across, one moves up, and one goes.
		a.relate(chapter("book", chapter("one"), chapter("two", chapter("x")), chapter("y")), nil, updated, "Parts")
		Equal(a, []string{parts("book"), parts("one"), parts("two")}, []string{"one two y", "", "x"})
		Equal(a, []uint{resolve[Chapter](a, "x").ID, resolve[Chapter](a, "y").ID}, keys)
		Equal(a, Count(a, a.db, "chapters"), 5)
	})
}
