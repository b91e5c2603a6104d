package integrations_test

import (
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestSweepMarksNoRowThatARoleOfItsTransactionHides(t *testing.T) {
	a, role := underRowSecurity(t, "USING (tenant_id = 2)")
	a.upsert("own", &TenantUser{TenantID: 2}, title, created) // the handle has seen the table with no policy in force
	a.upsert("hidden", &TenantUser{TenantID: 1}, title, created)
	writeWay{transaction: true}.within(a, func(tx *app) {
		Exec(a, tx.db, "SET LOCAL ROLE "+role)
		sweep, err := a.in.BeginSweep(a.ctx, tx.db, &TenantUser{})
		Must(a, err)
		Equal(a, sweep.Marked, 1)
	})
}
