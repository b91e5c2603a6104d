package integrations_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var at = integrations.AtVersion

func TestVersionsOrderWrites(t *testing.T) {
	each(t, func(a *app) {
		a.put("late", "active", created, at(266))
		Equal(a, a.put("late", "incomplete", stale, at(265)).Title, "active")

		a.put("equal", "trialing", created, at(100))
		a.put("equal", "active", updated, at(100))

		first := a.put("kept", "A", created, at(1))
		Equal(a, a.put("kept", "A", unchanged, at(3)), first)
		a.put("kept", "B", stale, at(2))
		a.put("kept", "C", updated)
		a.put("kept", "B", stale, at(2))

		Exec(a, a.db, "DELETE FROM tickets")
		a.put("kept", "B", stale, at(2))
		a.put("kept", "B", created, at(1<<63-1))
		a.put("kept", "C", stale, at(1<<63-2))
	})
}

func TestHighestVersionWinsARace(t *testing.T) {
	each(t, func(a *app) {
		dbs, order := a.processes(4), rand.New(rand.NewPCG(1, 2)).Perm(40)
		Together(a, len(dbs), func(worker int) error {
			for _, v := range order[worker*10:][:10] {
				if _, err := a.in.UpsertByExternalID(a.ctx, dbs[worker], "1", &Ticket{Title: fmt.Sprint(v)}, title, at(int64(v+1))); err != nil {
					return err
				}
			}
			return nil
		})
		Equal(a, a.ticket("1").Title, "39")
	})
}

func TestDeleteOfAnUnseenIDBlocksOlderUpserts(t *testing.T) {
	each(t, func(a *app) {
		a.remove("1", &Ticket{}, deleted, at(20))
		a.put("1", "a", stale, at(10))
		a.put("1", "a", stale, at(20))
		a.remove("1", &Ticket{}, deleted, at(20))
		a.remove("1", &Ticket{}, stale, at(19))
		a.holds("tickets", 0, 1)
		a.put("1", "a", skipped, at(21), integrations.UpdateOnly())
		a.put("1", "a", created, at(21))
		a.put("1", "b", updated, at(21))
	})
}

func TestSoftDeleteAndReturn(t *testing.T) {
	each(t, func(a *app) {
		ticket := a.put("1", "a", created, at(5))
		a.remove("1", &Ticket{}, stale, at(4))
		a.remove("1", &Ticket{}, deleted)
		Equal(a, Count(a, a.db, "tickets WHERE deleted_at IS NOT NULL"), 1)
		a.on(a.db.Unscoped()).misses("1")
		Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, ticket)), gorm.ErrRecordNotFound)
		a.put("1", "b", stale, at(5))
		back := a.put("1", "b", restored)
		Equal(a, []any{back.ID, back}, []any{ticket.ID, a.ticket("1")})
	})
}

func TestHardDeleteLetsGoOfTheKey(t *testing.T) {
	each(t, func(a *app) {
		contact := &Contact{Email: "a"}
		a.upsert("1", contact, email, created)
		a.remove("1", Contact{}, deleted)
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Contact{})), nil)
		a.create(&Contact{ID: contact.ID, Email: "someone else"})
		a.remove("1", Contact{}, deleted)
		a.upsert("1", &Contact{Email: "a"}, email, created)
		a.holds("contacts", 2, 1)
	})
}

func TestTombstoneIsNoMapping(t *testing.T) {
	each(t, func(a *app) {
		ticket := a.put("1", "a", created)
		a.remove("1", &Ticket{}, deleted, at(5))
		Exec(a, a.db, "UPDATE tickets SET deleted_at = NULL")
		a.misses("1")
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, &Ticket{})), []string{"1"})
		a.remove("1", &Ticket{}, deleted, at(5)) // a replay leaves the restored row alone

		other := &Ticket{Title: "other"}
		a.create(other)
		previous, err := a.in.RemapExternalID(a.ctx, a.db, "1", other)
		Must(a, err)
		Equal(a, []string{previous, a.ticket("1").Title}, []string{"", "other"})
		a.put("1", "old", stale, at(4))

		a.remove("2", &Ticket{}, deleted)
		Must(a, a.in.MapExternalID(a.ctx, a.db, "2", ticket))
		Equal(a, a.ticket("2").Title, "a")
	})
}

func TestDeleteHookCanRefuse(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "a", created)
		h := a.hooked(func(string, *gorm.DB, *Ticket) error { return errHook })
		Fails(a, errorOf(a.in.DeleteByExternalID(h.ctx, a.db, "1", &Ticket{})), errHook)
		a.put("1", "a", unchanged)
	})
}

// A Flag deletes softly with a number, as the types of GORM's soft_delete plugin do.
type Flag int

func (Flag) QueryClauses(f *schema.Field) []clause.Interface {
	return []clause.Interface{gorm.SoftDeleteQueryClause{Field: f, ZeroValue: sql.NullString{String: "0", Valid: true}}}
}

func (Flag) DeleteClauses(*schema.Field) []clause.Interface {
	return []clause.Interface{clause.Delete{}}
}

func TestSoftDeleteByAnotherColumnType(t *testing.T) {
	type Flagged struct {
		ID    uint
		Title string
		Gone  Flag
	}
	each(t, func(a *app) {
		a.migrate(&Flagged{})
		a.batch(numbered(2, func(int) *Flagged { return &Flagged{} }), title)
		Exec(a, a.db, "UPDATE flaggeds SET gone = 1")
		Fails(a, a.in.ResolveMapping(a.ctx, a.db, "id0", &Flagged{}), gorm.ErrRecordNotFound)
		a.upsert("id0", &Flagged{Title: "b"}, title, skipped)
		a.upsert("id0", &Flagged{Title: "b"}, title, restored, integrations.RestoreDeleted())
		Equal(a, resolve[Flagged](a, "id0"), &Flagged{1, "b", 0})
	})
}

// The statement in docs/guide.md.
func TestPurgingTombstones(t *testing.T) {
	each(t, func(a *app) {
		a.put("live", "a", created)
		a.remove("recent", &Ticket{}, deleted)
		longAgo := a.db.Session(&gorm.Session{NowFunc: func() time.Time { return time.Now().AddDate(0, 0, -100) }})
		a.on(longAgo).remove("old", &Ticket{}, deleted)
		Must(a, a.db.Where("tombstoned_at < ?", time.Now().AddDate(0, 0, -90)).Delete(&integrations.IntegrationMapping{}).Error)
		Equal(a, Column[string](a, a.db, "SELECT external_id FROM integration_mappings ORDER BY 1"), []string{"live", "recent"})
	})
}

func TestSkippedRecordsAndVersions(t *testing.T) {
	each(t, func(a *app) {
		Must(a, a.db.Delete(a.put("1", "a", created, integrations.AtVersion(1))).Error)
		a.put("1", "c", skipped, integrations.AtVersion(3))
		a.put("1", "b", stale, integrations.AtVersion(2), integrations.RestoreDeleted())
		a.put("1", "c", restored, integrations.AtVersion(3), integrations.RestoreDeleted())

		a.put("1", "placeholder", skipped, integrations.AtVersion(9), integrations.CreateOnly())
		a.put("1", "d", updated, integrations.AtVersion(4))
	})
}

func TestPlaceholderAtTheLowestVersionLeavesAParentDeleted(t *testing.T) {
	each(t, func(a *app) {
		placeholder := []integrations.Option{integrations.CreateOnly(), integrations.AtVersion(1)}
		key := a.put("1", "", created, placeholder...).ID
		a.put("1", "parent", updated, integrations.AtVersion(5))
		Equal(a, a.put("1", "", stale, placeholder...).ID, key)
		a.remove("1", &Ticket{}, deleted, integrations.AtVersion(6))
		Equal(a, a.put("1", "", stale, placeholder...).ID, key)
		a.misses("1")
	})
}
