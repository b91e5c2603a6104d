package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestNewIntegrationInheritsNoMappingsWithItsID(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "from zendesk", created)
		a.truncateTable("integrations")
		stripe, err := integrations.FindOrCreate(a.ctx, a.db, "stripe", "acme")
		if err == nil {
			_, err = stripe.UpsertByExternalID(a.ctx, a.db, "1", &Ticket{Title: "from stripe"}, title)
		}
		a.Log("either call may be refused:", err)
		Equal(a, Count(a, a.db, "tickets WHERE title = 'from zendesk'"), 1)
	})
}
