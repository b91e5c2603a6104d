package main

import (
	"testing"

	"gorm.io/gorm"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const statusColumns = "ID | INTEGRATION | TYPE | TABLE | LIVE | TOMBSTONES | MERGED | PROBLEM"

func TestStatus(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Equal(t, do("status", "--exit-code").status, 0)
		mapSeats(t, db)
		Must(t, db.Exec("INSERT INTO integrations (id, provider, name) VALUES (7, 'x', ?)", "\x1b[2J ").Error)
		insertMapping(t, db, 2, "x", ticketClass, "1")
		insertMapping(t, db, 2, "x", "it's 😀", "1")
		insertMapping(t, db, 2, "x", "seat", `["2","1"]`)
		insertMapping(t, db, 9, "x", "tickets", "1")
		r := do("status", "--exit-code")
		Equal(t, []any{r.status, r.stdout}, []any{exitFound, lines(statusColumns,
			"1 | zendesk/acme | seat | seats | 2 | 0 | 0 | -",
			"1 | zendesk/acme | tickets | tickets | 1 | 0 | 0 | -",
			`2 | zendesk/globex | App\Models\Ticket | - | 1 | 0 | 0 | the type names no table; run integrations rename-type 'App\Models\Ticket' TABLE`,
			`2 | zendesk/globex | it's 😀 | - | 1 | 0 | 0 | the type names no table; run integrations rename-type 'it'\''s 😀' TABLE`,
			"2 | zendesk/globex | seat | seats | 1 | 0 | 0 | -",
			"2 | zendesk/globex | tickets | tickets | 1 | 0 | 0 | -",
			`7 | x/\x1b[2J  | - | - | 0 | 0 | 0 | -`,
			"9 | 9 | tickets | tickets | 1 | 0 | 0 | the integration is gone; restore it, or delete its rows from integration_mappings",
		)})
		mentions(t, r.stderr, "integration 7", "remove the space")

		Exec(t, db, "ALTER TABLE tickets RENAME TO cases")
		Equal(t, decode[[]map[string]any](t, do("status", "--json", "--integration", "acme"))[1], map[string]any{
			"integration_id": 1.0, "integration": "zendesk/acme", "type": "tickets", "table": nil, "live": 1.0, "tombstones": 0.0, "merged": 0.0,
			"problem": "its table tickets is gone; if that was renamed, run integrations rename-type 'tickets' TABLE",
		})
		Equal(t, do("rename-type", "tickets", "cases").status, 0)
		mentions(t, do("status").stdout, lines("1 | zendesk/acme | cases | cases | 1 | 0 | 0 | -"))
	})
}
