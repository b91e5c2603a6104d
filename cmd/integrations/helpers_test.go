package main

import (
	"encoding/json"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const ticketClass = `App\Models\Ticket`

// lines spells output with " | " for a tab.
func lines(each ...string) string {
	return strings.ReplaceAll(strings.Join(each, "\n"), " | ", "\t") + "\n"
}

func decode[T any](t *testing.T, r result) (value T) {
	t.Helper()
	Must(t, json.Unmarshal([]byte(r.stdout), &value))
	return value
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q does not mention %q", text, word)
		}
	}
}

func integration(t *testing.T, db *gorm.DB, name string) *integrations.Integration {
	t.Helper()
	in, err := integrations.FindOrCreate(t.Context(), db, "zendesk", name)
	Must(t, err)
	return in
}

// insertMapping stores a mapping as Laravel or stored format 1 would have, with no record of its model.
func insertMapping(t *testing.T, db *gorm.DB, integrationID uint64, id, mappingType, key string) {
	t.Helper()
	Must(t, db.Create(&integrations.IntegrationMapping{IntegrationID: integrationID, ExternalID: id, InternalType: mappingType, InternalID: key}).Error)
}

func errorOf[T any](_ T, err error) error { return err }

// A Seat has a type of its own, and a key in another order than its table's.
type Seat struct {
	Number, Deck int `gorm:"primaryKey;autoIncrement:false"`
}

func (Seat) MappingType() string { return "seat" }

// mapSeats maps "s" to the first of two seats, and "gone" to one that is not there.
func mapSeats(t *testing.T, db *gorm.DB) {
	t.Helper()
	Exec(t, db, "CREATE TABLE seats (deck int, number int, PRIMARY KEY (deck, number))", "INSERT INTO seats VALUES (1, 2), (3, 4)")
	Must(t, integration(t, db, "acme").MapExternalID(t.Context(), db, "s", &Seat{Deck: 1, Number: 2}))
	Must(t, integration(t, db, "acme").MapExternalID(t.Context(), db, "gone", &Seat{Deck: 4, Number: 3}))
}
