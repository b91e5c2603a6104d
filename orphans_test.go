package integrations_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestOrphans(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "mapped", created)
		theirs, orphan, gone := &Ticket{Title: "theirs"}, &Ticket{Title: "orphan", CreatedAt: time.Unix(1e9, 0)}, &Ticket{}
		a.create(theirs, orphan, gone)
		Must(a, a.db.Delete(gone).Error)
		Must(a, a.integration("other").MapExternalID(a.ctx, a.db, "1", theirs))
		Must(a, a.in.MapExternalID(a.ctx, a.db, "1", &Contact{ID: orphan.ID}))

		for _, model := range []any{&Ticket{}, *theirs, integrations.Table{Name: "tickets"}, &integrations.Table{Name: "tickets", Key: "id"}} {
			orphans := Collect(a, integrations.FindOrphans(a.ctx, a.db, model))
			Equal(a, []any{len(orphans), orphans[0].Key, orphans[0].CreatedAt.Unix()}, []any{1, "3", int64(1e9)})
			Equal(a, a.keys(a.in.FindOrphans(a.ctx, a.db, model)), []string{"2", "3"})
			Equal(a, a.keys(a.in.FindOrphans(a.ctx, a.db.Unscoped().Order("id DESC"), model)), []string{"2", "3", "4"})
			narrowed := a.db.Where("title = 'theirs' AND created_at IS NOT NULL").Or("title = 'mapped'").Select("title")
			Equal(a, a.keys(a.in.FindOrphans(a.ctx, narrowed, model)), []string{"2"})
		}
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, integrations.Table{Name: "tickets", Type: "contacts"})), []string{"1", "2"})
		twice := a.db.Joins("JOIN integrations ON 1 = 1")
		Equal(a, a.keys(a.in.FindOrphans(a.ctx, twice, &Ticket{})), []string{"2", "3"})

		for word, table := range map[string]integrations.Table{
			"does not exist": {Name: "tikets"}, "empty": {},
			`"key"`: {Name: "tickets", Key: "key"}, `"made"`: {Name: "tickets", CreatedAt: "made"}, `"gone"`: {Name: "tickets", DeletedAt: "gone"},
			"must be an integer": {Name: "tickets", Key: "created_at"},
		} {
			Fails(a, firstError(integrations.FindOrphans(a.ctx, a.db, table)), nil, word)
		}
	})
}

func TestOrphanTimesStoredAsNumbers(t *testing.T) {
	type Stamped struct {
		ID        uint
		CreatedAt int64 `gorm:"autoCreateTime:milli"`
	}
	each(t, func(a *app) {
		a.migrate(&Stamped{})
		a.create(&Stamped{CreatedAt: 1_700_000_000_123})
		Equal(a, Collect(a, integrations.FindOrphans(a.ctx, a.db, &Stamped{}))[0].CreatedAt.UnixMilli(), 1_700_000_000_123)
	})
}

func TestScansStreamInOrderAndHoldNoConnection(t *testing.T) {
	type Pair struct {
		A    int    `gorm:"primaryKey;autoIncrement:false"`
		B    string `gorm:"primaryKey;size:9"`
		Name string
	}
	const n = 11_000
	each(t, func(a *app) {
		a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
		a.migrate(&Pair{})
		pool, _ := a.db.DB()
		pool.SetMaxOpenConns(1)
		var want []string
		records := numbered(n, func(i int) *Pair {
			want = append(want, fmt.Sprintf(`["%d","%04d"]`, i/900, i%900))
			return &Pair{A: i / 900, B: fmt.Sprintf("%04d", i%900)}
		})
		other := a.on(a.db)
		other.in = a.integration("other")
		a.batch(records[:n/2], []string{"Name"})
		other.batch(records[n/2:], []string{"Name"})

		var got []string
		for orphan, err := range a.integration("third").FindOrphans(a.ctx, a.db, &Pair{}) {
			Must(a, err)
			if got = append(got, orphan.Key); len(got)%5000 == 1 {
				Equal(a, Count(a, a.db, "pairs"), n) // needs the one connection
			}
		}
		Equal(a, got, want)

		ids := slices.Concat(slices.Sorted(slices.Values(externalIDs(records[:n/2]))), slices.Sorted(slices.Values(externalIDs(records[n/2:]))))
		Equal(a, a.ids(a.in.FindMissing(a.ctx, a.db, &Pair{}, func(string) bool { return false }, time.Time{})), ids[:n/2])
		Exec(a, a.db, "DELETE FROM pairs")
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, &Pair{})), ids)

		ctx, cancel := context.WithCancel(a.ctx)
		defer cancel()
		var last error
		for _, last = range integrations.FindDangling(ctx, a.db, &Pair{}) {
			cancel()
		}
		Fails(a, last, context.Canceled)

		pruned, err := integrations.PruneDangling(a.ctx, a.db, integrations.Table{Name: "pairs"})
		Must(a, err)
		Equal(a, pruned, n)
		a.holds("pairs", 0, 0)
	})
}

func TestDangling(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("live", "a", "soft", "soft", "tombstone", "x"), title)
		a.put("hard", "x", created, at(7))
		a.remove("tombstone", &Ticket{}, deleted)
		Must(a, a.db.Delete(a.ticket("soft")).Error)
		Exec(a, a.db, "DELETE FROM tickets WHERE title = 'x'")

		var want []integrations.IntegrationMapping
		Must(a, a.db.Find(&want, "external_id = 'hard'").Error)
		Equal(a, Collect(a, integrations.FindDangling(a.ctx, a.db.Where("id = 0"), &Ticket{})), want)
		for _, want := range []int64{1, 0} {
			pruned, err := integrations.PruneDangling(a.ctx, a.db, &Ticket{})
			Must(a, err)
			Equal(a, pruned, want)
		}
		a.holds("tickets", 2, 3)
	})
}

func TestPruneSparesAMappingHealedMeanwhile(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("healed", "a", "dead", "b"), title)
		Exec(a, a.db, "DELETE FROM tickets")
		pruner := a.Open(a.T, gorm.Config{}, integrations.Plugin{})
		Must(a, pruner.Callback().Query().After("gorm:query").Register("heal", func(db *gorm.DB) {
			if strings.Contains(db.Statement.SQL.String(), "NOT EXISTS") {
				a.put("healed", "a", created)
			}
		}))
		pruned, err := integrations.PruneDangling(a.ctx, pruner, &Ticket{})
		Must(a, err)
		Equal(a, pruned, 1)
		a.put("healed", "a", unchanged)
	})
}

func TestMissing(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("seen", "", "missing", "", "deleted", "", "returns", ""), title)
		a.remove("deleted", &Ticket{}, deleted)
		a.remove("returns", &Ticket{}, deleted)
		a.upsert("contact", &Contact{}, email, created)
		since := time.Now()
		a.put("new", "", created)
		a.put("returns", "", restored)
		a.put("missing", "changed", updated)

		seen := func(id string) bool { return id == "seen" }
		Equal(a, a.ids(a.in.FindMissing(a.ctx, a.db, &Ticket{}, seen, since)), []string{"missing"})
		Equal(a, a.ids(a.in.FindMissing(a.ctx, a.db, &Ticket{}, seen, time.Time{})), []string{"missing", "new", "returns"})
		Fails(a, firstError(a.in.FindMissing(a.ctx, a.db, &Ticket{}, nil, since)), integrations.ErrInvalidOption)
		Equal(a, a.ids(a.in.FindMissing(a.ctx, a.db.Where("title = 'changed'"), &Ticket{}, seen, time.Time{})), []string{"missing"})
		a.holds("tickets", 5, 6)
	})
}
