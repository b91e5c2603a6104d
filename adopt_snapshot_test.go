package integrations_test

import (
	"database/sql"
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestAdoptionInAnOldSnapshotSeesAnotherIntegrationsNewRow(t *testing.T) {
	each(t, func(a *app) {
		if !a.InnoDB() {
			a.Skip("only InnoDB starts a transaction with a snapshot by default, and lets it read past that")
		}
		a.migrate(&TenantUser{})
		other, byEmail := a.asIntegration("other"), integrations.AdoptBy("Email")
		a.upsert("earlier", &TenantUser{}, title, created)
		err := a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, Count(a, tx, "tenant_users"), 1)
			other.upsert("b", &TenantUser{Email: "x"}, title, created, byEmail)
			return errorOf(a.in.UpsertByExternalID(a.ctx, tx, "a", &TenantUser{Email: "x"}, title, byEmail))
		}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		if !errors.Is(err, integrations.ErrRetryTransaction) {
			Must(a, err)
		}
		Equal(a, Count(a, a.db, "tenant_users WHERE email = 'x'"), 1)
	})
}
