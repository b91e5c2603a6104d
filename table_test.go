package integrations_test

import (
	"database/sql/driver"
	"testing"

	"github.com/google/uuid"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// A Seat lists the parts of its key in another order than its table's primary key.
type Seat struct {
	ID, TenantID int `gorm:"primaryKey;autoIncrement:false"`
	Title        string
}

const createSeats = "CREATE TABLE seats (id int NOT NULL, tenant_id int NOT NULL, title text, PRIMARY KEY (tenant_id, id))"

// A rawUUID goes to the driver as bytes.
type rawUUID struct{ uuid.UUID }

func (u rawUUID) Value() (driver.Value, error) { return u.UUID[:], nil }

// prunesOnly removes the row of the ID "gone", and checks that a Table finds just that.
func (a *app) prunesOnly(name string) {
	a.Helper()
	table := integrations.Table{Name: name}
	Exec(a, a.db, "DELETE FROM "+name+" WHERE title = 'gone'")
	Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, table)), nil)
	Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, table)), []string{"gone"})
	n, err := integrations.PruneDangling(a.ctx, a.db, table)
	Must(a, err)
	Equal(a, n, 1)
}

func TestTableSpellsKeysAsItsMappingsDo(t *testing.T) {
	type Token struct {
		ID    rawUUID
		Title string
	}
	type Part struct{ ID, Title string }
	each(t, func(a *app) {
		Exec(a, a.db, createSeats,
			"CREATE TABLE tokens (id "+a.Pick("uuid", "binary(16)", "text")+" PRIMARY KEY, title text)",
			"CREATE TABLE parts (id "+a.Pick("text", "varbinary(64)", "blob")+" PRIMARY KEY, title text)")
		for i, id := range []string{"gone", "kept"} {
			a.upsert(id, &Seat{ID: i + 1, TenantID: 7, Title: id}, title, created)
			a.upsert(id, &Token{ID: rawUUID{uuid.UUID{0xff, byte(i)}}, Title: id}, title, created)
			a.upsert(id, &Part{ID: []string{"abcd", "ef01"}[i], Title: id}, title, created)
		}
		for _, name := range []string{"seats", "tokens", "parts"} {
			a.prunesOnly(name)
		}
	})
}

func TestTableWritesNothingWhileTheKeyOrderIsInDoubt(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createSeats, "INSERT INTO seats VALUES (1, 2, 'a'), (2, 1, 'b')")
		table := integrations.Table{Name: "seats"}
		Fails(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, table, "title")), integrations.ErrInvalidModel, "order")
		Must(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, integrations.Table{Name: "seats", Key: "id,tenant_id"}, "title")))
		Equal(a, *resolve[Seat](a, "a"), Seat{ID: 1, TenantID: 2, Title: "a"})
		// Either order finds both rows.
		Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, table)), integrations.ErrInvalidModel, "order")
	})
}

func TestTableWithAWrongKeyOrTypePrunesNothing(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "1"), title)
		for words, table := range map[string]integrations.Table{
			"primary key":   {Name: "tickets", Key: "title"},
			"another table": {Name: "contacts", Type: "tickets"},
			"TICKETS":       {Name: "TICKETS"},
		} {
			Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, table)), integrations.ErrInvalidModel, words)
			Fails(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, table, "id")), integrations.ErrInvalidModel, words)
		}
		a.holds("tickets", 2, 2)
	})
}

func TestColumnOfAnUnknownTypeTakesNothingFromTheOneBefore(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE odds (score real, code "+a.Pick("name", "enum('a')", "")+")", "INSERT INTO odds VALUES (1, 'a')")
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, integrations.Table{Name: "odds", Key: "code"})), []string{"a"})
	})
}
