package main

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const danglingColumns = "TABLE | TYPE | INTEGRATION | EXTERNAL_ID | KEY"

func TestScansCoverEveryRecordedTable(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		mapSeats(t, db)
		Exec(t, db, "DELETE FROM tickets WHERE id IN (2, 4)")
		insertMapping(t, db, 1, "x", ticketClass, "99")

		r := do("find-orphans", "--exit-code")
		Equal(t, []any{r.status, r.stdout}, []any{exitFound, lines("TABLE | TYPE | KEY | CREATED", `seats | seat | ["4","3"] | -`, "tickets | tickets | 3 | 2026-01-02T03:04:05Z")})
		mentions(t, r.stderr, `skipped App\Models\Ticket of zendesk/acme`, "rename-type")
		Equal(t, decode[[]map[string]string](t, do("find-orphans", "--json", "--integration", "globex", "--limit", "1")),
			[]map[string]string{{"table": "tickets", "type": "tickets", "key": "1", "created_at": "2026-01-02T03:04:05Z"}})

		const seat, ticket = `seats | seat | 1 | gone | ["3","4"]`, "tickets | tickets | 2 | a | 2"
		Equal(t, do("find-dangling").stdout, lines(danglingColumns, seat, ticket))
		Equal(t, do("find-dangling", "--integration", "globex"), result{0, lines(danglingColumns, ticket), ""})
		insertMapping(t, db, 2, "gone", "seat", `["9","9"]`)
		mentions(t, do("find-dangling", "--prune", "--limit", "1").stderr, "pruned 3 mappings")
		Equal(t, Column[string](t, db, "SELECT external_id FROM integration_mappings ORDER BY 1"), []string{"a", "s", "x"})

		refused(t, do("find-dangling", "--type", "seat"), "need a table")
		refused(t, do("find-dangling", "", "--prune"), "empty")
	})
}

func TestOneTableDoesNotStopAScanOfAll(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		mapSeats(t, db)
		Exec(t, db, "ALTER TABLE seats RENAME COLUMN deck TO tier", "DELETE FROM tickets WHERE id = 2")
		r := do("find-dangling", "--prune")
		Equal(t, []any{r.status, r.stdout}, []any{exitTrouble, lines(danglingColumns, "tickets | tickets | 2 | a | 2")})
		mentions(t, r.stderr, `no column "deck"`, "pruned 1 mapping")
	})
}

func TestFindDanglingOfOneIntegration(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Exec(t, db, "DELETE FROM tickets")
		Equal(t, do("find-dangling", "tickets", "--integration", "globex", "--prune"),
			result{0, lines("INTEGRATION | EXTERNAL_ID | KEY", "2 | a | 2"), "integrations: pruned 1 mapping\n"})
		Equal(t, Column[int](t, db, "SELECT integration_id FROM integration_mappings"), []int{1})
	})
}

func TestASchemaForEachTenant(t *testing.T) {
	type Contact struct{ ID uint }
	for name, schemas := range map[string][]string{"with a table in public": {"one", "two", "public"}, "with none there": {"one", "two"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := New(t, Postgres)
			do := func(args ...string) result { return command(t.Context(), append(args, "--dsn", d.DSN)...) }
			db := d.Open(t, gorm.Config{}, integrations.Plugin{})
			Equal(t, do("migrate").status, 0)
			for _, schema := range schemas {
				Exec(t, db, "CREATE SCHEMA IF NOT EXISTS "+schema, "CREATE TABLE "+schema+".contacts (id int PRIMARY KEY)")
			}
			Exec(t, db, "INSERT INTO one.contacts VALUES (1), (2)", "INSERT INTO two.contacts VALUES (1), (3)")
			for i, schema := range schemas[:2] {
				tenant := d.With("search_path="+schema+",public").Open(t, gorm.Config{}, integrations.Plugin{})
				Must(t, integration(t, db, schema).MapExternalID(t.Context(), tenant, "a", &Contact{ID: uint(i + 1)}))
			}
			insertMapping(t, db, integration(t, db, "idle").ID, "a", "contacts", "7")

			Equal(t, do("status").stdout, lines(statusColumns,
				"1 | zendesk/one | contacts | one.contacts | 1 | 0 | 0 | -",
				"2 | zendesk/two | contacts | two.contacts | 1 | 0 | 0 | -",
				"3 | zendesk/idle | contacts | - | 1 | 0 | 0 | nothing records which schema's contacts it means; the integration's next write will"))
			Equal(t, do("find-orphans").stdout, lines("TABLE | TYPE | KEY | CREATED",
				"one.contacts | contacts | 2 | -", "two.contacts | contacts | 1 | -", "two.contacts | contacts | 3 | -"))

			const one, two = "a | zendesk/one | one.contacts | 1 | - | live", "a | zendesk/two | two.contacts | 2 | - | dangling"
			Equal(t, do("lookup", "contacts", "a").stdout, lines(lookupHeader, one, two, "a | zendesk/idle | - | 7 | - | unchecked"))
			Equal(t, do("lookup", "one.contacts", "--row", "1").stdout, lines(lookupHeader, one))
			Equal(t, do("lookup", "one.contacts", "--row", "2").stdout, "no mappings\n")
			Equal(t, command(t.Context(), "lookup", "contacts", "--row", "2", "--dsn", d.With("search_path=one,public").DSN).stdout, "no mappings\n")
			mentions(t, do("lookup", "two.contacts", "a", "--integration", "idle").stdout, "dangling")

			Equal(t, do("find-dangling", "--prune").stdout, lines(danglingColumns, "two.contacts | contacts | 2 | a | 2"))
			Equal(t, Column[int](t, db, "SELECT integration_id FROM integration_mappings ORDER BY 1"), []int{1, 3})
		})
	}
}
