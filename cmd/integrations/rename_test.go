package main

import (
	"testing"

	"gorm.io/gorm"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestRenameType(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		insertMapping(t, db, 1, "a", ticketClass, "3")
		insertMapping(t, db, 2, "a", ticketClass, "4")
		insertMapping(t, db, 2, "b", ticketClass, "4")
		r := do("rename-type", ticketClass, "tickets")
		Equal(t, []any{r.status, r.stdout}, []any{exitTrouble, lines("INTEGRATION | EXTERNAL_ID | FROM | TO", `1 | a | row "3" | row "1"`, `2 | a | row "4" | row "2"`)})
		mentions(t, r.stderr, "changed nothing", "2 external IDs")
		Equal(t, len(decode[struct{ Conflicts []conflict }](t, do("rename-type", ticketClass, "tickets", "--json")).Conflicts), 2)

		Exec(t, db, "DELETE FROM integration_mappings WHERE internal_type = 'tickets'")
		refused(t, do("rename-type", "AppModelsTicket", "tickets", "--json"), ticketClass)
		refused(t, do("rename-type", ticketClass, "Tickets"), `"Tickets"`)
		Equal(t, do("rename-type", ticketClass, "tickets"), result{0, `renamed 3 mappings from App\Models\Ticket to tickets` + "\n", ""})
		Equal(t, decode[map[string]any](t, do("rename-type", ticketClass, "tickets", "--json")),
			map[string]any{"conflicts": []any{}, "from": ticketClass, "to": "tickets", "renamed": 0.0})
	})
}

func TestRenameTypeOfAnotherTableNeedsForce(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Exec(t, db, "CREATE TABLE cases (id int PRIMARY KEY)")
		refused(t, do("rename-type", "tickets", "cases"), "still exists", "--force")
		Equal(t, do("rename-type", "tickets", "cases", "--force").stdout, "renamed 2 mappings from tickets to cases\n")
	})
}
