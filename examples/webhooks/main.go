// Command webhooks has several workers handle events that arrive twice, late and out of order, and prints
// the rows that they end with, which are the same every time.
//
//	go run ./examples/webhooks [-workers N] [-seed N]
//
// With REDIS_URL set, as in redis://localhost:6379, the workers share their locks through Redis.
package main

import (
	"context"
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

	"github.com/redis/go-redis/v9"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

// A Customer is a parent.
type Customer struct {
	ID   uint
	Name string
}

// An Invoice is a child.
type Invoice struct {
	ID         uint
	Status     string
	CustomerID uint
	Customer   Customer
	DeletedAt  gorm.DeletedAt
}

// An event is a webhook's body. Its time, which the provider sets, is the record's version.
type event struct {
	kind, id, value, customer string
	time                      int64
}

// history is what happened at the provider, in order.
var history = []event{
	{kind: "customer", id: "cus_1", value: "Acme", time: 1},
	{kind: "invoice", id: "in_1", customer: "cus_1", value: "draft", time: 2},
	{kind: "invoice", id: "in_1", customer: "cus_1", value: "open", time: 3},
	{kind: "customer", id: "cus_2", value: "Globex", time: 4},
	{kind: "invoice", id: "in_2", customer: "cus_2", value: "draft", time: 5},
	{kind: "invoice.deleted", id: "in_2", time: 6},
	{kind: "customer", id: "cus_1", value: "Acme Ltd", time: 7},
	{kind: "invoice", id: "in_1", customer: "cus_1", value: "paid", time: 8},
	{kind: "invoice", id: "in_3", customer: "cus_2", value: "open", time: 9},
}

// handle is the whole of a webhook handler.
func handle(ctx context.Context, db *gorm.DB, stripe *integrations.Integration, e event) (err error) {
	version := integrations.AtVersion(e.time)
	switch e.kind {
	case "customer":
		_, err = stripe.UpsertByExternalID(ctx, db, e.id, &Customer{Name: e.value}, []string{"Name"}, version)
	case "invoice":
		// The customer may not have arrived. A placeholder gives the invoice a key to point at, and has the
		// lowest version, so the customer's own event will fill it in.
		var customer Customer
		_, err = stripe.UpsertByExternalID(ctx, db, e.customer, &customer, []string{"Name"}, integrations.CreateOnly(), integrations.AtVersion(1))
		if err != nil {
			return err
		}
		_, err = stripe.UpsertByExternalID(ctx, db, e.id, &Invoice{Status: e.value, CustomerID: customer.ID}, []string{"Status", "CustomerID"}, version)
	case "invoice.deleted":
		_, err = stripe.DeleteByExternalID(ctx, db, e.id, &Invoice{}, version)
	}
	return err
}

func main() {
	log.SetFlags(0)
	workers, seed := flag.Int("workers", 4, "how many handle events at once"), flag.Uint64("seed", 1, "the seed of the shuffle")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, max(1, *workers), *seed, os.Getenv("REDIS_URL")); err != nil {
		log.Fatal("webhooks: ", err)
	}
}

func run(ctx context.Context, out io.Writer, workers int, seed uint64, redisURL string) error {
	var plugin integrations.Plugin
	if redisURL != "" {
		options, err := redis.ParseURL(redisURL)
		if err != nil {
			return errors.New("REDIS_URL is not a URL such as redis://localhost:6379") // err may quote a password
		}
		client := redis.NewClient(options)
		defer client.Close()
		plugin.Locker = redislock.New(client)
	}
	dir, err := os.MkdirTemp("", "webhooks")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := gorm.Open(sqlite.Open(filepath.Join(dir, "billing.db") + "?_journal_mode=WAL&_foreign_keys=on"))
	if err != nil {
		return err
	}
	if err := db.Use(plugin); err != nil {
		return err
	}
	if err := db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Customer{}, &Invoice{}); err != nil {
		return err
	}
	stripe, err := integrations.FindOrCreate(ctx, db, "stripe", "example")
	if err != nil {
		return err
	}

	// The last invoice comes before its customer, and then everything comes three times in any order.
	if err := handle(ctx, db, stripe, history[len(history)-1]); err != nil {
		return err
	}
	events := slices.Repeat(history, 3)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(events), reflect.Swapper(events)) //nolint:gosec // A shuffle needs no secrecy.
	errs := make([]error, workers)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < len(events) && errs[w] == nil; i += workers {
				errs[w] = handle(ctx, db, stripe, events[i])
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d deliveries of %d events\n", len(events)+1, len(history))
	return report(ctx, out, db, stripe)
}

func report(ctx context.Context, out io.Writer, db *gorm.DB, stripe *integrations.Integration) error {
	ids := []string{"in_1", "in_2", "in_3"}
	invoices, err := integrations.ResolveMany[Invoice](ctx, db.Preload("Customer"), stripe, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if invoice, ok := invoices[id]; ok {
			fmt.Fprintf(out, "%s: %s, for %s\n", id, invoice.Status, invoice.Customer.Name)
		} else {
			fmt.Fprintf(out, "%s: deleted\n", id)
		}
	}
	var customers int64
	err = db.Model(&Customer{}).Count(&customers).Error
	fmt.Fprintln(out, "customers:", customers)
	return err
}
