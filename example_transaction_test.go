package integrations_test

import (
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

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
