package migrate_test

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestRenameType(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		upsert(t, db, in, "same", "one", integrations.Created)
		upsert(t, db, in, "clash", "two", integrations.Created)
		Exec(t, db, `INSERT INTO integration_mappings (integration_id, external_id, internal_type, internal_id, version) VALUES
			(1, 'same', 'cases', '1', 9), (1, 'clash', 'cases', '1', NULL), (1, 'moved', 'cases', '2', NULL),
			(2, 'clash', 'cases', '1', NULL), (1, 'other', 'Cases', '1', NULL)`)

		Fails(t, errorOf(migrate.RenameType(t.Context(), db, "cases", &Ticket{})), migrate.ErrRefused, `"clash"`, `row "1"`, `row "2"`)
		Must(t, errorOf(in.DeleteByExternalID(t.Context(), db, "clash", &Ticket{})))
		Fails(t, errorOf(migrate.RenameType(t.Context(), db, "cases", &Ticket{})), migrate.ErrRefused, "deleted")
		Equal(t, Count(t, db, "integration_mappings WHERE internal_type = 'cases'"), 4)

		Must(t, in.UnmapExternalID(t.Context(), db, "clash", &Ticket{}))
		for _, step := range []struct {
			from string
			want int64
		}{{"cases", 4}, {"cases", 0}, {"tickets", 0}} {
			renamed, err := migrate.RenameType(t.Context(), db, step.from, integrations.Table{Name: "tickets"})
			Must(t, err)
			Equal(t, renamed, step.want)
		}
		Equal(t, Count(t, db, "integration_mappings WHERE internal_type = 'tickets'"), 4)
		Equal(t, Count(t, db, "integration_mappings"), 5)
		Equal(t, Column[int](t, db, "SELECT version FROM integration_mappings WHERE external_id = 'same'"), []int{9})
		Fails(t, errorOf(migrate.RenameType(t.Context(), db, "", &Ticket{})), integrations.ErrInvalidModel, "empty")
	})
}
