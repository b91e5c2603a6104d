// Command webhooks has several workers handle events that arrive twice, late and out of order, and prints
// the rows that they end with, which are the same every time.
//
//	go run ./examples/webhooks [-workers N] [-seed N]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

// An Invoice is the local copy of one at the provider.
type Invoice struct {
	ID        uint           `json:"-"`
	Customer  string         `json:"customer"`
	Status    string         `json:"status"`
	Amount    int64          `json:"amount"`
	DeletedAt gorm.DeletedAt `json:"-"`
}

// invoiceFields are the fields that the provider owns.
var invoiceFields = []string{"Customer", "Status", "Amount"}

// An event is a webhook's body. Its time, which the provider sets, is the record's version.
type event struct {
	Type    string   `json:"type"`
	ID      string   `json:"id"`
	Time    int64    `json:"time"`
	Invoice Invoice  `json:"invoice"`
	Changed []string `json:"changed"` // an update carries only these fields
}

// history is what happened at the provider, in order.
var history = []string{
	`{"time": 1, "type": "created", "id": "in_1", "invoice": {"customer": "Acme", "status": "draft", "amount": 100}}`,
	`{"time": 2, "type": "updated", "id": "in_1", "invoice": {"amount": 120}, "changed": ["amount"]}`,
	`{"time": 3, "type": "updated", "id": "in_1", "invoice": {"status": "open"}, "changed": ["status"]}`,
	`{"time": 4, "type": "created", "id": "in_2", "invoice": {"customer": "Globex", "status": "draft", "amount": 75}}`,
	`{"time": 5, "type": "updated", "id": "in_2", "invoice": {"amount": 80}, "changed": ["amount"]}`,
	`{"time": 6, "type": "deleted", "id": "in_2"}`,
	`{"time": 7, "type": "updated", "id": "in_1", "invoice": {"status": "paid"}, "changed": ["status"]}`,
	`{"time": 8, "type": "created", "id": "in_3", "invoice": {"customer": "Globex", "status": "open", "amount": 80}}`,
	`{"time": 9, "type": "updated", "id": "in_3", "invoice": {"status": "void", "amount": 0}, "changed": ["status", "amount"]}`,
}

// handle is the whole of a webhook handler. It returns once the event is committed, so the provider can
// then be told that it has arrived.
func handle(ctx context.Context, invoices *integrations.Batcher, body string) error {
	var e event
	if err := json.Unmarshal([]byte(body), &e); err != nil {
		return err
	}
	record := integrations.Record{ExternalID: e.ID, Row: &e.Invoice, Version: e.Time}
	switch e.Type {
	case "created":
		// The event has the whole invoice, so the Batcher's field list applies.
	case "updated":
		if len(e.Changed) == 0 {
			return nil
		}
		record.Fields = e.Changed // a patch: its version orders these fields alone
	case "deleted":
		record.Deleted = true
	default:
		return nil
	}
	_, err := invoices.Upsert(ctx, record)
	return err
}

func main() {
	log.SetFlags(0)
	workers := flag.Int("workers", 4, "how many handle events at once")
	seed := flag.Uint64("seed", 1, "the seed of the shuffle")
	flag.Parse()

	deliveries := slices.Repeat(history, 3)
	shuffle(deliveries, *seed)
	if err := run(context.Background(), os.Stdout, deliveries, max(1, *workers)); err != nil {
		log.Fatal("webhooks: ", err)
	}
}

func shuffle(deliveries []string, seed uint64) {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(deliveries), reflect.Swapper(deliveries)) //nolint:gosec // A shuffle needs no secrecy.
}

func run(ctx context.Context, out io.Writer, deliveries []string, workers int) error {
	dir, err := os.MkdirTemp("", "webhooks")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := gorm.Open(sqlite.Open(filepath.Join(dir, "billing.db") + "?_journal_mode=WAL"))
	if err != nil {
		return err
	}
	if err := db.Use(integrations.Plugin{}); err != nil {
		return err
	}
	if err := db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Invoice{}); err != nil {
		return err
	}
	billing, err := integrations.FindOrCreate(ctx, db, "billing", "example")
	if err != nil {
		return err
	}
	// The workers share one Batcher, which writes the events that arrive together in one transaction.
	invoices, err := billing.NewBatcher(ctx, db, &Invoice{}, invoiceFields)
	if err != nil {
		return err
	}

	errs := make([]error, workers)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < len(deliveries) && errs[w] == nil; i += workers {
				errs[w] = handle(ctx, invoices, deliveries[i])
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Fprintln(out, len(deliveries), "deliveries")
	return report(ctx, out, db, billing)
}

func report(ctx context.Context, out io.Writer, db *gorm.DB, billing *integrations.Integration) error {
	ids := []string{"in_1", "in_2", "in_3"}
	invoices, err := integrations.ResolveMany[Invoice](ctx, db, billing, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if invoice, ok := invoices[id]; ok {
			fmt.Fprintf(out, "%s: %d for %s, %s\n", id, invoice.Amount, invoice.Customer, invoice.Status)
		} else {
			fmt.Fprintf(out, "%s: deleted\n", id)
		}
	}
	var live int64
	err = db.Model(&Invoice{}).Count(&live).Error
	fmt.Fprintln(out, "invoices:", live)
	return err
}
