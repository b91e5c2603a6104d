package migrate_test

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// eachConverted runs test on Laravel's tables after Up, where every mapping still has the class for its type.
func eachConverted(t *testing.T, test func(t *testing.T, db *gorm.DB, in *integrations.Integration)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := laravel(t, d, "utf8mb4")
		Exec(t, db, "DELETE FROM integration_mappings WHERE internal_type = 'tickets'")
		Must(t, migrate.Up(t.Context(), db))
		test(t, db, findOrCreate(t, db, "acme"))
	})
}

func TestForgottenRenameTypeDuplicatesNothing(t *testing.T) {
	eachConverted(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		ctx, records := t.Context(), []integrations.Record{{ExternalID: "001Ab", Row: &Ticket{Title: "one"}}}
		for _, err := range []error{
			errorOf(in.UpsertByExternalID(ctx, db, "001Ab", &Ticket{Title: "one"}, title)),
			errorOf(in.UpsertManyByExternalID(ctx, db, records, title, integrations.ContinueOnError())),
			errorOf(in.DeleteByExternalID(ctx, db, "001Ab", &Ticket{})),
			in.MapExternalID(ctx, db, "001Ab", &Ticket{ID: 2}),
			errorOf(migrate.Backfill(ctx, db, in, &Ticket{}, "title")),
		} {
			Fails(t, err, integrations.ErrModelChanged, "RenameType", "Models")
		}
		Equal(t, []int{Count(t, db, "tickets"), Count(t, db, "integration_mappings")}, []int{2, 2})

		Must(t, errorOf(migrate.RenameType(ctx, db, ticketClass, &Ticket{})))
		upsert(t, db, in, "001Ab", "one", integrations.Unchanged)
	})
}

func TestRenameTypeFromAMistypedClassListsTheTypes(t *testing.T) {
	eachConverted(t, func(t *testing.T, db *gorm.DB, _ *integrations.Integration) {
		for _, model := range []any{&Ticket{}, integrations.Table{Name: "tickets"}} {
			for _, slip := range []string{`App\Ticket`, "AppModelsTicket", `app\models\ticket`} {
				Fails(t, errorOf(migrate.RenameType(t.Context(), db, slip, model)), migrate.ErrRefused, `App\`, `Models\`)
			}
		}
		for _, want := range []int64{2, 0} { // running it again is no slip
			renamed, err := migrate.RenameType(t.Context(), db, ticketClass, &Ticket{})
			Must(t, err)
			Equal(t, renamed, want)
		}
	})
}

func TestRenameTypeWithNothingToRename(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, _ *integrations.Integration) {
		renamed, err := migrate.RenameType(t.Context(), db, ticketClass, &Ticket{})
		Must(t, err)
		Equal(t, renamed, 0)
	})
}

// bunk and swappedBunk return rows of one table, from models that list the parts of its key in opposite orders.
func bunk(deck, number int) any {
	type Bunk struct {
		Deck, Number int `gorm:"primaryKey;autoIncrement:false"`
		Title        string
	}
	return &Bunk{Deck: deck, Number: number}
}

func swappedBunk(deck, number int) any {
	type Bunk struct {
		Number, Deck int `gorm:"primaryKey;autoIncrement:false"`
		Title        string
	}
	return &Bunk{Deck: deck, Number: number}
}

func TestRenameTypeMovesTheRecord(t *testing.T) {
	type Berth struct {
		Number, Deck int `gorm:"primaryKey;autoIncrement:false"`
		Title        string
	}
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		ctx := t.Context()
		Must(t, db.AutoMigrate(&Berth{}))
		Must(t, errorOf(in.UpsertByExternalID(ctx, db, "a", &Berth{Deck: 1, Number: 2}, title)))
		Must(t, db.Migrator().RenameTable("berths", "bunks"))
		Must(t, errorOf(migrate.RenameType(ctx, db, "berths", integrations.Table{Name: "bunks"})))

		Fails(t, errorOf(in.UpsertByExternalID(ctx, db, "a", bunk(1, 2), title)), integrations.ErrModelChanged)
		result, err := in.UpsertByExternalID(ctx, db, "a", swappedBunk(1, 2), title)
		Must(t, err)
		Equal(t, result.Outcome, integrations.Unchanged)

		// Nothing is left under the old name to make another table look renamed.
		Must(t, db.Create(&Ticket{}).Error)
		upsert(t, db, in, "a", "a", integrations.Created)
	})
}

func TestRegisterAcceptsAChangedKey(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		ctx, all := t.Context(), []*integrations.Integration{in, findOrCreate(t, db, "other")}
		Must(t, db.AutoMigrate(bunk(0, 0)))
		for i, in := range all {
			Must(t, errorOf(in.UpsertByExternalID(ctx, db, "old", bunk(i+1, i+1), title)))
			Fails(t, errorOf(in.UpsertByExternalID(ctx, db, "new", swappedBunk(i+1, 9), title)), integrations.ErrModelChanged, "Register")
		}
		for range 2 {
			Must(t, migrate.Register(ctx, db, swappedBunk(0, 0)))
		}
		for i, in := range all {
			Must(t, errorOf(in.UpsertByExternalID(ctx, db, "new", swappedBunk(i+1, 9), title)))
			Fails(t, errorOf(in.UpsertByExternalID(ctx, db, "newer", bunk(i+1, 8), title)), integrations.ErrModelChanged)
		}
		Equal(t, []int{Count(t, db, "bunks"), Count(t, db, "integration_mappings")}, []int{4, 4})
	})
}

func TestRegisterAcceptsATypeThatIsNew(t *testing.T) {
	eachConverted(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		Fails(t, errorOf(in.UpsertByExternalID(t.Context(), db, "new", &Ticket{}, title)), integrations.ErrModelChanged, "Register")
		Must(t, migrate.Register(t.Context(), db, &Ticket{}))
		upsert(t, db, in, "new", "three", integrations.Created)
		Equal(t, Count(t, db, "integration_mappings WHERE internal_type <> 'tickets'"), 2)
	})
}

func TestRegisterLetsATypeBePrunedByName(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, in *integrations.Integration) {
		ctx, table := t.Context(), integrations.Table{Name: "laravel_gadgets", Type: laravelGadget{}.MappingType()}
		Must(t, db.AutoMigrate(&laravelGadget{}))
		Must(t, db.Create(&integrations.IntegrationMapping{IntegrationID: in.ID, ExternalID: "gone", InternalType: table.Type, InternalID: "x"}).Error)
		Fails(t, errorOf(integrations.PruneDangling(ctx, db, table)), integrations.ErrInvalidModel)
		Must(t, migrate.Register(ctx, db, &laravelGadget{}))
		pruned, err := integrations.PruneDangling(ctx, db, table)
		Must(t, err)
		Equal(t, pruned, 1)
	})
}

func TestRegisterRefusesWhatIsNoModel(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, _ *integrations.Integration) {
		for _, model := range []any{nil, 7, bunk(0, 0)} { // the last has no table
			Fails(t, migrate.Register(t.Context(), db, model), integrations.ErrInvalidModel)
		}
	})
}
