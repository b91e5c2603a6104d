package migrate_test

import (
	"context"
	"fmt"
	"log"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/migrate"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// existing returns a database with a table of tickets, after the given statements.
func existing(statements string) (context.Context, *gorm.DB) {
	db, err := gorm.Open(sqlite.Open(":memory:"))
	check(err)
	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(&Ticket{}))
	check(db.Exec(statements).Error)
	return context.Background(), db
}

// Backfill before the new sync starts. Until the old code has stopped making rows, adopt by its column.
func Example_movingFromAColumn() {
	ctx, db := existing("INSERT INTO tickets (zendesk_id) VALUES ('4521'), ('4522'), ('9'), ('9'), (NULL)")
	check(migrate.Up(ctx, db))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
	check(err)

	report, err := migrate.Backfill(ctx, db, zendesk, &Ticket{}, "zendesk_id")
	check(err)
	fmt.Println(report.Mapped, "mapped,", report.Empty, "empty")
	for _, problem := range report.Problems {
		fmt.Println("row", problem.Key, problem.Kind, problem.ExternalID)
	}

	check(db.Create(&Ticket{ZendeskID: new("4523")}).Error) // by the old code
	ticket := Ticket{Title: "Printer on fire", ZendeskID: new("4523")}
	result, err := zendesk.UpsertByExternalID(ctx, db, "4523", &ticket, []string{"Title"}, integrations.AdoptBy("ZendeskID"))
	check(err)
	fmt.Println(result.Outcome)
	// Output:
	// 2 mapped, 1 empty
	// row 3 duplicate 9
	// row 4 duplicate 9
	// Adopted
}

// An Invoice keeps the morph alias that Laravel stored for it.
type Invoice struct {
	ID     uint
	Number string
}

func (Invoice) MappingType() string { return "invoice" }

// Convert the tables, then rename each class to its Go model or have the model keep it, before any sync runs.
func Example_movingFromLaravel() {
	ctx, db := existing(`
		CREATE TABLE integrations (id integer PRIMARY KEY, provider varchar, name varchar, created_at datetime, updated_at datetime);
		CREATE TABLE integration_mappings (id integer PRIMARY KEY, integration_id integer, external_id varchar,
			internal_type varchar, internal_id varchar, metadata text, created_at datetime, updated_at datetime);
		INSERT INTO integrations (provider, name) VALUES ('zendesk', 'acme');
		INSERT INTO integration_mappings VALUES (1, 1, '4521', 'App\Models\Ticket', '1', NULL, NULL, NULL),
			(2, 1, 'in_7', 'invoice', '1', NULL, NULL, NULL);
		CREATE TABLE invoices (id integer PRIMARY KEY, number text);
		INSERT INTO invoices (number) VALUES ('2026-001');
		INSERT INTO tickets (title) VALUES ('Printer on fire')`)

	check(migrate.Up(ctx, db))
	renamed, err := migrate.RenameType(ctx, db, `App\Models\Ticket`, &Ticket{})
	check(err)
	check(migrate.Register(ctx, db, &Invoice{}))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme") // the provider and name that Laravel stored
	check(err)
	ticket, err := integrations.Resolve[Ticket](ctx, db, zendesk, "4521")
	check(err)
	invoice, err := integrations.Resolve[Invoice](ctx, db, zendesk, "in_7")
	check(err)
	fmt.Println(renamed, ticket.Title, invoice.Number)
	// Output: 1 Printer on fire 2026-001
}

// A SupportCase is a Ticket whose table has been renamed.
type SupportCase Ticket

func ExampleRenameType() {
	ctx, db := existing("INSERT INTO tickets (zendesk_id) VALUES ('4521')")
	check(migrate.Up(ctx, db))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
	check(err)
	_, err = migrate.Backfill(ctx, db, zendesk, &Ticket{}, "zendesk_id")
	check(err)

	check(db.Migrator().RenameTable("tickets", "support_cases"))
	moved, err := migrate.RenameType(ctx, db, "tickets", &SupportCase{})
	check(err)

	result, err := zendesk.UpsertByExternalID(ctx, db, "4521", &SupportCase{Title: "Printer on fire"}, []string{"Title"})
	check(err)
	fmt.Println(moved, result.Outcome)
	// Output: 1 Updated
}
