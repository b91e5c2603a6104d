package migrate_test

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

func TestMain(m *testing.M) {
	SaySkipped()
	m.Run()
}

type Ticket struct {
	ID        uint
	Title     string
	ZendeskID *string
	Number    *int64
	Score     float64
	DeletedAt gorm.DeletedAt
}

var title = []string{"Title"}

// each runs test on every database, with the plugin's tables, Ticket's, and one integration.
func each(t *testing.T, test func(t *testing.T, db *gorm.DB, in *integrations.Integration)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		Must(t, migrate.Up(t.Context(), db))
		Must(t, db.AutoMigrate(&Ticket{}))
		test(t, db, findOrCreate(t, db, "acme"))
	})
}

func findOrCreate(t *testing.T, db *gorm.DB, name string) *integrations.Integration {
	t.Helper()
	in, err := integrations.FindOrCreate(t.Context(), db, "zendesk", name)
	Must(t, err)
	return in
}

func plan(t *testing.T, db *gorm.DB) []migrate.Step {
	t.Helper()
	steps, err := migrate.Plan(t.Context(), db)
	Must(t, err)
	return steps
}

// checkCurrent checks that neither Up nor AutoMigrate has anything to do.
func checkCurrent(t *testing.T, db *gorm.DB) {
	t.Helper()
	Equal(t, plan(t, db), nil)
	log := &Log{}
	Must(t, db.Session(&gorm.Session{Logger: log}).AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}))
	Equal(t, log.Writes(), []string{})
}

func upsert(t *testing.T, db *gorm.DB, in *integrations.Integration, id, text string, want integrations.Outcome) *Ticket {
	t.Helper()
	ticket := &Ticket{Title: text}
	result, err := in.UpsertByExternalID(t.Context(), db, id, ticket, title)
	Must(t, err)
	Equal(t, result.Outcome, want)
	return ticket
}

func errorOf[T any](_ T, err error) error { return err }
