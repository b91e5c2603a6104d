package integrations_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openInMemory returns an empty database. Each connection would have its own, so the pool has only one.
func openInMemory() *gorm.DB {
	db, err := gorm.Open(sqlite.Open(":memory:"))
	check(err)
	pool, err := db.DB()
	check(err)
	pool.SetMaxOpenConns(1)
	return db
}

// setUp returns what every example starts with.
func setUp(models ...any) (context.Context, *gorm.DB, *integrations.Integration) {
	ctx, db := context.Background(), openInMemory()
	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(append(models, &integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{})...))
	in, err := integrations.FindOrCreate(ctx, db, "example", "acme")
	check(err)
	return ctx, db, in
}

// storeTickets upserts a ticket for each ID.
func storeTickets(ctx context.Context, db *gorm.DB, in *integrations.Integration, ids ...string) {
	for _, id := range ids {
		_, err := in.UpsertByExternalID(ctx, db, id, &Ticket{Title: "Ticket " + id}, []string{"Title"})
		check(err)
	}
}

// printTickets prints the external ID, title and status of each live ticket.
func printTickets(db *gorm.DB, in *integrations.Integration) {
	var rows []struct{ ExternalID, Title, Status string }
	check(db.Model(&Ticket{}).Select("? AS external_id, title, status", in.ExternalIDOf(&Ticket{})).Order("id").Scan(&rows).Error)
	for _, row := range rows {
		fmt.Printf("%s: %q, %q\n", row.ExternalID, row.Title, row.Status)
	}
}

func Example() {
	ctx, db := context.Background(), openInMemory()

	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{}))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
	check(err)

	for range 2 {
		ticket := Ticket{Title: "Printer on fire", Status: "open"}
		result, err := zendesk.UpsertByExternalID(ctx, db, "4521", &ticket, []string{"Title", "Status"})
		check(err)
		fmt.Println(ticket.ID, result.Outcome)
	}
	// Output:
	// 1 Created
	// 1 Unchanged
}

func ExamplePlugin_redis() {
	db := openInMemory()
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	check(db.Use(integrations.Plugin{Locker: redislock.New(client)}))
}

func ExamplePlugin_collation() {
	db := openInMemory()
	check(db.Use(integrations.Plugin{Collation: "utf8mb4_unicode_ci"}))
}

func ExampleIntegration_UpsertManyByExternalID() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "4522")

	results, err := zendesk.UpsertManyByExternalID(ctx, db, []integrations.Record{
		{ExternalID: "4521", Row: &Ticket{Title: "Printer on fire"}},
		{ExternalID: "4522", Row: &Ticket{Title: "Out of toner"}},
	}, []string{"Title"})
	check(err)
	for _, result := range results {
		fmt.Println(result.Outcome, result.Changed)
	}
	// Output:
	// Created []
	// Updated [Title]
}

func ExampleContinueOnError() {
	ctx, db, zendesk := setUp()
	results, err := zendesk.UpsertManyByExternalID(ctx, db, []integrations.Record{
		{ExternalID: "1", Row: &Ticket{Title: "good"}},
		{ExternalID: "", Row: &Ticket{Title: "bad"}},
	}, []string{"Title"}, integrations.ContinueOnError())
	check(err)
	fmt.Println(results[0].Outcome)
	fmt.Println(results[1].Err)
	// Output:
	// Created
	// integrations: record 1 (external ID ""): invalid external ID: "" is empty
}
