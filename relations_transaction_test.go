package integrations_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestCallersRollbackUndoesRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", wholeFilm("1"), created)
		before := a.cinemaRows()
		Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
			inside := a.on(tx)
			inside.putFilm("f", wholeFilm("2"), updated, "Director", "Genres", "Scenes", "Poster")
			inside.putFilm("sequel", relations{"Director": bareRefs("d2")}, created)
			Equal(a, inside.viewFilm("f"), wholeView("2"))
			return errHook
		}), errHook)
		Equal(a, a.cinemaRows(), before)
	})
}

func TestFailedRelationsInACallersTransactionUndoOnlyThemselves(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, config := range []gorm.Config{{}, {DisableNestedTransaction: true}, {PrepareStmt: true}} {
			a.emptyCinema(a)
			a.create(&Genre{Name: "g3"})
			Must(a, a.Open(a.T, config, integrations.Plugin{}).Transaction(func(tx *gorm.DB) error {
				inside := a.on(tx)
				inside.putFilm("f1", wholeFilm("1"), created)
				Fails(a, inside.refusingEvent("BeforeCreate s2").tryFilms(filmRecord("f1", wholeFilm("2"))), errHook)
				a.blamesRecord(inside.tryFilms(filmRecord("f3", wholeFilm("3"))), 0, "f3")
				inside.continueFilms([]integrations.Record{filmRecord("f3", wholeFilm("3")), filmRecord("f4", wholeFilm("4"))}, 0, created)
				return nil
			}))
			Equal(a, []filmView{a.viewFilm("f1"), a.viewFilm("f4")}, []filmView{wholeView("1"), wholeView("4")})
			a.holds("directors", 2, 10)
		}
	})
}

// On InnoDB, a plain read in the caller's transaction would not find the rival's links, children and parents.
func TestRelationsInATransactionWithAnOldSnapshot(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", wholeFilm("1"), created)
		err := a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, Count(a, tx, "film_genres"), 1)
			Must(a, a.tryFilms(filmRecord("f", wholeFilm("2"))))
			related := wholeFilm("3")
			related["Director"] = bareRefs("d2")
			return a.on(tx).tryFilms(filmRecord("f", related))
		})
		if errors.Is(err, integrations.ErrRetryTransaction) && (a.Kind == SQLite || a.Kind == MariaDB) {
			Equal(a, a.viewFilm("f"), wholeView("2")) // SQLite always refuses, and MariaDB does under snapshot isolation
			return
		}
		Must(a, err)
		Equal(a, a.viewFilm("f"), filmView{Director: "d2", Genres: "g3", Scenes: "s3", Poster: "p3"})
	})
}

func TestRelationsNeedOnlyOneConnection(t *testing.T) {
	eachCinema(t, func(a *app) {
		single := a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
		pool, err := single.db.DB()
		Must(a, err)
		pool.SetMaxOpenConns(1)
		var cancel context.CancelFunc
		single.ctx, cancel = context.WithTimeout(a.ctx, time.Minute)
		defer cancel()

		single.putFilm("f", wholeFilm("1"), created)
		single.putFilm("f", wholeFilm("1"), unchanged)
		single.putFilm("f", wholeFilm("2"), updated, "Director", "Genres", "Scenes", "Poster")
	})
}

func TestCancelledContextUndoesRelations(t *testing.T) {
	eachCinema(t, func(a *app) {
		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		ctx = context.WithValue(ctx, filmHookKey{}, filmHook(func(event string) error {
			if event == "BeforeCreate s1" {
				cancel()
			}
			return nil
		}))
		records := []integrations.Record{filmRecord("f", wholeFilm("1"))}
		Fails(a, errorOf(a.in.UpsertManyByExternalID(ctx, a.db, records, title, integrations.ContinueOnError())), context.Canceled)
		Equal(a, a.cinemaRows(), nil)
	})
}
