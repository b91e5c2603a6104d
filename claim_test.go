package integrations_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestMapRemapUnmap(t *testing.T) {
	each(t, func(a *app) {
		one, two := &Ticket{Title: "one"}, &Ticket{Title: "two"}
		a.create(one, two)
		for range 2 {
			Must(a, a.in.MapExternalID(a.ctx, a.db, "4521", one))
		}

		err := a.in.MapExternalID(a.ctx, a.db, "4521", two)
		Fails(a, err, integrations.ErrMappingAlreadyClaimed)
		Equal(a, err.Error(), `integrations: external ID "4521" is already mapped to tickets 1; use RemapExternalID to move it`)
		claim, _ := errors.AsType[*integrations.ClaimError](err)
		Equal(a, *claim, integrations.ClaimError{ExternalID: "4521", Type: "tickets", ClaimedBy: "1", RequestedBy: "2"})

		for _, step := range [][2]string{{"4521", "1"}, {"4521", ""}, {"new", ""}} {
			previous, err := a.in.RemapExternalID(a.ctx, a.db, step[0], two)
			Must(a, err)
			Equal(a, previous, step[1])
			Equal(a, a.ticket(step[0]).Title, "two")
		}

		for range 2 {
			Must(a, a.in.UnmapExternalID(a.ctx, a.db, "4521", Ticket{}))
		}
		a.misses("4521")
		a.holds("tickets", 2, 1)
	})
}

func TestScopeIsIntegrationAndType(t *testing.T) {
	each(t, func(a *app) {
		b := a.on(a.db)
		b.in = a.integration("other")
		for _, app := range []*app{a, b} {
			app.put("7", app.in.Name, created)
			app.upsert("7", &Contact{Email: app.in.Name}, []string{"Email"}, created)
		}
		Must(a, a.in.UnmapExternalID(a.ctx, a.db, "7", &Contact{}))
		Equal(a, []string{a.ticket("7").Title, b.ticket("7").Title, resolve[Contact](b, "7").Email}, []string{"acme", "other", "other"})
	})
}

func TestOneClaimWinsARace(t *testing.T) {
	each(t, func(a *app) {
		dbs := a.processes(8)
		for range dbs {
			a.create(&Ticket{})
		}
		for round := range 5 {
			var wins, winner atomic.Int64
			id := fmt.Sprint(round)
			Together(a, len(dbs), func(i int) error {
				err := a.in.MapExternalID(a.ctx, dbs[i], id, &Ticket{ID: uint(i + 1)})
				if err == nil {
					wins.Add(1)
					winner.Store(int64(i + 1))
				} else if !errors.Is(err, integrations.ErrMappingAlreadyClaimed) {
					return err
				}
				return nil
			})
			Equal(a, []int64{wins.Load(), int64(a.ticket(id).ID)}, []int64{1, winner.Load()})
		}
	})
}

func TestLostClaimLeavesTheTransactionUsable(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "first", created)
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			second := &Ticket{Title: "second"}
			a.on(tx).create(second)
			Fails(a, a.in.MapExternalID(a.ctx, tx, "1", second), integrations.ErrMappingAlreadyClaimed)
			return a.in.MapExternalID(a.ctx, tx, "2", second)
		}))
		Equal(a, a.ticket("2").Title, "second")
	})
}

func TestIDsAreExact(t *testing.T) {
	ids := []string{
		"001Ab", "001AB", "a", "a ", " a", "á", "a\u0301", "ß", "ss", "7", "07", "7.0", "😀", "😁", "NULL", "\t", "a\nb",
		"'", "''", `"`, `\`, `\\`, "?", "@name", "$1", "%", "_", "{a,b}", "'; DROP TABLE tickets; --", "\x1b[2J",
		strings.Repeat("😀", 500), strings.Repeat("😀", 499) + "x", strings.Repeat("x", 499) + " ",
	}
	eachWith(t, integrations.Plugin{Collation: "utf8mb4_general_ci"}, func(a *app) {
		var records []integrations.Record
		for _, id := range ids {
			records = append(records, tickets(id, "batch "+id)...)
		}
		a.batch(records, title)
		for _, id := range ids {
			Equal(a, a.ticket(id).Title, "batch "+id)
			back, err := a.in.FindExternalID(a.ctx, a.db, a.put(id, id, updated))
			Must(a, err)
			Equal(a, back, id)
		}
		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, ids)
		Must(a, err)
		for _, id := range ids {
			Equal(a, rows[id].Title, id)
		}
		a.holds("tickets", len(ids), len(ids))
	})
}

func TestClaimUsesTheKeyAsStored(t *testing.T) {
	type Device struct {
		ID   string
		Name string
	}
	each(t, func(a *app) {
		const stored = "0b9f8c1e-5d2a-4f6b-9c3d-7e1a2b3c4d5e"
		Exec(a, a.db, "CREATE TABLE devices (name text, id "+a.Pick("uuid", "char(36) COLLATE utf8mb4_general_ci", "text COLLATE NOCASE")+" PRIMARY KEY)")
		a.create(&Device{ID: stored, Name: "x"})
		Must(a, a.in.MapExternalID(a.ctx, a.db, "1", &Device{ID: strings.ToUpper(stored)}))
		a.upsert("1", &Device{Name: "x"}, []string{"Name"}, unchanged)
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, &Device{})), nil)
	})
}
