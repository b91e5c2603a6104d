package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

// A ticketEvent is the body of a webhook, or an entry of a change feed.
type ticketEvent struct {
	Type, ID      string
	Version       int64
	Title, Status string
	Changed       []string // the fields that an update carries
}

var ticketEvents = []ticketEvent{
	{Type: "created", ID: "4521", Version: 1, Title: "Printer", Status: "open"},
	{Type: "updated", ID: "4521", Version: 2, Title: "Printer on fire", Changed: []string{"Title"}},
	{Type: "created", ID: "4522", Version: 3, Title: "Spam", Status: "open"},
	{Type: "updated", ID: "4521", Version: 4, Status: "solved", Changed: []string{"Status"}},
	{Type: "updated", ID: "4521", Version: 5},
	{Type: "deleted", ID: "4522", Version: 6},
}

func recordOfEvent(e ticketEvent) (record integrations.Record, ok bool) {
	record = integrations.Record{ExternalID: e.ID, Version: e.Version, Row: &Ticket{Title: e.Title, Status: e.Status}}
	switch {
	case e.Type == "created": // it has every field
	case e.Type == "updated" && len(e.Changed) > 0:
		record.Fields = e.Changed
	case e.Type == "deleted":
		record.Deleted = true
	default:
		return record, false
	}
	return record, true
}

func handleWebhook(ctx context.Context, batcher *integrations.Batcher, e ticketEvent) error {
	record, ok := recordOfEvent(e)
	if !ok {
		return nil
	}
	_, err := batcher.Upsert(ctx, record)
	return err
}

// With the provider's versions, events end in the same rows however often and in whatever order they arrive.
func Example_webhooks() {
	ctx, db, zendesk := setUp()
	batcher, err := zendesk.NewBatcher(ctx, db, &Ticket{}, []string{"Title", "Status"})
	check(err)

	var handlers sync.WaitGroup
	for range 3 {
		for _, e := range ticketEvents {
			handlers.Go(func() { check(handleWebhook(ctx, batcher, e)) })
		}
	}
	handlers.Wait()
	printTickets(db, zendesk)
	// Output: 4521: "Printer on fire", "solved"
}

// A FeedCursor is how far an integration has read its feed.
type FeedCursor struct {
	IntegrationID uint64 `gorm:"primaryKey;autoIncrement:false"`
	Next          string
}

func applyFeedPage(ctx context.Context, db *gorm.DB, zendesk *integrations.Integration, page []ticketEvent, next string) error {
	var records []integrations.Record
	for _, e := range page {
		if record, ok := recordOfEvent(e); ok {
			records = append(records, record)
		}
	}
	if _, err := zendesk.UpsertManyByExternalID(ctx, db, records, []string{"Title", "Status"}); err != nil {
		return err
	}
	return db.WithContext(ctx).Save(&FeedCursor{IntegrationID: zendesk.ID, Next: next}).Error
}

// One batch applies a page of creates, patches and deletes. Reading a page again does no harm.
func Example_changeFeed() {
	ctx, db, zendesk := setUp(&FeedCursor{})
	check(applyFeedPage(ctx, db, zendesk, ticketEvents[:3], "page 2"))
	check(applyFeedPage(ctx, db, zendesk, ticketEvents[3:], "page 3"))
	check(applyFeedPage(ctx, db, zendesk, ticketEvents, "page 3"))

	var cursor FeedCursor
	check(db.Take(&cursor).Error)
	fmt.Println(cursor.Next)
	printTickets(db, zendesk)
	// Output:
	// page 3
	// 4521: "Printer on fire", "solved"
}

// A Reminder is local data that hangs on a ticket.
type Reminder struct {
	ID       uint
	TicketID uint
}

func followMerge(ctx context.Context, db *gorm.DB, zendesk *integrations.Integration, from, into string) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		displacedKey, err := zendesk.MergeExternalID(ctx, tx, from, into, &Ticket{})
		if err != nil || displacedKey == "" {
			return err
		}
		// The row is no orphan if it has another ID, and then it stays.
		for orphan, err := range integrations.FindOrphans(ctx, tx.Where("id = ?", displacedKey), &Ticket{}) {
			if err == nil {
				err = foldTicket(ctx, tx, zendesk, orphan.Key, into)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func foldTicket(ctx context.Context, tx *gorm.DB, zendesk *integrations.Integration, key, into string) error {
	survivor, err := integrations.Resolve[Ticket](ctx, tx, zendesk, into)
	if err == nil {
		err = tx.Model(&Reminder{}).Where("ticket_id = ?", key).Update("ticket_id", survivor.ID).Error
	}
	if err != nil && !errors.Is(err, gorm.ErrRecordNotFound) { // the survivor may have been deleted since
		return err
	}
	return tx.Delete(&Ticket{}, "id = ?", key).Error
}

// If both IDs of a merge have a row, move your own data to the survivor and delete the other row.
func Example_merges() {
	ctx, db, zendesk := setUp(&Reminder{})
	storeTickets(ctx, db, zendesk, "4400", "4521")
	reminder := Reminder{TicketID: 1}
	check(db.Create(&reminder).Error)

	check(followMerge(ctx, db, zendesk, "4400", "4521"))
	check(followMerge(ctx, db, zendesk, "4400", "4521"))

	check(db.Take(&reminder).Error)
	fmt.Println("the reminder is on row", reminder.TicketID)
	printTickets(db, zendesk)
	// Output:
	// the reminder is on row 2
	// 4521: "Ticket 4521", ""
}
