package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A Payer names one of its own children.
type Payer struct {
	ID        uint
	Name      string
	DefaultID *uint
	Default   *PayerCard  `gorm:"foreignKey:DefaultID;constraint:-"`
	Cards     []PayerCard `gorm:"foreignKey:OwnerID"`
}

type PayerCard struct {
	ID      uint
	Name    string
	OwnerID uint
}

func TestOwnerReplacesTheChildThatItNames(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("it cannot add a foreign key to a table")
		}
		a.migrate(&Payer{}, &PayerCard{})
		Exec(a, a.db, "ALTER TABLE payers ADD FOREIGN KEY (default_id) REFERENCES payer_cards (id)")
		withCard := func(id string) integrations.Record {
			return integrations.Record{ExternalID: "p", Row: &Payer{}, Related: relations{"Default": bareRefs(id), "Cards": withNames[PayerCard](id)}}
		}
		a.relate(withCard("c1"), nil, created)
		a.relate(withCard("c2"), nil, updated, "Cards", "Default")
		Equal(a, a.sortedTexts("SELECT c.name FROM payers p JOIN payer_cards c ON c.id = p.default_id"), "c2")
		Equal(a, Count(a, a.db, "payer_cards"), 1)
	})
}
