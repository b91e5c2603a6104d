package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestRenamedTableIsNotSyncedAgainBehindAViewOfItsOldName(t *testing.T) {
	type Client struct {
		ID    uint
		Title string
	}
	type Patron Client
	each(t, func(a *app) {
		a.migrate(&Client{})
		a.upsert("a", &Client{}, title, created)
		Exec(a, a.db, "ALTER TABLE clients RENAME TO patrons", "CREATE VIEW clients AS SELECT * FROM patrons")
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "a", &Patron{}, title)), integrations.ErrModelChanged)
	})
}
