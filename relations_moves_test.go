package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestChildMovesWithinACallThatRejectsAnotherRecord(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("giver", wholeFilm("1"), created)
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{
			filmRecord("giver", relations{"Scenes": nil, "Poster": nil}),
			filmRecord("bad", relations{"Director": bareRefs("unknown")}),
			filmRecord("taker", relations{"Scenes": bareRefs("s1"), "Poster": bareRefs("p1")}),
		}, title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{updated, 0, created})
		Equal(a, a.viewFilm("taker"), filmView{Scenes: "s1", Poster: "p1"})
	})
}

func TestHasOneChildMovesWhileItsOwnerGetsAnother(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("giver", relations{"Poster": withNames[Poster]("p1")}, created)
		a.batch([]integrations.Record{
			filmRecord("giver", relations{"Poster": withNames[Poster]("p2")}),
			filmRecord("taker", relations{"Poster": bareRefs("p1")}),
		}, title)
		Equal(a, a.viewFilm("giver"), filmView{Poster: "p2"})
		Equal(a, a.viewFilm("taker"), filmView{Poster: "p1"})
	})
}

// A Binder has both ends of one association with itself, and deletes for good.
type Binder struct {
	ID       uint
	Name     string
	Remark   string
	ParentID *uint
	Parent   *Binder
	Children []Binder `gorm:"foreignKey:ParentID"`
}

// namedRecord returns a record that upserts its ID as its Name.
func namedRecord[T any](id string, related relations) integrations.Record {
	record := withNames[T](id)[0]
	record.Related = related
	return record
}

func TestChildThatNamesAnotherParentKeepsItsRow(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Binder{})
		a.relate(namedRecord[Binder]("giver", relations{"Children": withNames[Binder]("child")}), nil, created)
		Exec(a, a.db, "UPDATE binders SET remark = 'local'")
		a.batch([]integrations.Record{
			namedRecord[Binder]("taker", nil),
			namedRecord[Binder]("child", relations{"Parent": bareRefs("taker")}),
			namedRecord[Binder]("giver", relations{"Children": nil}),
		}, nil, created, updated, unchanged)
		Equal(a, resolve[Binder](a, "child").Remark, "local")
	})
}

// An Agenda keeps two associations in one table.
type Agenda struct {
	ID   uint
	Name string
	Open []Chore `gorm:"polymorphic:Owner;polymorphicValue:open"`
	Done []Chore `gorm:"polymorphic:Owner;polymorphicValue:done"`
}

type Chore struct {
	ID        uint
	Name      string
	OwnerID   uint
	OwnerType string
}

func TestChildThatMovesToAnotherAssociationKeepsItsRow(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Agenda{}, &Chore{})
		a.relate(namedRecord[Agenda]("a", relations{"Open": withNames[Chore]("c")}), nil, created)
		a.relate(namedRecord[Agenda]("a", relations{"Open": nil, "Done": bareRefs("c")}), nil, updated, "Open", "Done")
		Equal(a, a.sortedTexts("SELECT owner_type FROM chores"), "done")
	})
}

// A Kanban has lanes, which take their slips with them when they are deleted.
type Kanban struct {
	ID    uint
	Name  string
	Lanes []KanbanLane
}

type KanbanLane struct {
	ID       uint
	Name     string
	KanbanID uint
	Slips    []KanbanSlip `gorm:"constraint:OnDelete:CASCADE"`
}

type KanbanSlip struct {
	ID           uint
	Name         string
	KanbanLaneID uint
}

func TestChildMovesOutOfAnOwnerThatIsDropped(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Kanban{}, &KanbanLane{}, &KanbanSlip{})
		withSlipIn := func(lane string) integrations.Record {
			return namedRecord[Kanban]("k", relations{"Lanes": {namedRecord[KanbanLane](lane, relations{"Slips": withNames[KanbanSlip]("s")})}})
		}
		a.relate(withSlipIn("giver"), nil, created)
		key := resolve[KanbanSlip](a, "s").ID
		a.relate(withSlipIn("taker"), nil, updated, "Lanes")
		Equal(a, *resolve[KanbanSlip](a, "s"), KanbanSlip{ID: key, Name: "s", KanbanLaneID: resolve[KanbanLane](a, "taker").ID})
	})
}
