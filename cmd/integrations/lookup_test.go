package main

import (
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const lookupHeader = "EXTERNAL_ID | INTEGRATION | TABLE | KEY | VERSION | STATE"

func TestLookupShowsEveryState(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		ctx, in := t.Context(), integration(t, db, "acme")
		ids := []string{"deleted", "unlisted", "dangling", "replaced", "trashed", "live"}
		for _, id := range ids { // tickets 6 to 11
			Must(t, errorOf(in.UpsertByExternalID(ctx, db, id, &Ticket{Zendesk: id}, []string{"Zendesk"}, integrations.AtVersion(7))))
		}
		Must(t, errorOf(in.DeleteByExternalID(ctx, db, "deleted", &Ticket{}, integrations.AtVersion(8))))
		sweep, err := in.BeginSweep(ctx, db.Where("id = 7"), &Ticket{})
		Must(t, err)
		Must(t, errorOf(in.FinishSweep(ctx, db, &Ticket{}, sweep, integrations.MaxDeleted(1))))
		Must(t, errorOf(in.MergeExternalID(ctx, db, "older", "old", &Ticket{})))
		Must(t, errorOf(in.MergeExternalID(ctx, db, "old", "live", &Ticket{})))
		Exec(t, db, "DELETE FROM tickets WHERE id = 8", "UPDATE tickets SET created_at = '2099-01-01 00:00:00' WHERE id = 9",
			"INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id, version, tombstoned_at, tombstone_reason) "+
				"VALUES (1, 'lost', 'tickets', '', 3, '2026-01-01 00:00:00', 'lost')")
		Must(t, db.Delete(&Ticket{ID: 10}).Error)

		Equal(t, do(append([]string{"lookup", "tickets", "--exit-code", "a", "A", "older", "lost", "\x1b[2J"}, ids...)...), result{exitFound, lines(lookupHeader,
			"a | zendesk/acme | tickets | 1 | - | live",
			"a | zendesk/globex | tickets | 2 | - | live",
			"A | - | - | - | - | unmapped",
			"older | zendesk/acme | tickets | 11 | - | merged into live",
			"lost | zendesk/acme | tickets | - | 3 | lost",
			`\x1b[2J | - | - | - | - | unmapped`,
			"deleted | zendesk/acme | tickets | 6 | 8 | deleted",
			"unlisted | zendesk/acme | tickets | 7 | 7 | unlisted",
			"dangling | zendesk/acme | tickets | 8 | 7 | dangling",
			"replaced | zendesk/acme | tickets | 9 | 7 | replaced",
			"trashed | zendesk/acme | tickets | 10 | 7 | soft-deleted",
			"live | zendesk/acme | tickets | 11 | 7 | live",
		), ""})
		Equal(t, decode[[]map[string]any](t, do("lookup", "tickets", "a", "--integration", "globex", "--json")), []map[string]any{{
			"external_id": "a", "integration_id": 2.0, "integration": "zendesk/globex", "table": "tickets", "type": "tickets",
			"key": "2", "version": nil, "state": "live", "merged_into": nil,
		}})
		Equal(t, do("lookup", "tickets", "--row", "6").stdout, lines(lookupHeader, "deleted | zendesk/acme | tickets | 6 | 8 | deleted"))
		Equal(t, do("lookup", "tickets", "--row", "2", "--integration", "acme", "--exit-code"), result{exitFound, "no mappings\n", ""})
		Equal(t, do("status", "--integration", "acme").stdout, lines(statusColumns, "1 | zendesk/acme | tickets | tickets | 5 | 3 | 2 | -"))

		refused(t, do("lookup", "tickets"), "either")
		refused(t, do("lookup", "tickets", "a", "--row", "1"), "either")
		refused(t, do("lookup", "tikets", "a"), `"tikets" does not exist`)
	})
}

func TestLookupGoesByTheRecordedModel(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		mapSeats(t, db)
		const seat = `s | zendesk/acme | seats | ["2","1"] | - | live`
		Equal(t, do("lookup", "seats", "s", "gone", "a"),
			result{0, lines(lookupHeader, seat, `gone | zendesk/acme | seats | ["3","4"] | - | dangling`, "a | - | - | - | - | unmapped"), ""})
		Equal(t, do("lookup", "seats", "--row", `["2", "1"]`).stdout, lines(lookupHeader, seat))

		Exec(t, db, "UPDATE integrations SET models = NULL", "UPDATE integration_mappings SET internal_type = 'seats' WHERE internal_type = 'seat'")
		r := do("lookup", "seats", "s")
		mentions(t, r.stdout+r.stderr, "unchecked", "give --key")
		Equal(t, do("lookup", "seats", "s", "--key", "number,deck"), result{0, lines(lookupHeader, seat), ""})
	})
}

func TestLookupOfALaravelClassAndUUID(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		const class, lower = `App\Models\Device`, "0e984725-c51c-4bf4-9960-e1c80e27aba0"
		upper := strings.ToUpper(lower)
		Exec(t, db, "CREATE TABLE devices (id "+Kind(db.Name()).Pick("uuid", "char(36)", "text COLLATE NOCASE")+" PRIMARY KEY)",
			"INSERT INTO devices VALUES ('"+lower+"')")
		insertMapping(t, db, 1, "d", class, upper)
		mentions(t, do("lookup", "devices", "d").stderr, `--type 'App\Models\Device'`)

		want := result{0, lines(lookupHeader, "d | zendesk/acme | devices | "+upper+" | - | live"), ""}
		Equal(t, do("lookup", "devices", "d", "--type", class), want)
		Equal(t, do("rename-type", class, "devices").status, 0)
		Equal(t, []result{do("lookup", "devices", "d"), do("lookup", "devices", "--row", lower), do("lookup", "devices", "--row", upper)}, []result{want, want, want})
	})
}

func TestLookupTellsTextKeysApartByCase(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Exec(t, db, "CREATE TABLE codes (id varchar(9) PRIMARY KEY)", "INSERT INTO codes VALUES ('AB')")
		insertMapping(t, db, 1, "c", "codes", "AB")
		mentions(t, do("lookup", "codes", "--row", "AB").stdout, "live")
		Equal(t, do("lookup", "codes", "--row", "ab").stdout, "no mappings\n")
	})
}
