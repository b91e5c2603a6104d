package integrations_test

import (
	"context"
	"crypto/rand"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

type Lead struct {
	ID        uint
	Name      string
	Reference string `gorm:"size:26;unique;default:null"` // rand.Text() in a row that you create
}

// A remoteLead is a lead as the provider has it, with the reference that it was created with, if any.
type remoteLead struct{ ID, Name, Reference string }

// A createLead stands for the provider's client. It returns the new record's ID.
type createLead func(ctx context.Context, name, reference string) (string, error)

func pushLead(ctx context.Context, db *gorm.DB, crm *integrations.Integration, create createLead, lead *Lead) error {
	id, err := create(ctx, lead.Name, lead.Reference)
	if err != nil {
		return err
	}
	return crm.MapExternalID(ctx, db, id, lead)
}

func handleLeadWebhook(ctx context.Context, db *gorm.DB, crm *integrations.Integration, remote remoteLead) error {
	lead := Lead{Name: remote.Name, Reference: remote.Reference}
	_, err := crm.UpsertByExternalID(ctx, db, remote.ID, &lead, []string{"Name"}, integrations.AdoptBy("Reference"))
	return err
}

// The webhook for a row that you push may come before the reply. By the echoed reference, it adopts that row.
func Example_pushingRowsOut() {
	ctx, db, crm := setUp(&Lead{})
	lead := Lead{Name: "Globex", Reference: rand.Text()}
	check(db.Create(&lead).Error)

	echoFirst := func(ctx context.Context, name, reference string) (string, error) {
		return "L1", handleLeadWebhook(ctx, db, crm, remoteLead{"L1", name, reference})
	}
	check(pushLead(ctx, db, crm, echoFirst, &lead))
	check(handleLeadWebhook(ctx, db, crm, remoteLead{ID: "L2", Name: "Initech"}))
	check(handleLeadWebhook(ctx, db, crm, remoteLead{ID: "L3", Name: "Hooli"}))

	var leads []Lead
	check(db.Find(&leads).Error)
	ids, err := crm.FindExternalIDs(ctx, db, leads)
	check(err)
	fmt.Println(ids)
	// Output: [[L1] [L2] [L3]]
}
