package integrations_test

import (
	"fmt"
	"time"

	"github.com/gorm-integrations/integrations"
)

func ExampleAtVersion() {
	ctx, db, zendesk := setUp()
	status := []string{"Status"}

	deletion, err := zendesk.DeleteByExternalID(ctx, db, "4521", &Ticket{}, integrations.AtVersion(30))
	check(err)
	replay, err := zendesk.UpsertByExternalID(ctx, db, "4521", &Ticket{Status: "open"}, status, integrations.AtVersion(20))
	check(err)
	fmt.Println(deletion.Outcome, replay.Outcome) // Deleted Stale
	// Output: Deleted Stale
}

func ExamplePartial() {
	ctx, db, zendesk := setUp()

	results, err := zendesk.UpsertManyByExternalID(ctx, db, []integrations.Record{
		{ExternalID: "4521", Version: 3, Row: &Ticket{Status: "solved"}, Fields: []string{"Status"}},
		{ExternalID: "4521", Version: 2, Row: &Ticket{Title: "Printer on fire"}, Fields: []string{"Title"}},
	}, nil)
	check(err)
	fmt.Println(results[0].Outcome, results[1].Outcome) // Created Updated

	result, err := zendesk.UpsertByExternalID(ctx, db, "4521", &Ticket{Status: "open"}, []string{"Status"}, integrations.Partial(), integrations.AtVersion(2))
	check(err)
	fmt.Println(result.Outcome)
	printTickets(db, zendesk)
	// Output:
	// Created Updated
	// Stale
	// 4521: "Printer on fire", "solved"
}

func ExampleIntegration_MergeExternalID() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "4400", "4521")

	displacedKey, err := zendesk.MergeExternalID(ctx, db, "4400", "4521", &Ticket{})
	check(err)
	ticket, err := integrations.Resolve[Ticket](ctx, db, zendesk, "4400")
	check(err)
	fmt.Println(displacedKey, ticket.Title)
	// Output: 1 Ticket 4521
}

func ExampleIntegration_BeginSweep() {
	ctx, db, zendesk := setUp()
	storeTickets(ctx, db, zendesk, "1", "2", "3")

	sweep, err := zendesk.BeginSweep(ctx, db, &Ticket{})
	check(err)
	storeTickets(ctx, db, zendesk, "1", "3") // your upserts of every page
	removed, err := zendesk.FinishSweep(ctx, db, &Ticket{}, sweep)
	check(err)
	fmt.Println(removed)
	// Output: 1
}

func ExampleIntegration_NewBatcher() {
	ctx, db, zendesk := setUp()
	requestCtx := ctx

	batcher, err := zendesk.NewBatcher(ctx, db, &Ticket{}, []string{"Title", "Status"})
	check(err)

	// In each handler:
	result, err := batcher.Upsert(requestCtx, integrations.Record{ExternalID: "4521", Row: &Ticket{Status: "open"}})
	check(err)
	fmt.Println(result.Outcome)
	// Output: Created
}

func ExampleIntegrationMapping_purgingTombstones() {
	ctx, db, zendesk := setUp()
	for _, id := range []string{"old", "recent"} {
		_, err := zendesk.DeleteByExternalID(ctx, db, id, &Ticket{})
		check(err)
	}
	check(db.Exec("UPDATE integration_mappings SET tombstoned_at = ? WHERE external_id = 'old'", time.Now().AddDate(-1, 0, 0)).Error)

	purge := db.Where("tombstoned_at < ?", time.Now().AddDate(0, 0, -90)).Delete(&integrations.IntegrationMapping{})
	check(purge.Error)
	fmt.Println(purge.RowsAffected)
	// Output: 1
}
