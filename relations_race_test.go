package integrations_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestWorkersShareParentsAndLabels(t *testing.T) {
	const workers, rounds, films = 4, 4, 6
	eachCinema(t, func(a *app) {
		dbs := a.processes(workers)
		for round := range rounds {
			genres := []string{fmt.Sprint("x", round), fmt.Sprint("y", round), "z"}
			Together(a, workers, func(worker int) error {
				var records []integrations.Record
				for i := range films {
					// Each worker meets the shared records in an order of its own, and renames the directors.
					director := fmt.Sprint("d", round, "-", (i+worker)%films)
					first := (i + worker) % len(genres)
					records = append(records, filmRecord(fmt.Sprint(round, worker, i), relations{
						"Director": withName[Director](director, fmt.Sprint(director, " by ", worker), 0),
						"Genres":   rowsOnly[Genre](slices.Concat(genres[first:], genres[:first])...),
					}))
				}
				return a.on(dbs[worker]).tryFilms(records...)
			})
		}
		const allFilms, allDirectors, allGenres = rounds * workers * films, rounds * films, 2*rounds + 1
		Equal(a, []int{Count(a, a.db, "directors"), Count(a, a.db, "genres"), Count(a, a.db, "film_genres")}, []int{allDirectors, allGenres, 3 * allFilms})
		Equal(a, Count(a, a.db, "films WHERE director_id IS NOT NULL"), allFilms)
		a.holds("films", allFilms, allFilms+allDirectors+allGenres)
	})
}

func TestTwoPayloadsForOneRecordNeverMix(t *testing.T) {
	eachCinema(t, func(a *app) {
		dbs := a.processes(2)
		for round := range 12 {
			id := fmt.Sprint("f", round/3) // a film is raced for when it is new, and twice more
			payloads := []string{fmt.Sprint(round, "a"), fmt.Sprint(round, "b")}
			Together(a, 2, func(i int) error {
				related := wholeFilm(payloads[i])
				if round%3 == 2 {
					delete(related, "Director") // so nothing in the film's own row changes
				}
				return a.on(dbs[i]).tryFilms(filmRecord(id, related))
			})
			got := a.viewFilm(id)
			want := wholeView(payloads[0])
			if got.Poster != want.Poster {
				want = wholeView(payloads[1])
			}
			if round%3 == 2 {
				want.Director = got.Director
			}
			Equal(a, got, want)
		}
		Equal(a, []int{Count(a, a.db, "films"), Count(a, a.db, "posters"), Count(a, a.db, "scenes WHERE deleted_at IS NULL")}, []int{4, 4, 4})
	})
}

func TestLaterPayloadWinsARace(t *testing.T) {
	eachCinema(t, func(a *app) {
		dbs := a.processes(3)
		for round := range 6 {
			Together(a, len(dbs), func(i int) error {
				version := int64(round*len(dbs) + i + 1)
				return a.on(dbs[i]).tryFilms(filmAtVersion(version, "f", wholeFilm(fmt.Sprint(version))))
			})
			Equal(a, a.viewFilm("f"), wholeView(fmt.Sprint((round+1)*len(dbs))))
		}
	})
}

func TestWorkersNestEachOthersRecords(t *testing.T) {
	eachCinema(t, func(a *app) {
		dbs := a.processes(2)
		for round := range 4 {
			ids := []string{fmt.Sprint("x", round), fmt.Sprint("y", round)}
			Together(a, 2, func(i int) error {
				prequel := filmRecord(ids[1-i], nil)
				prequel.Fields = title
				return a.on(dbs[i]).tryFilms(filmRecord(ids[i], relations{"Prequel": {prequel}}))
			})
			Equal(a, []string{a.viewFilm(ids[1]).Prequel, a.viewFilm(ids[0]).Prequel}, ids)
		}
		a.holds("films", 8, 8)
	})
}

func TestLinkRacesTheDeleteOfItsRow(t *testing.T) {
	eachCinema(t, func(a *app) {
		dbs := a.processes(2)
		for round := range 10 {
			id := fmt.Sprint(round)
			a.batch(rowsOnly[Genre](id), []string{"Name"})
			Together(a, 2, func(i int) error {
				if i == 0 {
					return errorOf(a.in.DeleteByExternalID(a.ctx, dbs[i], id, &Genre{}))
				}
				return a.on(dbs[i]).tryFilms(filmRecord(id, relations{"Genres": bareRefs(id)}))
			})
		}
		Equal(a, []int{Count(a, a.db, "films"), Count(a, a.db, "genres"), Count(a, a.db, "film_genres")}, []int{10, 0, 0})
	})
}
