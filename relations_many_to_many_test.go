package integrations_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestManyToManyStoresExactlyTheListedLinks(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("other", relations{"Genres": rowsOnly[Genre]("g1", "g2", "g3")}, created)
		a.putFilm("f", relations{"Genres": bareRefs("g1", "g2")}, created)
		a.putFilm("f", relations{"Genres": bareRefs("g2", "g1", "g2")}, unchanged)
		for _, ids := range []string{"g1 g2 g3", "g1 g3", "g2 g3", ""} {
			a.putFilm("f", relations{"Genres": bareRefs(strings.Fields(ids)...)}, updated, "Genres")
			Equal(a, a.viewFilm("f").Genres, ids)
		}
		a.putFilm("f", relations{"Genres": nil}, unchanged)
		Equal(a, a.viewFilm("other").Genres, "g1 g2 g3")
		a.holds("genres", 3, 5)
	})
}

func TestRelatedResultsFollowTheOrderOfTheirRecords(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Genre]("g1", "g3"), []string{"Name"})
		genres := slices.Concat(withName[Genre]("g3", "renamed", 0), withNames[Genre]("g2"), bareRefs("g1"), withNames[Genre]("g2"))
		result := a.putFilm("f", relations{"Genres": genres}, created)
		Equal(a, outcomes(result.Related["Genres"]), []integrations.Outcome{updated, created, unchanged, unchanged})
		Equal(a, a.viewFilm("f").Genres, "g1 g2 renamed")
	})
}

func TestLinksAndChildrenDroppedUpstreamGoAndLocalOnesStay(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f", relations{"Genres": withNames[Genre]("g1", "g2"), "Scenes": withNames[Scene]("s1", "s2")}, created)
		film := resolve[Film](a, "f")
		theirGenre, theirScene := &Genre{Name: "theirs"}, &Scene{Name: "theirs", FilmID: film.ID}
		other := a.integration("other")
		// The other integration uses the IDs that this one is about to drop.
		Must(a, errorOf(other.UpsertByExternalID(a.ctx, a.db, "g2", theirGenre, []string{"Name"})))
		Must(a, errorOf(other.UpsertByExternalID(a.ctx, a.db, "s2", theirScene, []string{"Name"})))
		localGenre := &Genre{Name: "local"}
		a.create(localGenre, &Scene{Name: "local", FilmID: film.ID})
		Must(a, a.db.Exec("INSERT INTO film_genres (film_id, genre_id) VALUES (?, ?), (?, ?)", film.ID, localGenre.ID, film.ID, theirGenre.ID).Error)

		a.putFilm("f", relations{"Genres": bareRefs("g1", "g2"), "Scenes": bareRefs("s1", "s2")}, unchanged)
		a.putFilm("f", relations{"Genres": bareRefs("g1"), "Scenes": bareRefs("s1")}, updated, "Genres", "Scenes")
		Equal(a, a.viewFilm("f"), filmView{Genres: "g1 local theirs", Scenes: "local s1 theirs"})
		Equal(a, resolve[Genre](a, "g2").Name, "g2")
		Fails(a, errorOf(integrations.Resolve[Scene](a.ctx, a.db, a.in, "s2")), gorm.ErrRecordNotFound)
	})
}

func TestTwoIDsOfOneRowMakeOneLink(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch(rowsOnly[Genre]("g"), []string{"Name"})
		Must(a, a.in.MapExternalID(a.ctx, a.db, "alias", resolve[Genre](a, "g")))
		a.putFilm("f", relations{"Genres": bareRefs("g", "alias")}, created)
		a.putFilm("f", relations{"Genres": bareRefs("alias")}, unchanged)
		Equal(a, a.viewFilm("f").Genres, "g")
	})
}

func TestManyToManyFromTheOtherSide(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", relations{"Genres": rowsOnly[Genre]("g1", "g2")}, created)
		a.putFilm("f2", nil, created)
		a.relate(integrations.Record{ExternalID: "g1", Row: &Genre{}, Related: relations{"Films": bareRefs("f2")}}, nil, updated, "Films")
		Equal(a, []string{a.viewFilm("f1").Genres, a.viewFilm("f2").Genres}, []string{"g2", "g1"})
	})
}

func TestManyToManyWithItself(t *testing.T) {
	type Critic struct {
		ID      uint
		Name    string
		Follows []*Critic `gorm:"many2many:critic_follows"`
	}
	each(t, func(a *app) {
		a.migrate(&Critic{})
		critic := func(id string, follows ...string) integrations.Record {
			return integrations.Record{ExternalID: id, Row: &Critic{Name: id}, Related: relations{"Follows": bareRefs(follows...)}}
		}
		followed := func(id string) string {
			return a.sortedTexts("SELECT c.name FROM critic_follows l JOIN critics c ON c.id = l.follow_id WHERE l.critic_id = ?", resolve[Critic](a, id).ID)
		}
		a.batch([]integrations.Record{critic("x", "y", "z"), critic("y", "x"), critic("z", "z")}, []string{"Name"}, created, created, created)
		Equal(a, []string{followed("x"), followed("y"), followed("z")}, []string{"y z", "x", "z"})

		a.relate(critic("x", "z"), nil, updated, "Follows")
		Equal(a, []string{followed("x"), followed("y"), followed("z")}, []string{"z", "x", "z"})
		a.holds("critics", 3, 3)
	})
}

// A Revue is linked to its performers by a join model.
type Revue struct {
	ID         uint
	Title      string
	Performers []Performer `gorm:"many2many:castings"`
}

type Performer struct {
	ID   uint
	Name string
}

// A Casting deletes softly, so a link that returns meets its own old key.
type Casting struct {
	RevueID     uint `gorm:"primaryKey;autoIncrement:false"`
	PerformerID uint `gorm:"primaryKey;autoIncrement:false"`
	Role        string
	CreatedAt   time.Time
	DeletedAt   gorm.DeletedAt
}

func (c *Casting) BeforeCreate(tx *gorm.DB) error {
	c.Role = "chorus"
	return runFilmHook(tx, "BeforeCreate casting")
}

func revueRecord(performers ...string) integrations.Record {
	return integrations.Record{ExternalID: "r", Row: &Revue{}, Related: relations{"Performers": rowsOnly[Performer](performers...)}}
}

// eachRevue runs test on every database, with join as the join model of Revue.
func eachRevue(t *testing.T, join any, test func(a *app)) {
	t.Helper()
	each(t, func(a *app) {
		Must(a, a.db.SetupJoinTable(&Revue{}, "Performers", join))
		a.migrate(&Performer{}, &Revue{})
		test(a)
	})
}

func TestJoinModelRunsItsHooksAndKeepsItsColumns(t *testing.T) {
	eachRevue(t, &Casting{}, func(a *app) {
		a.relate(revueRecord("p1", "p2"), title, created)
		Equal(a, Count(a, a.db, "castings WHERE role = 'chorus' AND created_at > '2001-01-01'"), 2)

		Exec(a, a.db, "UPDATE castings SET role = 'lead'")
		a.relate(revueRecord("p1", "p2", "p3"), title, updated, "Performers")
		Equal(a, a.sortedTexts("SELECT role FROM castings"), "chorus lead lead")

		refusing := a.refusingEvent("BeforeCreate casting")
		_, err := a.in.UpsertManyByExternalID(refusing.ctx, a.db, []integrations.Record{revueRecord("p4")}, title)
		Fails(a, err, errHook)
		a.blamesRecord(err, 0, "r")
		Equal(a, Count(a, a.db, "castings WHERE deleted_at IS NULL"), 3)
		a.holds("performers", 3, 4)
	})
}

func TestJoinModelDeletesSoftlyAndALinkCanReturn(t *testing.T) {
	eachRevue(t, &Casting{}, func(a *app) {
		cast := func() string {
			return a.sortedTexts("SELECT p.name FROM castings c JOIN performers p ON p.id = c.performer_id WHERE c.deleted_at IS NULL")
		}
		a.relate(revueRecord("p1", "p2"), title, created)
		Must(a, a.db.Transaction(func(tx *gorm.DB) error { // where the links are read with a lock
			a.on(tx).relate(revueRecord("p1"), title, updated, "Performers")
			return nil
		}))
		Equal(a, cast(), "p1")
		Equal(a, Count(a, a.db, "castings"), 2)
		a.relate(revueRecord("p1"), title, unchanged)

		a.relate(revueRecord("p1", "p2"), title, updated, "Performers")
		Equal(a, cast(), "p1 p2")
		a.relate(revueRecord("p1", "p2"), title, unchanged)
	})
}

func TestJoinModelWithAKeyOfItsOwn(t *testing.T) {
	type Booking struct {
		ID          uint
		RevueID     uint
		PerformerID uint
	}
	eachRevue(t, &Booking{}, func(a *app) {
		a.relate(revueRecord("p1", "p2", "p1"), title, created)
		first := Column[uint](a, a.db, "SELECT id FROM bookings WHERE performer_id = ?", resolve[Performer](a, "p1").ID)

		a.relate(revueRecord("p3", "p1"), title, updated, "Performers")
		Equal(a, a.sortedTexts("SELECT p.name FROM bookings b JOIN performers p ON p.id = b.performer_id"), "p1 p3")
		Equal(a, Column[uint](a, a.db, "SELECT id FROM bookings WHERE performer_id = ?", resolve[Performer](a, "p1").ID), first)
	})
}
