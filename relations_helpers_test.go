package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A Film has one association of each kind. It deletes softly, and runs the hook that its context carries.
type Film struct {
	ID         uint
	Title      string
	Year       int
	DirectorID *uint
	Director   *Director
	StudioID   *uint
	Studio     *Studio
	PrequelID  *uint
	Prequel    *Film
	Genres     []Genre `gorm:"many2many:film_genres"`
	Scenes     []Scene
	Poster     *Poster
	DeletedAt  gorm.DeletedAt
}

// A Director deletes softly, and has a unique column.
type Director struct {
	ID        uint
	Name      string `gorm:"size:100;unique"`
	StudioID  *uint
	Studio    *Studio
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

// A Studio deletes for good.
type Studio struct {
	ID   uint
	Name string
}

// A Genre deletes for good, and has a unique column.
type Genre struct {
	ID    uint
	Name  string `gorm:"size:100;unique"`
	Films []Film `gorm:"many2many:film_genres"`
}

// A Scene cannot be without a film. It deletes softly, and runs the hook that its context carries.
type Scene struct {
	ID        uint
	Name      string
	FilmID    uint `gorm:"not null"`
	Film      *Film
	DeletedAt gorm.DeletedAt
}

// A Poster deletes for good, and no two can share a film.
type Poster struct {
	ID     uint
	Name   string
	FilmID *uint `gorm:"unique"`
}

// A filmHook is told the name of a hook and of its row, as in "BeforeCreate s1".
type filmHook func(event string) error

type filmHookKey struct{}

func runFilmHook(tx *gorm.DB, event string) error {
	if h, ok := tx.Statement.Context.Value(filmHookKey{}).(filmHook); ok {
		return h(event)
	}
	return nil
}

func (f *Film) BeforeCreate(tx *gorm.DB) error  { return runFilmHook(tx, "BeforeCreate "+f.Title) }
func (f *Film) BeforeUpdate(tx *gorm.DB) error  { return runFilmHook(tx, "BeforeUpdate "+f.Title) }
func (s *Scene) BeforeCreate(tx *gorm.DB) error { return runFilmHook(tx, "BeforeCreate "+s.Name) }
func (s *Scene) BeforeUpdate(tx *gorm.DB) error { return runFilmHook(tx, "BeforeUpdate "+s.Name) }
func (s *Scene) BeforeDelete(tx *gorm.DB) error { return runFilmHook(tx, "BeforeDelete "+s.Name) }

// filmTables lists children before their parents.
var filmTables = []string{"film_genres", "posters", "scenes", "films", "genres", "directors", "studios", "integration_mappings"}

// eachCinema runs test on every database, with the tables of Film and its associations.
func eachCinema(t *testing.T, test func(a *app)) {
	t.Helper()
	each(t, func(a *app) {
		a.migrateCinema()
		test(a)
	})
}

func (a *app) migrateCinema() {
	a.Helper()
	a.migrate(&Studio{}, &Director{}, &Film{}, &Genre{}, &Scene{}, &Poster{})
}

func (a *app) emptyCinema(t Reporter) {
	t.Helper()
	Exec(t, a.db, "UPDATE films SET prequel_id = NULL")
	for _, table := range filmTables {
		Exec(t, a.db, "DELETE FROM "+table)
	}
}

// filmHooked returns the app with a context in which the hooks of Film and Scene call h.
func (a *app) filmHooked(h filmHook) *app {
	other := *a
	other.ctx = context.WithValue(a.ctx, filmHookKey{}, h)
	return &other
}

// refusingEvent returns the app with a context in which one hook of one row returns errHook.
func (a *app) refusingEvent(refused string) *app {
	return a.filmHooked(func(event string) error {
		if event == refused {
			return errHook
		}
		return nil
	})
}

// relations is the type of Record.Related.
type relations = map[string][]integrations.Record

// filmRecord returns the record of a film whose title is its ID.
func filmRecord(id string, related relations) integrations.Record {
	return integrations.Record{ExternalID: id, Row: &Film{Title: id}, Related: related}
}

// bareRefs returns records that have an ID alone.
func bareRefs(ids ...string) []integrations.Record {
	records := make([]integrations.Record, len(ids))
	for i, id := range ids {
		records[i].ExternalID = id
	}
	return records
}

// rowsOnly returns records that have a Row, whose Name is its ID, and no Fields.
func rowsOnly[T any](ids ...string) []integrations.Record {
	records := bareRefs(ids...)
	for i, id := range ids {
		row := new(T)
		reflect.ValueOf(row).Elem().FieldByName("Name").SetString(id)
		records[i].Row = row
	}
	return records
}

// withNames is rowsOnly with Name as each record's Fields.
func withNames[T any](ids ...string) []integrations.Record {
	records := rowsOnly[T](ids...)
	for i := range records {
		records[i].Fields = []string{"Name"}
	}
	return records
}

// withName returns a list of one record that upserts a Name at a version.
func withName[T any](id, name string, version int64) []integrations.Record {
	records := withNames[T](name)
	records[0].ExternalID, records[0].Version = id, version
	return records
}

// wholeFilm returns relations of each kind, all with Fields, whose IDs end in n.
func wholeFilm(n string) relations {
	return relations{
		"Director": withNames[Director]("d" + n),
		"Genres":   withNames[Genre]("g" + n),
		"Scenes":   withNames[Scene]("s" + n),
		"Poster":   withNames[Poster]("p" + n),
	}
}

// wholeView is what wholeFilm stores.
func wholeView(n string) filmView {
	return filmView{Director: "d" + n, Genres: "g" + n, Scenes: "s" + n, Poster: "p" + n}
}

// relate upserts one record, whose fields are the call's, and checks its outcome and what changed.
func (a *app) relate(record integrations.Record, fields []string, want integrations.Outcome, changed ...string) integrations.Result {
	a.Helper()
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{record}, fields)
	Must(a, err)
	Equal(a, results[0].Outcome, want)
	if want != stale && want != skipped {
		Equal(a, slices.Sorted(slices.Values(results[0].Changed)), slices.Sorted(slices.Values(changed)))
	}
	return results[0]
}

// putFilm is relate for a filmRecord.
func (a *app) putFilm(id string, related relations, want integrations.Outcome, changed ...string) integrations.Result {
	a.Helper()
	return a.relate(filmRecord(id, related), title, want, changed...)
}

// tryFilms upserts the titles of films, and returns the call's error.
func (a *app) tryFilms(records ...integrations.Record) error {
	return errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, records, title))
}

// blamesRecord checks that err is a RecordError for one top-level record.
func (a *app) blamesRecord(err error, index int, id string) {
	a.Helper()
	blamed, ok := errors.AsType[*integrations.RecordError](err)
	if !ok {
		a.Fatalf("got error %v, want a RecordError", err)
	}
	Equal(a, []any{blamed.Index, blamed.ExternalID}, []any{index, id})
}

// A filmView holds the names of a film's related rows. It shows parents even if they are soft-deleted.
type filmView struct{ Director, Studio, Prequel, Genres, Scenes, Poster string }

// viewFilm reads the relations of a film with plain SQL.
func (a *app) viewFilm(id string) filmView {
	a.Helper()
	key := resolve[Film](a, id).ID
	return filmView{
		Director: a.sortedTexts("SELECT d.name FROM films f JOIN directors d ON d.id = f.director_id WHERE f.id = ?", key),
		Studio:   a.sortedTexts("SELECT COALESCE(s.name, 'no row') FROM films f LEFT JOIN studios s ON s.id = f.studio_id WHERE f.id = ? AND f.studio_id IS NOT NULL", key),
		Prequel:  a.sortedTexts("SELECT p.title FROM films f JOIN films p ON p.id = f.prequel_id WHERE f.id = ?", key),
		Genres:   a.sortedTexts("SELECT COALESCE(g.name, 'no row') FROM film_genres l LEFT JOIN genres g ON g.id = l.genre_id WHERE l.film_id = ?", key),
		Scenes:   a.sortedTexts("SELECT name FROM scenes WHERE film_id = ? AND deleted_at IS NULL", key),
		Poster:   a.sortedTexts("SELECT name FROM posters WHERE film_id = ?", key),
	}
}

// sortedTexts returns a query's first column, sorted and joined by spaces.
func (a *app) sortedTexts(query string, args ...any) string {
	a.Helper()
	texts := Column[string](a, a.db, query, args...)
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

// cinemaRows returns every row of filmTables, to show that a call wrote nothing.
func (a *app) cinemaRows() []string {
	a.Helper()
	var lines []string
	for _, table := range filmTables {
		var rows []map[string]any
		Must(a, a.db.Table(table).Find(&rows).Error)
		for _, row := range rows {
			lines = append(lines, fmt.Sprint(table, row))
		}
	}
	slices.Sort(lines)
	return lines
}
