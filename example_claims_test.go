package integrations_test

import (
	"fmt"

	"github.com/gorm-integrations/integrations"
)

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

func ExampleIntegration_MapExternalIDs() {
	ctx, db, zendesk := setUp()
	first, second := &Ticket{Title: "first"}, &Ticket{Title: "second"}
	check(db.Create([]*Ticket{first, second}).Error)

	check(zendesk.MapExternalID(ctx, db, "4521", first))
	results, err := zendesk.MapExternalIDs(ctx, db, []integrations.Record{
		{ExternalID: "4521", Row: first},
		{ExternalID: "4522", Row: second},
	})
	check(err)
	fmt.Println(results[0].Outcome, results[1].Outcome)
	// Output: Unchanged Adopted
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
