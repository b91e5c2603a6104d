package integrations_test

import (
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A Buyer and a Seller share a table, and each has a type of its own.
type (
	Buyer struct {
		ID    uint
		Title string
	}
	Seller Buyer
)

func (Buyer) TableName() string    { return "traders" }
func (Seller) TableName() string   { return "traders" }
func (Buyer) MappingType() string  { return "buyer" }
func (Seller) MappingType() string { return "seller" }

func TestStaleMappingOfAnotherTypeLetsGoOfItsKey(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Buyer{})
		a.upsert("b", &Buyer{Title: "buyer"}, title, created)
		a.upsert("s", &Seller{Title: "seller"}, title, created)
		a.truncateTable("traders")
		a.upsert("s", &Seller{Title: "seller"}, title, created)
		a.upsert("b", &Buyer{Title: "buyer"}, title, created)
		Equal(a, Count(a, a.db, "traders"), 2)
	})
}
