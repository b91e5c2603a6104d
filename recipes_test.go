package integrations_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// The recipes' Examples run on SQLite. These tests run their functions where a server or a race matters.

func TestPushRecipeRacesItsEcho(t *testing.T) {
	const leads = 30
	each(t, func(a *app) {
		a.migrate(&Lead{})
		webhookHost := a.processes(1)[0]
		for i := range leads {
			lead := &Lead{Name: "local", Reference: rand.Text()}
			a.create(lead)
			remote := remoteLead{fmt.Sprint("L", i), "echoed", lead.Reference}
			reply := func(context.Context, string, string) (string, error) { return remote.ID, nil }
			Together(a, 3, func(worker int) error {
				if worker == 0 {
					return pushLead(a.ctx, a.db, a.in, reply, lead)
				}
				return handleLeadWebhook(a.ctx, webhookHost, a.in, remote)
			})
			Equal(a, resolve[Lead](a, remote.ID), &Lead{lead.ID, "echoed", lead.Reference})
		}
		a.holds("leads", leads, leads)
	})
}

func TestMergeRecipeDeletesOnlyARowWithNoOtherID(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Reminder{})
		survivor := a.put("survivor", "survivor", created)
		plain, shared, doomed := a.put("plain", "plain", created), a.put("shared", "shared", created), a.put("doomed", "doomed", created)
		Must(a, a.integration("other").MapExternalID(a.ctx, a.db, "theirs", shared))
		a.remove("gone", &Ticket{}, deleted)
		a.create(&Reminder{TicketID: plain.ID}, &Reminder{TicketID: shared.ID}, &Reminder{TicketID: doomed.ID})

		for from, into := range map[string]string{"plain": "survivor", "shared": "survivor", "doomed": "gone"} {
			Must(a, followMerge(a.ctx, a.db, a.in, from, into))
		}
		Equal(a, Column[string](a, a.db, "SELECT title FROM tickets WHERE deleted_at IS NULL ORDER BY id"), []string{"survivor", "shared"})
		Equal(a, Column[uint](a, a.db, "SELECT ticket_id FROM reminders ORDER BY id"), []uint{survivor.ID, shared.ID, doomed.ID})
	})
}

type tenantSync func(ctx context.Context, db *gorm.DB, tenant, id, email string) (integrations.Result, error)

// syncTwoTenants gives two tenants an employee with the same external ID, and then changes one's.
func syncTwoTenants(a *app, sync tenantSync) {
	a.Helper()
	for _, step := range []struct {
		tenant, email string
		want          integrations.Outcome
	}{{"acme", "a", created}, {"Globex Inc", "b", created}, {"acme", "c", updated}, {"Globex Inc", "b", unchanged}} {
		result, err := sync(a.ctx, a.db, step.tenant, "7", step.email)
		Must(a, err)
		Equal(a, result.Outcome, step.want)
	}
}

func TestRowLevelSecurityRecipe(t *testing.T) {
	a, role := underRowSecurity(t)
	a.migrate(&Employee{})
	Exec(a, a.db, employeePolicy, "GRANT ALL ON employees, employees_id_seq TO "+role)
	bound := a.inAnotherProcess("role=" + role)
	syncTwoTenants(bound, syncUnderPolicy)
	Equal(a, Column[string](a, a.db, "SELECT tenant || ' ' || email FROM employees ORDER BY id"), []string{"acme c", "Globex Inc b"})

	Exec(a, a.db, "UPDATE employees SET tenant = 'initech' WHERE tenant = 'acme'")
	Fails(a, errorOf(syncUnderPolicy(a.ctx, bound.db, "acme", "7", "d")), integrations.ErrRowHidden)
}

func TestSchemaRecipe(t *testing.T) {
	t.Parallel()
	a := newApp(t, New(t, Postgres), integrations.Plugin{})
	for _, schema := range []string{"acme", `"Globex Inc"`} {
		Exec(a, a.db, "CREATE SCHEMA "+schema, "CREATE TABLE "+schema+".employees (id bigserial PRIMARY KEY, tenant text, email text)")
	}
	syncTwoTenants(a, syncInSchema)
	Equal(a, Column[string](a, a.db, "SELECT email FROM acme.employees"), []string{"c"})
	Equal(a, Column[string](a, a.db, `SELECT email FROM "Globex Inc".employees`), []string{"b"})
	Fails(a, errorOf(syncInSchema(a.ctx, a.db, "no such tenant", "7", "a")), nil, "employees")
}
