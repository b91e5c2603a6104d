package integrations_test

import (
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestCreateKeepsTheMappingOfAnotherTenantsRowWithItsKey(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createUsersKeyedByTenant)
		one, two := a.forTenant(1), a.forTenant(2)
		one.upsert("a", &TenantUser{ID: 1, TenantID: 1}, title, created)
		_, err := a.in.UpsertByExternalID(a.ctx, two.db, "b", &TenantUser{ID: 1, TenantID: 2}, title)
		a.Log("the create may be refused:", err)
		Equal(a, resolve[TenantUser](one, "a").TenantID, 1)
	})
}

func TestUnmapForgetsAGoneRowWhoseKeyOtherTenantsHave(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createUsersKeyedByTenant)
		a.forTenant(2).upsert("a", &TenantUser{ID: 1, TenantID: 2}, title, created)
		a.create(&TenantUser{ID: 1, TenantID: 1}, &TenantUser{ID: 1, TenantID: 3})
		Exec(a, a.db, "DELETE FROM tenant_users WHERE tenant_id = 2")
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "a", &TenantUser{}))
		a.holds("tenant_users", 2, 0)
	})
}
