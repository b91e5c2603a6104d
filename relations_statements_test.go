package integrations_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// filmPage returns n films with four associations each. Pages of two editions share no related record.
func filmPage(series string, n int, edition string) []integrations.Record {
	records := make([]integrations.Record, n)
	for i := range records {
		id := fmt.Sprint(series, i)
		records[i] = filmAtVersion(1, id, wholeFilm(id+edition))
		records[i].Related["Genres"] = append(records[i].Related["Genres"], rowsOnly[Genre](series+edition)...)
	}
	return records
}

func TestUnchangedPageWithRelationsOnlyReads(t *testing.T) {
	const films, associations = 42, 4
	eachCinema(t, func(a *app) {
		a.batch(filmPage("f", films, "a"), title)
		a.batch(filmPage("f", films, "a"), title)
		inTransaction := 0
		note := func(db *gorm.DB) {
			if _, ok := db.Statement.ConnPool.(gorm.TxCommitter); ok {
				inTransaction++
			}
		}
		callbacks := a.db.Callback()
		Must(a, errors.Join(callbacks.Query().Register("note", note), callbacks.Row().Register("note", note), callbacks.Raw().Register("note", note)))

		bare := filmPage("f", films, "a")
		for _, record := range bare {
			for association, related := range record.Related {
				record.Related[association] = bareRefs(externalIDs(related)...)
			}
		}
		for _, page := range [][]integrations.Record{filmPage("f", films, "a"), bare} {
			a.log.Statements()
			a.batch(page, title, slices.Repeat([]integrations.Outcome{unchanged}, films)...)
			statements := a.log.Statements()
			if len(statements) > 1+2*associations {
				a.Fatalf("%d statements for an unchanged page:\n%s", len(statements), strings.Join(statements, "\n"))
			}
			for _, statement := range statements {
				if writesOrLocks.MatchString(statement) {
					a.Fatalf("an unchanged page sent %s", statement)
				}
			}
			Equal(a, inTransaction, 0)
		}
	})
}

var writesOrLocks = regexp.MustCompile(`(?i)\b(INSERT|UPDATE|DELETE|SHARE|SAVEPOINT)\b`)

func TestStatementsDoNotGrowWithRelatedRecords(t *testing.T) {
	eachCinema(t, func(a *app) {
		// The steps create, replace every relation, and return to the first ones.
		counts := func(series string, n int) (counts []int) {
			for _, edition := range []string{"a", "b", "a"} {
				a.log.Statements()
				a.batch(filmPage(series, n, edition), title)
				counts = append(counts, len(a.log.Statements()))
			}
			return counts
		}
		counts("warm", 2)
		few, many := counts("few", 5), counts("many", 100)
		for step := range few {
			if many[step] > few[step]+statementSlack {
				a.Fatalf("the steps took %v statements for 5 films, and %v for 100", few, many)
			}
		}
		Equal(a, a.viewFilm("many99"), filmView{Director: "dmany99a", Genres: "gmany99a manya", Scenes: "smany99a", Poster: "pmany99a"})
	})
}

// statementSlack allows for a long batch that samples its records first.
const statementSlack = 4

func TestStatementsDoNotGrowWithForwardReferences(t *testing.T) {
	eachCinema(t, func(a *app) {
		count := func(series string, pairs int) int {
			var records []integrations.Record
			for i := range pairs {
				prequel := fmt.Sprint(series, i)
				records = append(records, sequelRecord(prequel+" again", prequel), filmRecord(prequel, nil))
			}
			a.log.Statements()
			a.batch(records, title, slices.Repeat([]integrations.Outcome{created}, len(records))...)
			return len(a.log.Statements())
		}
		count("warm", 2)
		if few, many := count("few", 3), count("many", 60); many > few+statementSlack {
			a.Fatalf("%d statements for 3 pairs, and %d for 60", few, many)
		}
	})
}

func TestListsLongerThanOneStatement(t *testing.T) {
	eachCinema(t, func(a *app) {
		lists := func(from, to int) relations {
			var ids []string
			for i := from; i < to; i++ {
				ids = append(ids, fmt.Sprint(i))
			}
			return relations{"Genres": rowsOnly[Genre](ids...), "Scenes": withNames[Scene](ids...)}
		}
		a.putFilm("f", lists(0, 1100), created)
		a.putFilm("f", lists(600, 1200), updated, "Genres", "Scenes")
		a.putFilm("f", lists(600, 1200), unchanged)
		Equal(a, []int{Count(a, a.db, "film_genres"), Count(a, a.db, "scenes WHERE deleted_at IS NULL")}, []int{600, 600})
	})
}
