package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
)

// A Depot has children that refer to a column which can be NULL.
type Depot struct {
	ID     uint
	Code   *string      `gorm:"size:20;unique"`
	Crates []DepotCrate `gorm:"foreignKey:DepotCode;references:Code"`
}

type DepotCrate struct {
	ID        uint
	DepotCode *string `gorm:"size:20"`
}

func TestOwnerWhoseReferencedColumnIsNULLTakesAnEmptyList(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Depot{}, &DepotCrate{})
		record := integrations.Record{ExternalID: "d", Row: &Depot{}, Related: relations{"Crates": nil}}
		a.relate(record, nil, created)
		a.relate(record, nil, unchanged)
	})
}
