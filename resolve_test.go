package integrations_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

type Author struct {
	ID    uint
	Name  string
	Posts []Post
}

type Post struct {
	ID       uint
	Title    string
	AuthorID *uint
	Author   *Author
}

// found returns the sorted IDs that resolve to a Ticket through db.
func (a *app) found(db *gorm.DB, ids ...string) []string {
	a.Helper()
	var rows map[string]*Ticket
	Must(a, a.in.ResolveMappings(a.ctx, db, ids, &rows))
	return slices.Sorted(maps.Keys(rows))
}

func TestResolveReplacesItsDestination(t *testing.T) {
	each(t, func(a *app) {
		one, two := a.put("1", "a", created), a.put("2", "", created)
		dest := *one
		Must(a, a.in.ResolveMapping(a.ctx, a.db, "2", &dest))
		Equal(a, &dest, two)
		Fails(a, a.in.ResolveMapping(a.ctx, a.db, "3", &dest), gorm.ErrRecordNotFound)
		Equal(a, &dest, two)

		rows := map[string]*Ticket{"old": {}}
		Must(a, a.in.ResolveMappings(a.ctx, a.db, []string{"2", "1", "2", "3", "", "\xff", "\x00"}, &rows))
		Equal(a, rows, map[string]*Ticket{"1": one, "2": two})
		Must(a, a.in.ResolveMappings(a.ctx, a.db, nil, &rows))
		Equal(a, rows, map[string]*Ticket{})

		for _, dest := range []any{nil, rows, &map[string]Ticket{}, &map[int]*Ticket{}, &map[string]*int{}, (*map[string]*Ticket)(nil)} {
			Fails(a, a.in.ResolveMappings(a.ctx, a.db, []string{"1"}, dest), integrations.ErrInvalidModel)
		}
		Fails(a, errorOf(integrations.ResolveMany[*Ticket](a.ctx, a.db, a.in, nil)), integrations.ErrInvalidModel)
	})
}

func TestBatchLookUpsAreChunked(t *testing.T) {
	each(t, func(a *app) {
		records := numbered(1200, func(i int) *Ticket { return &Ticket{Title: fmt.Sprint("id", i)} })
		a.batch(records, title)

		log := &Log{}
		cold := a.Open(a.T, gorm.Config{Logger: log}, integrations.Plugin{})
		Equal(a, len(a.found(cold, externalIDs(records[:500])...)), 500)
		Equal(a, len(log.Statements()), 3) // the catalog and the recorded model, once, and the rows

		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.Open(a.T, gorm.Config{}, integrations.Plugin{}), a.in,
			externalIDs(numbered(70_000, func(int) *Ticket { return nil })))
		Must(a, err)
		list := slices.Collect(maps.Values(rows))
		ids, err := a.in.FindExternalIDs(a.ctx, a.db, list)
		Must(a, err)
		Equal(a, len(ids), 1200)
		for i, row := range list {
			Equal(a, ids[i], []string{row.Title})
			Equal(a, rows[row.Title], row)
		}
	})
}

func TestSeveralIDsForOneRow(t *testing.T) {
	each(t, func(a *app) {
		ticket, bare := a.put("z", "a", created), &Ticket{}
		a.create(bare)
		later := a.db.Session(&gorm.Session{NowFunc: func() time.Time { return time.Now().Add(time.Hour).Truncate(time.Hour).Add(time.Hour) }})
		Must(a, a.in.MapExternalID(a.ctx, a.db, "y", ticket))
		Must(a, a.in.MapExternalID(a.ctx, later, "b", ticket))
		Must(a, a.in.MapExternalID(a.ctx, later, "a", ticket))
		Must(a, a.integration("other").MapExternalID(a.ctx, a.db, "theirs", bare))

		id, err := a.in.FindExternalID(a.ctx, a.db, ticket)
		Must(a, err)
		Equal(a, id, "z")
		Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, bare)), gorm.ErrRecordNotFound)
		ids, err := a.in.FindExternalIDs(a.ctx, a.db.Where("title = 'none'"), []Ticket{*bare, *ticket})
		Must(a, err)
		Equal(a, ids, [][]string{nil, {"z", "y", "a", "b"}})
		Equal(a, a.found(a.db, "a", "z"), []string{"a", "z"})

		a.batch(tickets("a", "1", "b", "1", "z", "2", "y", "a"), title, updated, unchanged, updated, updated)
		Equal(a, a.ticket("a").Title, "a")

		for _, rows := range []any{nil, ticket, []*Ticket{nil}, []Ticket{{}}, []any{ticket}} {
			Fails(a, errorOf(a.in.FindExternalIDs(a.ctx, a.db, rows)), integrations.ErrInvalidModel)
		}
	})
}

func TestCallersConditionsNarrowAResolve(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "b", "3", "c", "4", "gone"), title)
		Must(a, a.db.Delete(a.ticket("4")).Error)
		all := []string{"1", "2", "3", "4"}
		isB := func(db *gorm.DB) *gorm.DB { return db.Where(&Ticket{Title: "b"}).Session(&gorm.Session{}) }

		Equal(a, a.found(a.db.Where("title <> ? AND created_at IS NOT NULL", "a"), all...), []string{"2", "3"})
		Equal(a, a.found(a.db.Scopes(isB), all...), []string{"2"})
		Equal(a, a.found(a.db.Unscoped().Order("title DESC"), all...), all)
		Equal(a, a.found(a.db.Where("title = 'a'").Or("title = 'b'"), "2", "3"), []string{"2"})
		Equal(a, a.found(a.db.Where("title = 'gone'\nor\ntitle = 'a'"), all...), []string{"1"})
		Equal(a, a.found(a.db.Model(&Contact{}), "1"), []string{"1"})
		Equal(a, a.on(a.db.Select("title")).ticket("1"), &Ticket{ID: 1, Title: "a"})
		Equal(a, a.on(a.db.Distinct("UPPER(title) AS title")).ticket("1"), &Ticket{ID: 1, Title: "A"})
		Equal(a, a.on(a.db.Omit("title")).ticket("1").Title, "")

		reused := a.db.Where("title <> 'c'")
		for range 2 {
			Equal(a, a.found(reused, all...), []string{"1", "2"})
		}
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, a.on(tx.Clauses(clause.Locking{Strength: "UPDATE"})).ticket("2").Title, "b")
			return nil
		}))
		for _, db := range []*gorm.DB{a.db.Limit(1), a.db.Table("contacts"), a.db.Group("title"), a.db.Raw("SELECT 1")} {
			Fails(a, a.in.ResolveMapping(a.ctx, db, "1", &Ticket{}), integrations.ErrInvalidDB)
		}
	})
}

func TestResolveLoadsAssociations(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Author{}, &Post{})
		author := &Author{Name: "ann"}
		a.upsert("ann", author, []string{"Name"}, created)
		a.upsert("signed", &Post{Title: "a", AuthorID: &author.ID}, title, created)
		a.upsert("anonymous", &Post{Title: "b"}, title, created)

		Equal(a, len(resolve[Author](a.on(a.db.Preload("Posts")), "ann").Posts), 1)
		for _, db := range []*gorm.DB{a.db.Preload("Author"), a.db.Joins("Author")} {
			posts, err := integrations.ResolveMany[Post](a.ctx, db, a.in, []string{"signed", "anonymous"})
			Must(a, err)
			Equal(a, posts, map[string]*Post{"signed": {1, "a", &author.ID, author}, "anonymous": {2, "b", nil, nil}})
		}
	})
}

func TestTextThatIsNoKeyFindsNoRow(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "a", created)
		for _, key := range []string{"1abc", "01", "1 ", "1.0", "abc", "1-1", "99999999999999999999"} {
			Must(a, a.db.Exec("UPDATE integration_mappings SET internal_id = ?", key).Error)
			a.misses("1")
			Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Ticket{})), []string{"1"})
			a.put("1", "b", created)
		}
		Equal(a, Count(a, a.db, "tickets WHERE title = 'a'"), 1)
	})
}
