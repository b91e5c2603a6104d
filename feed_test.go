package integrations_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// feedDeletes returns a record that deletes each of the IDs.
func feedDeletes(model any, ids ...string) []integrations.Record {
	records := make([]integrations.Record, len(ids))
	for i, id := range ids {
		records[i] = integrations.Record{ExternalID: id, Row: model, Deleted: true}
	}
	return records
}

// feedStatements applies a page and returns the number of statements that it took.
func feedStatements(a *app, page []integrations.Record, fields []string) int {
	a.Helper()
	a.log.Statements()
	a.batch(page, fields)
	return len(a.log.Statements())
}

func TestRecordsFieldsReplaceTheCalls(t *testing.T) {
	each(t, func(a *app) {
		a.batch(numbered(3, func(int) *Ticket { return &Ticket{Title: "old", Status: "old", Slug: "old"} }), title)
		page := numbered(4, func(int) *Ticket { return &Ticket{Title: "new", Status: "new"} })
		page[1].Fields = []string{"Status"}
		page[2].Fields = []string{"slug"}
		page[3].Fields = []string{"Status"}
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, page, title)
		Must(a, err)
		Equal(a, results, []integrations.Result{
			{Outcome: updated, Changed: []string{"Title"}},
			{Outcome: updated, Changed: []string{"Status"}},
			{Outcome: updated, Changed: []string{"Slug"}},
			{Outcome: created},
		})
		// A create writes the whole struct, whatever is listed.
		for i, want := range [][]string{{"new", "old", "old"}, {"old", "new", "old"}, {"old", "old", ""}, {"new", "new", ""}} {
			row := a.ticket(page[i].ExternalID)
			Equal(a, []string{row.Title, row.Status, row.Slug}, want)
			Equal(a, page[i].Row, any(row))
		}
	})
}

func TestFeedAppliesUpsertsAndDeletesInOrder(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&bareTicket{})
		for _, model := range twinModels {
			back := map[string]integrations.Outcome{"tickets": restored, "bare_tickets": created}[model.table]
			a.batch([]integrations.Record{
				{ExternalID: "returns", Row: model.row("first", ""), Version: 1},
				{ExternalID: "unseen", Row: model.blank(), Version: 5, Deleted: true},
				{ExternalID: "returns", Row: model.blank(), Version: 2, Deleted: true},
				{ExternalID: "unseen", Row: model.row("late", ""), Version: 4},
				{ExternalID: "returns", Row: model.row("replayed", ""), Version: 2},
				{ExternalID: "returns", Row: model.row("second", ""), Version: 3},
				{ExternalID: "returns", Row: model.blank(), Version: 2, Deleted: true},
				{ExternalID: "goes", Row: model.row("brief", "")},
				{ExternalID: "goes", Row: model.blank(), Deleted: true},
				{ExternalID: "goes", Row: model.blank(), Deleted: true},
			}, title, created, deleted, deleted, stale, stale, back, stale, created, deleted, deleted)

			var live []string
			Must(a, a.db.Model(model.blank()).Pluck("title", &live).Error)
			Equal(a, live, []string{"second"})
			row := model.blank()
			Must(a, a.in.ResolveMapping(a.ctx, a.db, "returns", row))
			Equal(a, asTicket(row).Title, "second")
			Fails(a, a.in.ResolveMapping(a.ctx, a.db, "goes", row), gorm.ErrRecordNotFound)
		}
		a.holds("tickets", 2, 6)
		a.holds("bare_tickets", 1, 6)
	})
}

func TestRowOfADeletedRecordOnlyTellsTheModel(t *testing.T) {
	each(t, func(a *app) {
		a.put("goes", "a", created)
		bystander := a.put("stays", "b", created)
		model := &Ticket{ID: bystander.ID, Title: "ignored"}
		a.batch(feedDeletes(model, "goes", "unseen"), nil, deleted, deleted)
		Equal(a, model, &Ticket{ID: bystander.ID, Title: "ignored"})
		Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NOT NULL"), []string{"a"})
		Equal(a, a.ticket("stays"), bystander)
	})
}

func TestUpsertOptionsDoNotHoldBackADelete(t *testing.T) {
	each(t, func(a *app) {
		for _, option := range []integrations.Option{
			integrations.CreateOnly(), integrations.UpdateOnly(), integrations.RestoreDeleted(), integrations.AdoptBy("Title"), integrations.Partial(),
		} {
			Exec(a, a.db, "DELETE FROM tickets", "DELETE FROM integration_mappings")
			a.put("mapped", "a", created)
			a.create(&Ticket{Title: "local"})
			results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, feedDeletes(&Ticket{Title: "local"}, "mapped", "unseen"), title, option)
			Must(a, err)
			Equal(a, outcomes(results), []integrations.Outcome{deleted, deleted})
			Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NULL"), []string{"local"})
		}
	})
}

func TestFeedPassesOnTheUniqueValueOfADeletedRow(t *testing.T) {
	each(t, func(a *app) {
		a.upsert("old", &Contact{Email: "x"}, email, created)
		page := append(feedDeletes(&Contact{}, "old"), integrations.Record{ExternalID: "new", Row: &Contact{Email: "x"}})
		a.batch(page, email, deleted, created)
		Equal(a, resolve[Contact](a, "new").Email, "x")
		a.holds("contacts", 1, 2)
	})
}

func TestFeedDeletesASharedRowWithItsLastID(t *testing.T) {
	each(t, func(a *app) {
		row := a.put("1", "shared", created)
		Must(a, errors.Join(a.in.MapExternalID(a.ctx, a.db, "2", row), a.in.MapExternalID(a.ctx, a.db, "3", row)))
		h, deletes := a.counting("BeforeDelete")
		h.batch(feedDeletes(&Ticket{}, "3", "1", "2"), nil, integrations.Detached, integrations.Detached, deleted)
		Equal(a, deletes.Load(), 1)
		Equal(a, Count(a, a.db, "tickets WHERE deleted_at IS NULL"), 0)
	})
}

// A feedMemo records its own hard delete as a Contact, and cannot be deleted if its text is "kept".
type feedMemo struct {
	ID   uint
	Text string
}

func (m *feedMemo) AfterDelete(tx *gorm.DB) error {
	if m.Text == "kept" {
		return errHook
	}
	var left int64
	if err := tx.Model(&feedMemo{}).Where("id = ?", m.ID).Count(&left).Error; err != nil {
		return err
	}
	return tx.Create(&Contact{Email: m.Text, Name: fmt.Sprint(left, " left")}).Error
}

func TestDeletesOfAFeedRunTheirHooks(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "b", "3", "c"), title)
		a.put("newer", "d", created, at(9))
		var calls []string
		h := a.hooked(func(name string, _ *gorm.DB, t *Ticket) error {
			calls = append(calls, name+" "+t.Title)
			return nil
		})
		page := feedDeletes(&Ticket{}, "newer", "1", "3", "1", "unseen")
		page[0].Version = 8
		h.batch(page, nil, stale, deleted, deleted, deleted, deleted)
		slices.Sort(calls)
		Equal(a, calls, []string{"BeforeDelete a", "BeforeDelete c"})
	})
}

func TestFailingDeleteHookIsItsRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&feedMemo{})
		a.batch(numbered(3, func(i int) *feedMemo { return &feedMemo{Text: []string{"a", "kept", "c"}[i]} }), []string{"Text"})
		page := feedDeletes(&feedMemo{}, "id0", "id1", "id2")

		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, page, nil)), errHook, `record 1 (external ID "id1")`)
		Equal(a, []int{Count(a, a.db, "feed_memos"), Count(a, a.db, "contacts")}, []int{3, 0})

		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, page, nil, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{deleted, 0, deleted})
		Fails(a, results[1].Err, errHook)
		Equal(a, Column[string](a, a.db, "SELECT email FROM contacts WHERE name = '0 left' ORDER BY email"), []string{"a", "c"})
		Equal(a, resolve[feedMemo](a, "id1").Text, "kept")
		a.holds("feed_memos", 1, 3)
	})
}

func TestDeleteThatBreaksAForeignKeyIsItsRecordsFault(t *testing.T) {
	type Call struct {
		ID        uint
		ContactID uint
		Contact   *Contact
	}
	each(t, func(a *app) {
		a = a.on(a.With(a.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)")).Open(a.T, gorm.Config{}, integrations.Plugin{}))
		a.migrate(&Call{})
		contacts := numbered(3, func(i int) *Contact { return &Contact{Email: fmt.Sprint(i)} })
		a.batch(contacts, email)
		a.create(&Call{ContactID: contacts[1].Row.(*Contact).ID})
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, feedDeletes(&Contact{}, "id0", "id1", "id2"), nil, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{deleted, 0, deleted})
		Fails(a, results[1].Err, nil, "id1")
		Equal(a, resolve[Contact](a, "id1").Email, "1")
		a.holds("contacts", 1, 3)
	})
}

func TestStatementsOfAFeedDoNotGrowWithItsRecords(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&bareTicket{})
		for _, model := range twinModels {
			records := make([]integrations.Record, 500)
			for i := range records {
				records[i] = integrations.Record{ExternalID: fmt.Sprint(i), Row: model.row("old", "old")}
			}
			a.batch(records[:400], title)

			// The first 400 are two kinds of patch and deletes in turn, and the rest are creates.
			for i := range records {
				records[i].Row, records[i].Version = model.row("new", "new"), int64(i+1)
				switch {
				case i%3 == 0:
					records[i].Fields = title
				case i%3 == 1 || i >= 400:
					records[i].Fields = []string{"Status"}
				default:
					records[i].Deleted = true
				}
			}
			if n := feedStatements(a, records, nil); n > 30 {
				a.Fatalf("%d statements for a mixed page of 500 %s", n, model.table)
			}
			Equal(a, Count(a, a.db, model.table+" WHERE title = 'new' OR status = 'new'"), 367)

			if n := feedStatements(a, feedDeletes(model.blank(), externalIDs(records)...), nil); n > 15 {
				a.Fatalf("%d statements to delete 500 %s", n, model.table)
			}
			var live int64
			Must(a, a.db.Model(model.blank()).Count(&live).Error)
			Equal(a, live, 0)
		}
	})
}

func TestFeedWithManyFieldLists(t *testing.T) {
	type Profile struct {
		ID                                       uint
		A, B, C, D, E, F, G, H, I, J, K, L, M, N int64
	}
	const names = "ABCDEFGHIJKLMN"
	var lists [][]string // the 91 pairs
	for i, first := range names {
		for _, second := range names[i+1:] {
			lists = append(lists, []string{string(first), string(second)})
		}
	}
	set := func(p *Profile, fields []string, value int64) *Profile {
		for _, name := range fields {
			reflect.ValueOf(p).Elem().FieldByName(name).SetInt(value)
		}
		return p
	}
	each(t, func(a *app) {
		a.migrate(&Profile{})
		records := numbered(500, func(int) *Profile { return &Profile{} })
		a.batch(records, []string{"A"})
		want := map[string]*Profile{}
		for _, r := range records {
			want[r.ExternalID] = r.Row.(*Profile)
		}
		// page returns 500 events for the given number of IDs, and applies each to want.
		random, version := rand.New(rand.NewPCG(1, 2)), int64(0)
		page := func(ids int) (events []integrations.Record) {
			for _, i := range random.Perm(500) {
				version++
				id, fields := fmt.Sprint("id", i%ids), lists[i%len(lists)]
				events = append(events, integrations.Record{ExternalID: id, Row: set(&Profile{}, fields, version), Version: version, Fields: fields})
				set(want[id], fields, version)
			}
			return events
		}
		if n := feedStatements(a, page(500), nil); n > 2*len(lists)+15 {
			a.Fatalf("%d statements for %d field lists", n, len(lists))
		}
		a.batch(page(100), nil, slices.Repeat([]integrations.Outcome{updated}, 500)...)
		got, err := integrations.ResolveMany[Profile](a.ctx, a.db, a.in, externalIDs(records))
		Must(a, err)
		for id := range want {
			Equal(a, got[id], want[id])
		}
	})
}

func TestFeedInputIsCheckedFirst(t *testing.T) {
	each(t, func(a *app) {
		a.put("kept", "a", created)
		good := feedDeletes(&Ticket{}, "kept")
		for _, bad := range []struct {
			record integrations.Record
			want   error
			cause  string
		}{
			{integrations.Record{ExternalID: "2", Row: &Ticket{}, Fields: []string{"Titel"}}, integrations.ErrInvalidField, "Titel"},
			{integrations.Record{ExternalID: "2", Row: &Ticket{}, Fields: []string{"ID"}}, integrations.ErrInvalidField, "ID"},
			{integrations.Record{ExternalID: "", Row: &Ticket{}, Deleted: true}, integrations.ErrInvalidExternalID, "empty"},
			{integrations.Record{ExternalID: "2", Deleted: true}, integrations.ErrInvalidModel, "nil"},
			{integrations.Record{ExternalID: "2", Row: &Contact{}, Deleted: true}, integrations.ErrInvalidModel, "Contact"},
			{integrations.Record{ExternalID: "2", Row: &Ticket{}, Deleted: true, Version: -1}, integrations.ErrInvalidOption, "negative"},
		} {
			a.log.Statements()
			Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, append(good, bad.record), title)), bad.want, "record 1", bad.cause)
			Equal(a, len(a.log.Writes()), 0)
		}
		// The second record needs the call's list.
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, append(good, tickets("2", "b")...), nil)), integrations.ErrInvalidField)
		Equal(a, a.ticket("kept").Title, "a")
		a.holds("tickets", 1, 1)
	})
}

func TestBadFieldListIsItsRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		page := tickets("1", "a", "2", "b", "3", "c")
		page[1].Fields = []string{"Titel"}
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, page, title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{created, 0, created})
		Fails(a, results[1].Err, integrations.ErrInvalidField, "record 1", "Titel")
		a.holds("tickets", 2, 2)
	})
}
