package integrations_test

import (
	"fmt"

	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
)

func ExampleResolve() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "4521", "4522")

	ticket, err := integrations.Resolve[Ticket](ctx, db, zendesk, "4521")
	check(err)
	byID, err := integrations.ResolveMany[Ticket](ctx, db, zendesk, []string{"4521", "9"}) // map[string]*Ticket
	check(err)
	id, err := zendesk.FindExternalID(ctx, db, ticket) // the oldest, if it has several
	check(err)
	ids, err := zendesk.FindExternalIDs(ctx, db, []*Ticket{ticket}) // [][]string, oldest first
	check(err)
	fmt.Println(ticket.Title, len(byID), id, ids)
	// Output: Ticket 4521 1 4521 [[4521]]
}

func ExampleIntegration_ExternalIDOf() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "4522", "4521")
	check(db.Create(&Ticket{Title: "Local"}).Error)
	var page []struct{ Title, ZendeskID string }
	var unpushed, sorted []Ticket

	id := zendesk.ExternalIDOf(&Ticket{})
	check(db.Model(&Ticket{}).Select("tickets.*, ? AS zendesk_id", id).Scan(&page).Error)
	check(db.Where("? IS NULL", id).Find(&unpushed).Error)
	check(db.Order(clause.OrderBy{Expression: id}).Find(&sorted).Error)
	fmt.Println(page[0].ZendeskID, unpushed[0].Title, sorted[2].Title)
	// Output: 4522 Local Ticket 4522
}

func ExampleFindOrphans() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "4521")
	check(db.Create(&Ticket{Title: "Local"}).Error)

	for orphan, err := range integrations.FindOrphans(ctx, db, &Ticket{}) {
		check(err)
		fmt.Println(orphan.Key)
	}
	// Output: 2
}
