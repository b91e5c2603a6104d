package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

// A remoteTicket is a ticket as the provider sends it.
type remoteTicket struct {
	ID, Title string
	Version   int64
}

// A ticketAPI stands for the provider's client.
type ticketAPI struct {
	pages    [][]remoteTicket
	failure  error    // ends the listing
	unlisted []string // tickets that exist, and that the pages skip
}

func (api ticketAPI) Pages(context.Context) iter.Seq2[[]remoteTicket, error] {
	return func(yield func([]remoteTicket, error) bool) {
		for _, page := range api.pages {
			if !yield(page, nil) {
				return
			}
		}
		if api.failure != nil {
			yield(nil, api.failure)
		}
	}
}

func (api ticketAPI) Exists(_ context.Context, id string) (bool, error) {
	return slices.Contains(api.unlisted, id), nil
}

func pollTickets(ctx context.Context, db *gorm.DB, zendesk *integrations.Integration, api ticketAPI) error {
	sweep, err := zendesk.BeginSweep(ctx, db, &Ticket{})
	if err != nil {
		return err
	}
	var rejected error
	for page, err := range api.Pages(ctx) {
		if err != nil {
			return err // never finish the sweep of a listing that broke off
		}
		var records []integrations.Record
		for _, t := range page {
			records = append(records, integrations.Record{ExternalID: t.ID, Version: t.Version, Row: &Ticket{Title: t.Title}})
		}
		results, err := zendesk.UpsertManyByExternalID(ctx, db, records, []string{"Title"}, integrations.ContinueOnError())
		if err != nil {
			return err
		}
		for _, result := range results {
			rejected = errors.Join(rejected, result.Err)
		}
	}
	if err := keepSkipped(ctx, db, zendesk, api, sweep); err != nil {
		return err
	}
	_, err = zendesk.FinishSweep(ctx, db, &Ticket{}, sweep)
	return errors.Join(rejected, err)
}

func keepSkipped(ctx context.Context, db *gorm.DB, zendesk *integrations.Integration, api ticketAPI, sweep integrations.Sweep) error {
	for unseen, err := range zendesk.FindUnseen(ctx, db, &Ticket{}, sweep) {
		if err != nil {
			return err
		}
		exists, err := api.Exists(ctx, unseen.ExternalID)
		if exists {
			err = zendesk.MarkSeen(ctx, db, &Ticket{}, []string{unseen.ExternalID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Upsert each page as a batch, under a sweep that deletes what the provider no longer has.
func Example_polling() {
	ctx, db, zendesk := setUp()
	one, two, three := remoteTicket{"1", "One", 10}, remoteTicket{"2", "Two", 10}, remoteTicket{"3", "Three", 10}
	check(pollTickets(ctx, db, zendesk, ticketAPI{pages: [][]remoteTicket{{one, two}, {three}}}))

	// Neither a listing that breaks off nor an empty one deletes anything.
	fmt.Println(pollTickets(ctx, db, zendesk, ticketAPI{pages: [][]remoteTicket{{one}}, failure: errors.New("rate limited")}))
	fmt.Println(errors.Is(pollTickets(ctx, db, zendesk, ticketAPI{}), integrations.ErrSweepRefused))

	// Ticket 2 is gone, the pages skip ticket 3, and a bad record holds nothing up.
	fmt.Println(pollTickets(ctx, db, zendesk, ticketAPI{pages: [][]remoteTicket{{one, {Title: "No ID"}}}, unlisted: []string{"3"}}))
	printTickets(db, zendesk)
	// Output:
	// rate limited
	// true
	// integrations: record 1 (external ID ""): invalid external ID: "" is empty
	// 1: "One", ""
	// 3: "Three", ""
}
