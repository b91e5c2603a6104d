package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// setUp returns what every example starts with.
func setUp(models ...any) (context.Context, *gorm.DB, *integrations.Integration) {
	ctx := context.Background()
	db, err := gorm.Open(sqlite.Open(":memory:"))
	check(err)
	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(append(models, &integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{})...))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
	check(err)
	return ctx, db, zendesk
}

func Example() {
	ctx := context.Background()
	db, err := gorm.Open(sqlite.Open(":memory:"))
	check(err)
	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{}))
	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
	check(err)

	for _, status := range []string{"open", "open", "solved"} {
		ticket := Ticket{Title: "Printer on fire", Status: status}
		result, err := zendesk.UpsertByExternalID(ctx, db, "4521", &ticket, []string{"Title", "Status"})
		check(err)
		fmt.Println(ticket.ID, result.Outcome, result.Changed)
	}
	// Output:
	// 1 Created []
	// 1 Unchanged []
	// 1 Updated [Status]
}

// Upsert each page as a batch. After a full pass, delete what the provider no longer lists.
func Example_polling() {
	ctx, db, zendesk := setUp()
	poll := func(pages ...[]string) {
		began, seen := time.Now(), map[string]bool{}
		for _, page := range pages {
			var records []integrations.Record
			for _, id := range page {
				seen[id] = true
				records = append(records, integrations.Record{ExternalID: id, Row: &Ticket{Title: "Ticket " + id}})
			}
			results, err := zendesk.UpsertManyByExternalID(ctx, db, records, []string{"Title"})
			check(err)
			for i, result := range results {
				fmt.Println(page[i], result.Outcome)
			}
		}
		for gone, err := range zendesk.FindMissing(ctx, db, &Ticket{}, func(id string) bool { return seen[id] }, began) {
			check(err)
			result, err := zendesk.DeleteByExternalID(ctx, db, gone.ExternalID, &Ticket{})
			check(err)
			fmt.Println(gone.ExternalID, result.Outcome)
		}
	}
	poll([]string{"1", "2"}, []string{"3"})
	poll([]string{"1", "3"})
	// Output:
	// 1 Created
	// 2 Created
	// 3 Created
	// 1 Unchanged
	// 3 Unchanged
	// 2 Deleted
}

// Give each event the provider's version, and the order of arrival no longer matters.
func Example_webhooks() {
	ctx, db, zendesk := setUp()
	for _, event := range []struct {
		status  string
		version int64
	}{{"solved", 20}, {"open", 10}, {"solved", 20}, {"deleted", 30}, {"solved", 20}} {
		var result integrations.Result
		var err error
		if version := integrations.AtVersion(event.version); event.status == "deleted" {
			result, err = zendesk.DeleteByExternalID(ctx, db, "4521", &Ticket{}, version)
		} else {
			result, err = zendesk.UpsertByExternalID(ctx, db, "4521", &Ticket{Status: event.status}, []string{"Status"}, version)
		}
		check(err)
		fmt.Println(result.Outcome)
	}
	// Output:
	// Created
	// Stale
	// Unchanged
	// Deleted
	// Stale
}

// A child needs its parent's local key. CreateOnly gets it whether or not the parent has arrived, and the
// lowest version keeps a late child from bringing back a parent that was deleted.
func Example_foreignKeys() {
	ctx, db, zendesk := setUp(&Author{}, &Post{})

	var author Author
	_, err := zendesk.UpsertByExternalID(ctx, db, "user-7", &author, []string{"Name"}, integrations.CreateOnly(), integrations.AtVersion(1))
	check(err)
	_, err = zendesk.UpsertByExternalID(ctx, db, "post-1", &Post{Title: "Hello", AuthorID: &author.ID}, []string{"Title", "AuthorID"})
	check(err)

	// The parent arrives later, and fills its placeholder in.
	_, err = zendesk.UpsertByExternalID(ctx, db, "user-7", &Author{Name: "user-a"}, []string{"Name"})
	check(err)

	post, err := integrations.Resolve[Post](ctx, db.Preload("Author"), zendesk, "post-1")
	check(err)
	fmt.Println(post.Title, "by", post.Author.Name)
	// Output: Hello by user-a
}

// In your transaction, an upsert commits with your other writes. Retrying is then up to you.
func Example_transaction() {
	ctx, db, zendesk := setUp(&Contact{})
	var err error
	for range 5 {
		err = db.Transaction(func(tx *gorm.DB) error {
			result, err := zendesk.UpsertByExternalID(ctx, tx, "4521", &Ticket{Title: "Printer on fire"}, []string{"Title"})
			if err != nil || result.Outcome != integrations.Created {
				return err
			}
			return tx.Create(&Contact{Email: "on-call@example.com"}).Error
		})
		if !errors.Is(err, integrations.ErrRetryTransaction) {
			break
		}
	}
	fmt.Println(err)
	// Output: <nil>
}

func ExampleIntegration_MapExternalID() {
	ctx, db, zendesk := setUp()
	tickets := []*Ticket{{Title: "first"}, {Title: "second"}}
	check(db.Create(tickets).Error)

	check(zendesk.MapExternalID(ctx, db, "4521", tickets[0]))
	fmt.Println(zendesk.MapExternalID(ctx, db, "4521", tickets[1]))
	fmt.Println(zendesk.RemapExternalID(ctx, db, "4521", tickets[1]))
	for orphan, err := range integrations.FindOrphans(ctx, db, &Ticket{}) {
		check(err)
		fmt.Println("orphan", orphan.Key)
	}
	// Output:
	// integrations: external ID "4521" is already mapped to tickets 1; use RemapExternalID to move it
	// 1 <nil>
	// orphan 1
}

func ExampleAdoptBy() {
	ctx, db, zendesk := setUp(&Contact{})
	check(db.Create(&Contact{Email: "a@example.com"}).Error)

	contact := Contact{Email: "a@example.com", Name: "user-a"}
	result, err := zendesk.UpsertByExternalID(ctx, db, "user-7", &contact, []string{"Email", "Name"}, integrations.AdoptBy("Email"))
	check(err)
	fmt.Println(contact.ID, result.Outcome, result.Changed)
	// Output: 1 Adopted [Name]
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
