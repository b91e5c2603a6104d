package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestRenameTypeListsItsConflicts(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, _ *integrations.Integration) {
		const clashes = 1003
		values := []string{"(1, 'same', 'cases', '1')", "(1, 'same', 'tickets', '1')"}
		for i := range clashes {
			values = append(values, fmt.Sprintf("(%d, 'id%04d', 'cases', '1'), (%[1]d, 'id%04[2]d', 'tickets', '2')", 1+i/600, i))
		}
		Exec(t, db, "INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id) VALUES "+strings.Join(values, ","))

		conflicts := Collect(t, migrate.FindConflicts(t.Context(), db, "cases", &Ticket{}))
		Equal(t, []any{len(conflicts), conflicts[clashes-1]}, []any{clashes, migrate.Conflict{IntegrationID: 2, ExternalID: "id1002", From: `row "1"`, To: `row "2"`}})
		Equal(t, Collect(t, migrate.FindConflicts(t.Context(), db, "tickets", &Ticket{})), nil)

		err := errorOf(migrate.RenameType(t.Context(), db, "cases", &Ticket{}))
		Fails(t, err, migrate.ErrRefused, "on 1003 of", `"id0000"`, `"id0999"`, "and 3 more")
		Equal(t, strings.Contains(err.Error(), "id1000"), false)
		Equal(t, Count(t, db, "integration_mappings WHERE internal_type = 'cases'"), clashes+1)
	})
}

func TestUUIDInTwoCasesIsNoConflict(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, _ *integrations.Integration) {
		const key = "0e984725-c51c-4bf4-9960-e1c80e27aba0"
		Exec(t, db, "CREATE TABLE devices (id "+Kind(db.Name()).Pick("uuid", "char(36)", "text COLLATE NOCASE")+" PRIMARY KEY)",
			"INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id) VALUES "+
				"(1, 'a', 'device', '"+strings.ToUpper(key)+"'), (1, 'a', 'devices', '"+key+"')")
		Must(t, errorOf(migrate.RenameType(t.Context(), db, "device", integrations.Table{Name: "devices"})))
		Equal(t, Column[string](t, db, "SELECT internal_id FROM integration_mappings"), []string{key})
	})
}
