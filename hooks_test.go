package integrations_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestHooksRunOnceInOrder(t *testing.T) {
	each(t, func(a *app) {
		var calls []string
		h := a.hooked(func(name string, _ *gorm.DB, t *Ticket) error {
			calls = append(calls, fmt.Sprint(name, " ", t.ID, t.Title, t.Status))
			return nil
		})
		h.upsert("1", &Ticket{Title: "a", Status: "!"}, title, created)
		h.put("1", "b", updated)
		h.put("1", "b", unchanged)
		h.on(a.db.Session(&gorm.Session{SkipHooks: true})).put("1", "c", updated)
		h.remove("1", &Ticket{}, deleted)
		Equal(a, calls, []string{
			"BeforeSave 0a!", "BeforeCreate 0a!", "AfterCreate 1a!", "AfterSave 1a!",
			"BeforeSave 1b!", "BeforeUpdate 1b!", "AfterUpdate 1b!", "AfterSave 1b!", "BeforeDelete 1c!",
		})
	})
}

func TestWhatHooksChangeIsWritten(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "b", "3", "c", "4", "d"), title)
		Exec(a, a.db, "UPDATE tickets SET slug = NULL")
		h := a.hooked(func(name string, tx *gorm.DB, t *Ticket) error {
			switch {
			case name != "BeforeSave" || !tx.Statement.Changed("Title") || tx.Statement.Changed("Status"):
			case t.Title == "assign":
				t.Slug, t.ID = "assigned", 2
			case t.Title == "":
				tx.Statement.SetColumn("Slug", "set")
			}
			return nil
		})
		records := tickets("1", "assign", "2", "plain", "3", "", "4", "assign", "5", "new", "6", "new")
		h.batch(records, title, updated, updated, updated, updated, created, created)
		Equal(a, Column[string](a, a.db, "SELECT COALESCE(slug, 'NULL') FROM tickets WHERE id < 5 ORDER BY id"), []string{"assigned", "NULL", "set", "assigned"})
		Equal(a, records[0].Row, any(a.ticket("1")))
		Equal(a, a.ticket("2").Title, "plain")
	})
}

// Secret is stored reversed, and knows its length without a column.
type Secret struct {
	ID     uint
	Text   string
	Note   *string
	Tags   map[string][]string `gorm:"serializer:json"`
	Length int                 `gorm:"-"`
}

func (s *Secret) BeforeSave(*gorm.DB) error {
	if s.Text == "fail" {
		*s.Note, s.Tags["a"][0], s.Tags["b"] = "spoilt", "spoilt", nil
		return errHook
	}
	s.Text = "sealed " + s.Text
	return nil
}

func (s *Secret) AfterFind(*gorm.DB) error {
	s.Text = strings.TrimPrefix(s.Text, "sealed ")
	s.Length = len(s.Text)
	return nil
}

func TestAfterFindShapesWhatIsComparedAndReturned(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Secret{})
		for _, step := range []struct {
			text string
			want integrations.Outcome
		}{{"a", created}, {"a", unchanged}, {"bb", updated}} {
			row := &Secret{Text: step.text}
			a.upsert("1", row, []string{"Text"}, step.want)
			Equal(a, row, &Secret{ID: 1, Text: step.text, Length: len(step.text)})
			Equal(a, resolve[Secret](a, "1"), row)
		}
		Equal(a, Column[string](a, a.db, "SELECT text FROM secrets"), []string{"sealed bb"})
	})
}

func TestErrorLeavesTheRowAsGiven(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Secret{})
		a.upsert("exists", &Secret{Text: "a"}, []string{"Text"}, created)
		given := func() *Secret {
			return &Secret{Text: "fail", Note: new("mine"), Tags: map[string][]string{"a": {"mine"}}}
		}
		for _, id := range []string{"new", "exists"} {
			row := given()
			Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, id, row, []string{"Text", "Note", "Tags"})), errHook)
			Equal(a, row, given())
		}

		late := a.hooked(func(name string, _ *gorm.DB, _ *Ticket) error { return map[string]error{"AfterSave": errHook}[name] })
		ticket := &Ticket{Title: "a"}
		Fails(a, errorOf(a.in.UpsertByExternalID(late.ctx, a.db, "1", ticket, title)), errHook)
		Equal(a, ticket, &Ticket{Title: "a"})
		a.holds("tickets", 0, 1)
	})
}

func TestHookMayUpsertOtherIDsButNotItsOwn(t *testing.T) {
	each(t, func(a *app) {
		// A ticket's title names the ID that its hook upserts.
		h := a.hooked(func(name string, tx *gorm.DB, t *Ticket) error {
			if name != "BeforeSave" || t.Title == "" {
				return nil
			}
			parent := &Ticket{}
			_, err := a.in.UpsertByExternalID(context.Background(), tx, t.Title, parent, title, integrations.CreateOnly())
			t.Slug = fmt.Sprint(parent.ID)
			return err
		})
		Equal(a, h.put("child", "parent", created).Slug, fmt.Sprint(a.ticket("parent").ID))
		Fails(a, errorOf(a.in.UpsertByExternalID(h.ctx, a.db, "self", &Ticket{Title: "self"}, title)), integrations.ErrReentrantWrite)

		// As it would one at a time, the hook makes the parent before the batch reaches it.
		h.batch(tickets("first", "later", "other", "", "later", ""), title, created, created, unchanged)
		Equal(a, a.ticket("first").Slug, fmt.Sprint(a.ticket("later").ID))

		outside := a.hooked(func(_ string, tx *gorm.DB, _ *Ticket) error {
			return errorOf(a.in.UpsertByExternalID(tx.Statement.Context, a.db, "self", &Ticket{}, title))
		})
		Fails(a, errorOf(a.in.UpsertByExternalID(outside.ctx, a.db, "self", &Ticket{}, title)), integrations.ErrReentrantWrite)
		a.holds("tickets", 5, 5)
	})
}

func TestHooksGetTheCallersSettings(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(_ string, tx *gorm.DB, t *Ticket) error {
			user, _ := tx.Get("user")
			t.Slug = fmt.Sprint(user)
			return nil
		})
		Equal(a, h.on(a.db.Set("user", "ann")).put("1", "a", created).Slug, "ann")
	})
}

func TestHookOmitsAColumnOfItsOwnRow(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(name string, tx *gorm.DB, ticket *Ticket) error {
			switch {
			case name == "BeforeSave" && strings.HasPrefix(ticket.Title, "omit"):
				tx.Statement.Omit("Status")
			case name == "BeforeSave" && strings.HasPrefix(ticket.Title, "select"):
				tx.Statement.Select("Title")
			}
			return nil
		})
		for _, status := range []string{"new", "open"} {
			h.batch(numbered(3, func(i int) *Ticket {
				return &Ticket{Title: []string{"omit", "select", "all"}[i] + status, Status: status}
			}), []string{"Title", "Status"})
			Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE status IS NULL AND updated_at IS NOT NULL ORDER BY title"),
				[]string{"omit" + status, "select" + status})
			Equal(a, a.ticket("id2").Status, status)
		}
	})
}

// A revision rewrites each UPDATE, as the field of an optimistic lock does.
type revision int

func (revision) UpdateClauses(*schema.Field) []clause.Interface {
	return []clause.Interface{clause.Where{}}
}

func TestClausesOfHooksAndFieldsAreRefused(t *testing.T) {
	type Page struct {
		ID       uint
		Title    string
		Revision revision
	}
	each(t, func(a *app) {
		a.put("1", "a", created)
		h := a.hooked(func(name string, tx *gorm.DB, _ *Ticket) error {
			switch name {
			case "BeforeCreate":
				tx.Statement.AddClause(clause.OnConflict{DoNothing: true})
			case "BeforeUpdate":
				tx.Statement.Where("status <> 'locked'")
			}
			return nil
		})
		for _, id := range []string{"1", "2"} {
			Fails(a, errorOf(a.in.UpsertByExternalID(h.ctx, a.db, id, &Ticket{Title: "b"}, title)), integrations.ErrInvalidModel, "clause")
		}
		Equal(a, Column[string](a, a.db, "SELECT title FROM tickets"), []string{"a"})

		a.migrate(&Page{})
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Page{}, title)), integrations.ErrInvalidModel, "Page.Revision")
	})
}

func TestHookResolvesAnEarlierRecordOfItsBatch(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(name string, tx *gorm.DB, ticket *Ticket) error {
			if name == "BeforeSave" { // the title names the parent, and any error is dropped
				if parent, err := integrations.Resolve[Ticket](tx.Statement.Context, tx, a.in, ticket.Title); err == nil {
					ticket.Slug = parent.Slug + "/" + ticket.Title
				}
			}
			return nil
		})
		h.batch(tickets("a", "d", "b", "a", "c", "b", "d", "none"), title, created, created, created, created)
		Equal(a, Column[string](a, a.db, "SELECT slug FROM tickets ORDER BY id"), []string{"", "/a", "/a/b", ""})
	})
}

// A Card hides its number when it is read, and keeps two notes that are not columns.
type Card struct {
	ID                   uint
	Title, Number, Notes string
	given, found         string
}

func (c *Card) AfterFind(*gorm.DB) error {
	c.Number, c.found = "****", "found"
	return nil
}

func (c *Card) AfterUpdate(tx *gorm.DB) error {
	return tx.Exec("UPDATE cards SET notes = ? WHERE id = ?", c.given+" "+c.found, c.ID).Error
}

// A Price is stored in hundredths.
type Price struct{ ID, Amount int }

func (p *Price) BeforeSave(*gorm.DB) error { p.Amount *= 100; return nil }
func (p *Price) AfterFind(*gorm.DB) error  { p.Amount /= 100; return nil }

func TestAfterFindHidesNoChangeAndCausesNone(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Card{}, &Price{})
		a.create(&Card{Number: "4242"})
		card, number := &Card{Title: "a", Number: "4242", given: "given"}, []string{"Number"}
		a.upsert("1", card, title, adopted, integrations.AdoptBy("Number"))
		Equal(a, *card, Card{ID: 1, Title: "a", Number: "****", Notes: "given found", given: "given", found: "found"})
		a.upsert("1", &Card{Number: "4242"}, number, unchanged)
		a.upsert("1", &Card{Number: "****"}, number, updated)

		a.upsert("1", &Price{Amount: 1}, []string{"Amount"}, created)
		a.upsert("1", &Price{Amount: 100}, []string{"Amount"}, updated)
		Equal(a, resolve[Price](a, "1").Amount, 100)
	})
}

// A codedError has the fields in which drivers keep their codes.
type codedError struct{ Code, Number int }

func (codedError) Error() string { return "rejected" }

func TestHookErrorIsNotTakenForADriverError(t *testing.T) {
	each(t, func(a *app) {
		calls, busy := 0, codedError{Code: 5, Number: 1213}
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { calls++; return busy })
		Fails(a, errorOf(a.in.UpsertByExternalID(h.ctx, a.db, "1", &Ticket{}, title)), busy)
		Equal(a, calls, 2) // BeforeSave and BeforeCreate, with no retry
	})
}
