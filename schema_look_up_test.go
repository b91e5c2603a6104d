package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestLookUpInAnotherTenantsSchemaFindsNoRow(t *testing.T) {
	eachSchemaEntry(t, func(all *app, enter schemaEntry) {
		for _, name := range []string{"one", "two"} {
			enter(name, func(a *app) { a.batch(selfNamedContacts(name), []string{"Name"}, created) })
		}
		enter("two", func(a *app) {
			row, _ := integrations.Resolve[Contact](a.ctx, a.db, all.integration("one"), "one") // a miss and a refusal both do
			Equal(a, row, nil)
		})
	})
}
