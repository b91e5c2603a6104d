package integrations_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// prunesNothing checks that a prune is refused, or finds every row to be its mapping's own.
func (a *app) prunesNothing(model any) {
	a.Helper()
	pruned, err := a.in.PruneDangling(a.ctx, a.db, model)
	if !errors.Is(err, integrations.ErrModelChanged) {
		Must(a, err)
	}
	Equal(a, pruned, 0)
}

func TestCreationTimeThatGainsAZoneReplacesNoRow(t *testing.T) {
	type Memo struct {
		ID        uint
		Title     string
		CreatedAt time.Time
	}
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("a column has no zone")
		}
		a = a.inAnotherProcess(a.Pick("TimeZone=America/New_York", "time_zone=%27-05%3A00%27", ""))
		Exec(a, a.db, "CREATE TABLE memos (id serial PRIMARY KEY, title text, created_at "+a.Pick("timestamp", "datetime(3)", "")+")")
		a.upsert("a", &Memo{}, title, created)
		Exec(a, a.db, "ALTER TABLE memos "+a.Pick("ALTER created_at TYPE timestamptz", "MODIFY created_at timestamp(3) NULL", ""))
		a.prunesNothing(&Memo{})
	})
}

// reorderedImport returns a row of a model that lists the two creation times of Import the other way round.
func reorderedImport() any {
	type Import struct {
		ID         uint
		Title      string
		ImportedAt time.Time `gorm:"autoCreateTime"`
		CreatedAt  time.Time
	}
	return &Import{}
}

func TestOrderOfTwoCreationTimesReplacesNoRow(t *testing.T) {
	type Import struct {
		ID         uint
		Title      string
		CreatedAt  time.Time
		ImportedAt time.Time `gorm:"autoCreateTime"`
	}
	each(t, func(a *app) {
		a.migrate(&Import{})
		a.upsert("a", &Import{CreatedAt: time.Now().AddDate(-1, 0, 0)}, title, created)
		a.prunesNothing(reorderedImport())
	})
}
