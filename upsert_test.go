package integrations_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestCreateUpdateUnchanged(t *testing.T) {
	each(t, func(a *app) {
		first := &Ticket{Title: "a", Status: "open", Slug: "mine"}
		Equal(a, a.upsert("1", first, title, created).Changed, nil)
		Equal(a, first, a.ticket("1"))
		Equal(a, []string{first.Status, first.Slug}, []string{"open", "mine"})

		time.Sleep(2 * time.Millisecond)
		second := &Ticket{ID: 99, Title: "b", Status: "open", Slug: "ignored"}
		Equal(a, a.upsert("1", second, []string{"status", "title", "Title"}, updated).Changed, title)
		Equal(a, second, a.ticket("1"))
		Equal(a, []any{second.ID, second.Slug, second.CreatedAt, second.UpdatedAt.After(first.UpdatedAt)}, []any{first.ID, "mine", first.CreatedAt, true})

		hooked, saves := a.counting("BeforeSave")
		a.log.Statements()
		Equal(a, hooked.put("1", "b", unchanged), second)
		Equal(a, []int{len(a.log.Statements()), int(saves.Load())}, []int{1, 0})
		a.holds("tickets", 1, 1)
	})
}

func TestZeroValuesAreWritten(t *testing.T) {
	type Setting struct {
		ID    uint
		On    bool   `gorm:"default:true"`
		Count int    `gorm:"default:5"`
		Text  string `gorm:"default:x"`
		Sum   int    `gorm:"default:(1+1)"`
	}
	all := []string{"On", "Count", "Text", "Sum"}
	each(t, func(a *app) {
		a.migrate(&Setting{})
		a.upsert("update", &Setting{On: true, Count: 5, Text: "x", Sum: 3}, all, created)
		Equal(a, a.upsert("update", &Setting{}, all, updated).Changed, all)
		Equal(a, resolve[Setting](a, "update"), &Setting{ID: 1})

		a.upsert("listed", &Setting{}, all, created)
		Equal(a, resolve[Setting](a, "listed"), &Setting{ID: 2})

		records := numbered(3, func(i int) *Setting { return &Setting{Sum: i % 2 * 7} })
		a.batch(records, []string{"On"}, created, created, created)
		for i, sum := range []int{2, 7, 2} {
			row := resolve[Setting](a, records[i].ExternalID)
			Equal(a, row, &Setting{ID: row.ID, Count: 5, Text: "x", Sum: sum})
			Equal(a, records[i].Row, any(row))
		}
	})
}

func TestSoftDeletedRowIsSkippedOrRestored(t *testing.T) {
	each(t, func(a *app) {
		ticket := a.put("1", "a", created)
		Must(a, a.db.Delete(ticket).Error)
		a.misses("1")
		left := a.put("1", "b", skipped)
		Equal(a, []any{left.ID, left.Title, left.DeletedAt.Valid}, []any{ticket.ID, "a", true})
		back := a.put("1", "b", restored, integrations.RestoreDeleted())
		Equal(a, back, a.ticket("1"))
		Equal(a, []any{back.ID, back.Title}, []any{ticket.ID, "b"})
	})
}

func TestMappingOfADeletedRowHeals(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "other"), title)
		Exec(a, a.db, "DELETE FROM tickets WHERE title = 'a'")
		a.misses("1")
		a.put("1", "a", skipped, integrations.UpdateOnly())
		Equal(a, a.put("1", "a", created), a.ticket("1"))
		a.holds("tickets", 2, 2)
	})
}

func TestCreateOnlyAndUpdateOnly(t *testing.T) {
	each(t, func(a *app) {
		Equal(a, a.put("1", "a", skipped, integrations.UpdateOnly()), &Ticket{Title: "a"})
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			a.on(tx).put("1", "a", skipped, integrations.UpdateOnly())
			return nil
		}))
		a.holds("tickets", 0, 0)
		a.put("1", "placeholder", created, integrations.CreateOnly())
		a.put("1", "real", updated, integrations.UpdateOnly())
		Equal(a, a.put("1", "placeholder", skipped, integrations.CreateOnly()), a.ticket("1"))
		a.remove("1", &Ticket{}, deleted)
		Equal(a, a.put("1", "placeholder", restored, integrations.CreateOnly()).Title, "real")
	})
}

func TestSyncedTimestampsAreKept(t *testing.T) {
	each(t, func(a *app) {
		fields := []string{"Title", "CreatedAt", "UpdatedAt"}
		then := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		a.upsert("1", &Ticket{Title: "a", CreatedAt: then, UpdatedAt: then}, fields, created)
		a.upsert("1", &Ticket{Title: "b", CreatedAt: then, UpdatedAt: then}, fields, updated)
		a.upsert("1", &Ticket{Title: "b", CreatedAt: then, UpdatedAt: then}, fields, unchanged)
		a.upsert("1", &Ticket{Title: "c"}, fields, updated)
		Equal(a, a.ticket("1").CreatedAt.UTC(), then)
	})
}

func TestAssociationsAreNotSaved(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Author{}, &Post{})
		for _, step := range []struct {
			text string
			want integrations.Outcome
		}{{"a", created}, {"b", updated}, {"b", unchanged}} {
			author := &Author{Name: step.text, Posts: []Post{{Title: "loaded"}}}
			a.upsert("1", author, []string{"Name"}, step.want)
			Equal(a, author, &Author{ID: 1, Name: step.text, Posts: []Post{{Title: "loaded"}}})
		}
		Equal(a, Count(a, a.db, "posts"), 0)
	})
}

func TestBadInputIsRefused(t *testing.T) {
	type Keyless struct{ Name string }
	type Timed struct {
		At   time.Time `gorm:"primaryKey"`
		Name string
	}
	type Tableless struct {
		ID   uint
		Name string
	}
	type Coded struct {
		Code  string `gorm:"primaryKey;size:300"`
		Name  string
		Fixed string `gorm:"<-:create"`
	}
	each(t, func(a *app) {
		a.migrate(&Author{}, &Coded{})
		name := []string{"Name"}
		try := func(id string, row any, fields []string, opts ...integrations.Option) error {
			result, err := a.in.UpsertByExternalID(a.ctx, a.db, id, row, fields, opts...)
			Equal(a, result, integrations.Result{})
			return err
		}
		for id, word := range map[string]string{"": "empty", strings.Repeat("x", 501): "too long", "\xff": "UTF-8", "a\x00": "NUL"} {
			Fails(a, try(id, &Ticket{}, title), integrations.ErrInvalidExternalID, word)
			Fails(a, a.in.MapExternalID(a.ctx, a.db, id, &Ticket{ID: 1}), integrations.ErrInvalidExternalID, word)
			Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, id, &Ticket{})), integrations.ErrInvalidExternalID, word)
			a.misses(id)
		}
		for _, row := range []any{nil, (*Contact)(nil), Contact{}, new(int), &[]Contact{}, new(*Contact), &Keyless{}, &Timed{}, &Tableless{}} {
			Fails(a, try("1", row, name), integrations.ErrInvalidModel)
			Fails(a, a.in.MapExternalID(a.ctx, a.db, "1", row), integrations.ErrInvalidModel)
			Fails(a, a.in.ResolveMapping(a.ctx, a.db, "1", row), integrations.ErrInvalidModel)
			Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, row)), integrations.ErrInvalidModel)
		}
		Fails(a, a.in.MapExternalID(a.ctx, a.db, "1", &Ticket{}), integrations.ErrInvalidModel, "zero primary key")
		Fails(a, try("1", &Coded{}, name), integrations.ErrInvalidModel, "zero primary key")
		Fails(a, try("1", &Coded{Code: strings.Repeat("k", 256)}, name), integrations.ErrInvalidModel, "too long")

		for word, fields := range map[string][]string{"empty": nil, `"Nom"`: {"Nom"}, "primary key": {"id"}, "association": {"Posts"}} {
			Fails(a, try("1", &Author{}, fields), integrations.ErrInvalidField, word)
		}
		Fails(a, try("1", &Coded{Code: "a"}, []string{"Fixed"}), integrations.ErrInvalidField, "permissions")
		Fails(a, try("1", &Ticket{}, title, integrations.AdoptBy("nope")), integrations.ErrInvalidField, "nope")

		for word, opts := range map[string][]integrations.Option{
			"contradict":      {integrations.CreateOnly(), integrations.UpdateOnly()},
			"ContinueOnError": {integrations.ContinueOnError()},
			"negative":        {integrations.AtVersion(-1)},
			"twice":           {integrations.AtVersion(1), integrations.AtVersion(2)},
		} {
			Fails(a, try("1", &Ticket{}, title, opts...), integrations.ErrInvalidOption, word)
		}
		Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, "1", &Ticket{}, integrations.CreateOnly())), integrations.ErrInvalidOption, "CreateOnly")

		for _, in := range []*integrations.Integration{nil, {Provider: "unsaved"}} {
			Fails(a, errorOf(in.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{}, title)), integrations.ErrInvalidIntegration)
			Fails(a, errorOf(in.UpsertManyByExternalID(a.ctx, a.db, nil, title)), integrations.ErrInvalidIntegration)
			Fails(a, errorOf(integrations.Resolve[Ticket](a.ctx, a.db, in, "1")), integrations.ErrInvalidIntegration)
			Fails(a, firstError(in.FindOrphans(a.ctx, a.db, &Ticket{})), integrations.ErrInvalidIntegration)
		}
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, nil, "1", &Ticket{}, title)), integrations.ErrInvalidDB)
		dry := a.db.Session(&gorm.Session{DryRun: true})
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, dry, "1", &Ticket{}, title)), integrations.ErrInvalidDB, "DryRun")
		cancelled, cancel := context.WithCancel(a.ctx)
		cancel()
		Fails(a, errorOf(a.in.UpsertByExternalID(cancelled, a.db, "1", &Ticket{}, title)), context.Canceled)
		a.holds("tickets", 0, 0)
		a.holds("codeds", 0, 0)
	})
}

func TestWritesRefuseWhatIsNoFilter(t *testing.T) {
	each(t, func(a *app) {
		for _, db := range []*gorm.DB{
			a.db.Select("title"), a.db.Omit("title"),
			a.db.Unscoped(), a.db.Preload("Author"), a.db.Joins("Author"), a.db.Table("contacts"), a.db.Limit(1),
			a.db.Scopes(func(db *gorm.DB) *gorm.DB { return db.Select("title") }),
		} {
			for _, err := range []error{
				errorOf(a.in.UpsertByExternalID(a.ctx, db, "1", &Ticket{}, title)),
				errorOf(a.in.UpsertManyByExternalID(a.ctx, db, tickets("1", "a"), title)),
				errorOf(a.in.DeleteByExternalID(a.ctx, db, "1", &Ticket{})),
				a.in.MapExternalID(a.ctx, db, "1", &Ticket{ID: 1}),
				a.in.UnmapExternalID(a.ctx, db, "1", &Ticket{}),
			} {
				Fails(a, err, integrations.ErrInvalidDB)
			}
		}
		Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db.Unscoped(), &Ticket{})), integrations.ErrInvalidDB, "Unscoped")
		a.holds("tickets", 0, 0)
		a.on(a.db.Where("id = 0").Unscoped().Session(&gorm.Session{NewDB: true})).put("1", "a", created)
		a.on(a.db.Model(&Contact{}).Debug()).put("1", "b", updated)
	})
}
