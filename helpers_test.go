package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestMain(m *testing.M) {
	SaySkipped()
	m.Run()
}

// Ticket deletes softly, and runs the hooks that its context carries.
type Ticket struct {
	ID        uint
	Title     string
	Status    string
	Slug      string
	CreatedAt time.Time
	UpdatedAt time.Time
	DeletedAt gorm.DeletedAt
}

// Contact deletes for good, and has a unique column.
type Contact struct {
	ID    uint
	Email string `gorm:"size:100;unique"`
	Name  string
}

type hook func(name string, tx *gorm.DB, t *Ticket) error

type hookKey struct{}

func (t *Ticket) run(name string, tx *gorm.DB) error {
	if h, ok := tx.Statement.Context.Value(hookKey{}).(hook); ok {
		return h(name, tx, t)
	}
	return nil
}

func (t *Ticket) BeforeSave(tx *gorm.DB) error   { return t.run("BeforeSave", tx) }
func (t *Ticket) BeforeCreate(tx *gorm.DB) error { return t.run("BeforeCreate", tx) }
func (t *Ticket) AfterCreate(tx *gorm.DB) error  { return t.run("AfterCreate", tx) }
func (t *Ticket) BeforeUpdate(tx *gorm.DB) error { return t.run("BeforeUpdate", tx) }
func (t *Ticket) AfterUpdate(tx *gorm.DB) error  { return t.run("AfterUpdate", tx) }
func (t *Ticket) AfterSave(tx *gorm.DB) error    { return t.run("AfterSave", tx) }
func (t *Ticket) BeforeDelete(tx *gorm.DB) error { return t.run("BeforeDelete", tx) }

var (
	title   = []string{"Title"}
	errHook = errors.New("the hook says no")
)

// An app is a migrated database with the plugin and one integration.
type app struct {
	*testing.T
	Database
	ctx context.Context
	db  *gorm.DB
	in  *integrations.Integration
	log *Log
}

// each runs test on every database, with the tables of Ticket and Contact.
func each(t *testing.T, test func(a *app)) {
	t.Helper()
	eachWith(t, integrations.Plugin{}, test)
}

func eachWith(t *testing.T, plugin integrations.Plugin, test func(a *app)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, d Database) { test(newApp(t, d, plugin)) })
}

func newApp(t *testing.T, d Database, plugin integrations.Plugin) *app {
	t.Helper()
	a := &app{T: t, Database: d, ctx: t.Context(), log: &Log{}}
	a.db = d.Open(t, gorm.Config{Logger: a.log}, plugin)
	a.migrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{}, &Contact{})
	a.in = a.integration("acme")
	return a
}

func (a *app) migrate(models ...any) {
	a.Helper()
	Must(a, a.db.AutoMigrate(models...))
}

func (a *app) integration(name string) *integrations.Integration {
	a.Helper()
	in, err := integrations.FindOrCreate(a.ctx, a.db, "zendesk", name)
	Must(a, err)
	return in
}

// on returns the app with another handle, such as a transaction.
func (a *app) on(db *gorm.DB) *app {
	other := *a
	other.db = db
	return &other
}

// hooked returns the app with a context in which Ticket's hooks call h.
func (a *app) hooked(h hook) *app {
	other := *a
	other.ctx = context.WithValue(a.ctx, hookKey{}, h)
	return &other
}

// counting returns the app with a context in which the named hook adds to a count.
func (a *app) counting(name string) (*app, *atomic.Int64) {
	var n atomic.Int64
	return a.hooked(func(called string, _ *gorm.DB, _ *Ticket) error {
		if called == name {
			n.Add(1)
		}
		return nil
	}), &n
}

// processes returns n handles that share no lock and no pool.
func (a *app) processes(n int) []*gorm.DB {
	dbs := make([]*gorm.DB, n)
	for i := range dbs {
		dbs[i] = a.Open(a.T, gorm.Config{}, integrations.Plugin{})
	}
	return dbs
}

// upsert upserts a row and checks the outcome.
func (a *app) upsert(id string, row any, fields []string, want integrations.Outcome, opts ...integrations.Option) integrations.Result {
	a.Helper()
	result, err := a.in.UpsertByExternalID(a.ctx, a.db, id, row, fields, opts...)
	Must(a, err)
	Equal(a, result.Outcome, want)
	return result
}

// put upserts a Ticket's title, checks the outcome, and returns the row.
func (a *app) put(id, text string, want integrations.Outcome, opts ...integrations.Option) *Ticket {
	a.Helper()
	ticket := &Ticket{Title: text}
	a.upsert(id, ticket, title, want, opts...)
	return ticket
}

// batch upserts records and checks the outcomes, if any are given.
func (a *app) batch(records []integrations.Record, fields []string, want ...integrations.Outcome) {
	a.Helper()
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, fields)
	Must(a, err)
	if len(want) > 0 {
		Equal(a, outcomes(results), want)
	}
}

func (a *app) remove(id string, model any, want integrations.Outcome, opts ...integrations.Option) {
	a.Helper()
	result, err := a.in.DeleteByExternalID(a.ctx, a.db, id, model, opts...)
	Must(a, err)
	Equal(a, result.Outcome, want)
}

// ticket resolves an ID that must be mapped.
func (a *app) ticket(id string) *Ticket {
	a.Helper()
	return resolve[Ticket](a, id)
}

func resolve[T any](a *app, id string) *T {
	a.Helper()
	row, err := integrations.Resolve[T](a.ctx, a.db, a.in, id)
	Must(a, err)
	return row
}

// misses checks that an ID resolves to no Ticket.
func (a *app) misses(id string) {
	a.Helper()
	_, err := integrations.Resolve[Ticket](a.ctx, a.db, a.in, id)
	Fails(a, err, gorm.ErrRecordNotFound)
}

// create saves rows with GORM alone.
func (a *app) create(rows ...any) {
	a.Helper()
	for _, row := range rows {
		Must(a, a.db.Create(row).Error)
	}
}

// holds checks the number of rows in a table and of mappings, and that no placeholder was committed.
func (a *app) holds(table string, rows, mappings int) {
	a.Helper()
	Equal(a, [3]int{
		Count(a, a.db, table),
		Count(a, a.db, "integration_mappings"),
		Count(a, a.db, "integration_mappings WHERE internal_id = '' AND tombstoned_at IS NULL"),
	}, [3]int{rows, mappings, 0})
}

func outcomes(results []integrations.Result) []integrations.Outcome {
	all := make([]integrations.Outcome, len(results))
	for i, result := range results {
		all[i] = result.Outcome
	}
	return all
}

// tickets returns records from pairs of an ID and a title.
func tickets(pairs ...string) []integrations.Record {
	var records []integrations.Record
	for i := 0; i < len(pairs); i += 2 {
		records = append(records, integrations.Record{ExternalID: pairs[i], Row: &Ticket{Title: pairs[i+1]}})
	}
	return records
}

// numbered returns n records with the IDs "id0", "id1" and so on.
func numbered[T any](n int, row func(i int) *T) []integrations.Record {
	records := make([]integrations.Record, n)
	for i := range records {
		records[i] = integrations.Record{ExternalID: fmt.Sprint("id", i), Row: row(i)}
	}
	return records
}

func externalIDs(records []integrations.Record) []string {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ExternalID
	}
	return ids
}

func (a *app) keys(scan iter.Seq2[integrations.Orphan, error]) (keys []string) {
	a.Helper()
	for _, orphan := range Collect(a, scan) {
		keys = append(keys, orphan.Key)
	}
	return keys
}

func (a *app) ids(scan iter.Seq2[integrations.IntegrationMapping, error]) (ids []string) {
	a.Helper()
	for _, m := range Collect(a, scan) {
		ids = append(ids, m.ExternalID)
	}
	return ids
}

func firstError[T any](scan iter.Seq2[T, error]) error {
	for _, err := range scan {
		if err != nil {
			return err
		}
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

const (
	created   = integrations.Created
	updated   = integrations.Updated
	unchanged = integrations.Unchanged
	adopted   = integrations.Adopted
	restored  = integrations.Restored
	deleted   = integrations.Deleted
	stale     = integrations.Stale
	skipped   = integrations.Skipped
)
