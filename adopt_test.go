package integrations_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var byTitle = integrations.AdoptBy("Title")

func TestAdoptsTheOneUnmappedLiveRow(t *testing.T) {
	each(t, func(a *app) {
		local, gone := &Ticket{Title: "a", Slug: "local"}, &Ticket{Title: "a"}
		a.create(local, gone, &Ticket{})
		Must(a, a.db.Delete(gone).Error)
		a.put("mapped", "a", created)
		Must(a, a.integration("other").MapExternalID(a.ctx, a.db, "theirs", local))

		row := &Ticket{Title: "a", Status: "open"}
		Equal(a, a.upsert("1", row, []string{"Title", "Status"}, adopted, byTitle, integrations.UpdateOnly()).Changed, []string{"Status"})
		Equal(a, []any{row.ID, row.Slug, row.Status, row}, []any{local.ID, "local", "open", a.ticket("1")})
		a.put("1", "a", unchanged, byTitle)
		a.put("2", "a", created, byTitle)
		a.put("zero", "", created, byTitle)
	})
}

func TestSeveralMatchesAreAmbiguous(t *testing.T) {
	each(t, func(a *app) {
		a.create(&Ticket{Title: "a", Status: "x"}, &Ticket{Title: "a", Status: "y"})
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{Title: "a"}, title, byTitle)), integrations.ErrAmbiguousMatch, "2 rows")
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, tickets("0", "b", "1", "a"), title, byTitle)), integrations.ErrAmbiguousMatch, "record 1")
		a.holds("tickets", 2, 0)
		a.upsert("1", &Ticket{Title: "a", Status: "y"}, title, adopted, integrations.AdoptBy("Title", "Status"))
		Equal(a, a.ticket("1").ID, 2)
	})
}

func TestAdoptionComparesAsTheColumnDoes(t *testing.T) {
	each(t, func(a *app) {
		a.create(&Contact{Email: "Ann@example.com"})
		want := created
		if a.InnoDB() { // where the unique index would refuse a second row
			want = adopted
		}
		a.upsert("1", &Contact{Email: "ann@example.com"}, email, want, integrations.AdoptBy("Email"))
	})
}

func TestTwoIDsNeverAdoptOneRow(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(4)
		for round, level := range slices.Repeat([]sql.IsolationLevel{-1, sql.LevelReadCommitted, sql.LevelRepeatableRead}, 4) {
			text := fmt.Sprint("round ", round)
			a.create(&Contact{Email: text, Name: text})
			got := make([]integrations.Outcome, len(dbs))
			Together(a, len(dbs), func(i int) error {
				upsert := func(db *gorm.DB) error {
					row := &Contact{Email: fmt.Sprint(text, "/", i), Name: text}
					result, err := a.in.UpsertByExternalID(a.ctx, db, fmt.Sprint(text, "/", i), row, []string{"Name"}, integrations.AdoptBy("Name"))
					got[i] = result.Outcome
					return err
				}
				if level < 0 {
					return upsert(dbs[i])
				}
				err := integrations.ErrRetryTransaction
				for try := 0; try < 20 && errors.Is(err, integrations.ErrRetryTransaction); try++ {
					err = dbs[i].Transaction(upsert, &sql.TxOptions{Isolation: level})
				}
				return err
			})
			slices.Sort(got)
			Equal(a, got, []integrations.Outcome{created, created, created, adopted})
		}
		Equal(a, len(Column[string](a, a.db, "SELECT DISTINCT internal_id FROM integration_mappings")), 48)
	})
}

func TestAdoptedRowIsNotTakenBackByATombstone(t *testing.T) {
	each(t, func(a *app) {
		byTitle := integrations.AdoptBy("Title")
		for _, name := range []string{"x", "y", "z"} {
			a.put("old "+name, name, created)
			a.remove("old "+name, &Ticket{}, deleted)
		}
		Exec(a, a.db, "UPDATE tickets SET deleted_at = NULL")
		a.put("new x", "x", adopted, byTitle)
		a.put("old x", "back", created)
		Equal(a, a.ticket("new x").Title, "x")

		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, tickets("new y", "y", "old y", "y", "old z", "z", "new z", "z"), title, byTitle)
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{adopted, created, restored, created})
		a.holds("tickets", 6, 6)
	})
}

func TestAdoptByAGeneratedColumn(t *testing.T) {
	type Member struct {
		ID    uint
		Email string `gorm:"size:50"`
		Lower string `gorm:"->;type:varchar(50) GENERATED ALWAYS AS (lower(email)) STORED"`
		Title string
	}
	each(t, func(a *app) {
		a.migrate(&Member{})
		a.create(&Member{Email: "Ann@example.com"})
		a.upsert("1", &Member{Lower: "ann@example.com"}, title, adopted, integrations.AdoptBy("Lower"))
		Equal(a, resolve[Member](a, "1").Email, "Ann@example.com")
	})
}
