package integrations_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A writeWay is one of the ways to send the same records. Each takes another path through the plugin.
type writeWay struct {
	name               string
	batch, transaction bool
}

var writeWays = []writeWay{
	{name: "singly"},
	{name: "in a batch", batch: true},
	{name: "singly in a transaction", transaction: true},
	{name: "in a batch in a transaction", batch: true, transaction: true},
}

// within runs calls in a transaction, if that is the way. It commits whatever a failed call has left.
func (w writeWay) within(a *app, calls func(a *app)) {
	a.Helper()
	if !w.transaction {
		calls(a)
		return
	}
	Must(a, a.db.Transaction(func(tx *gorm.DB) error {
		calls(a.on(tx))
		return nil
	}))
}

// try upserts records, and stops at the first error.
func (w writeWay) try(a *app, records []integrations.Record, fields []string, opts ...integrations.Option) (got []integrations.Outcome, err error) {
	a.Helper()
	var results []integrations.Result
	w.within(a, func(a *app) {
		if w.batch {
			results, err = a.in.UpsertManyByExternalID(a.ctx, a.db, records, fields, opts...)
			return
		}
		for _, r := range records {
			var result integrations.Result
			result, err = a.in.UpsertByExternalID(a.ctx, a.db, r.ExternalID, r.Row, fields, append(slices.Clip(opts), integrations.AtVersion(r.Version))...)
			if err != nil {
				return
			}
			results = append(results, result)
		}
	})
	return outcomes(results), err
}

// sync upserts records and checks the outcomes.
func (w writeWay) sync(a *app, records []integrations.Record, fields []string, want ...integrations.Outcome) {
	a.Helper()
	got, err := w.try(a, records, fields)
	Must(a, err)
	Equal(a, got, want)
}

// eachWriteWay runs test once for each way, starting with no mapping and with the tables empty.
func (a *app) eachWriteWay(tables []string, test func(a *app, way writeWay)) {
	a.Helper()
	for _, way := range writeWays {
		a.startingEmpty(way.name, tables, func(a *app) { test(a, way) })
	}
}

// startingEmpty runs a subtest on the same database, with no mapping and with the tables empty.
func (a *app) startingEmpty(name string, tables []string, test func(a *app)) {
	a.Helper()
	a.Run(name, func(t *testing.T) {
		sub := *a
		sub.T = t
		Exec(t, a.db, "DELETE FROM integration_mappings")
		for _, table := range tables {
			sub.truncateTable(table)
		}
		test(&sub)
	})
}

// truncateTable empties a table, whose keys then start again from 1.
func (a *app) truncateTable(table string) {
	a.Helper()
	Exec(a, a.db, a.Pick("TRUNCATE "+table+" RESTART IDENTITY", "TRUNCATE "+table, "DELETE FROM "+table))
	if a.Kind == SQLite {
		Exec(a, a.db, "DELETE FROM sqlite_sequence WHERE name = '"+table+"'")
	}
}

// asIntegration returns the app with another integration.
func (a *app) asIntegration(name string) *app {
	a.Helper()
	other := *a
	other.in = a.integration(name)
	return &other
}

// inAnotherProcess returns the app with a handle of its own, which has more parameters in its DSN.
func (a *app) inAnotherProcess(params string) *app {
	a.Helper()
	return a.on(a.With(params).Open(a.T, gorm.Config{}, integrations.Plugin{}))
}

// leavesAlone checks that calls changes neither a mapping nor a row of the tables.
func (a *app) leavesAlone(tables []string, calls func()) {
	a.Helper()
	contents := func() (lines []string) {
		for _, table := range append([]string{"integration_mappings"}, tables...) {
			var rows []map[string]any
			Must(a, a.db.Raw("SELECT * FROM "+table).Scan(&rows).Error)
			for _, row := range rows {
				text, err := json.Marshal(row)
				Must(a, err)
				lines = append(lines, table+string(text))
			}
		}
		slices.Sort(lines)
		return lines
	}
	before := contents()
	calls()
	Equal(a, contents(), before)
}

// refusesUpserts checks that an upsert fails in every way, and that a batch blames the record.
func (a *app) refusesUpserts(id string, row any, fields []string, want error) {
	a.Helper()
	records := []integrations.Record{{ExternalID: id, Row: row}}
	for _, way := range writeWays {
		_, err := way.try(a, records, fields)
		Fails(a, err, want)
		_, blamed := errors.AsType[*integrations.RecordError](err)
		Equal(a, blamed, way.batch)
	}
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, fields, integrations.ContinueOnError())
	Must(a, err)
	Fails(a, results[0].Err, want)
}

// refusesDeletes checks that a delete fails, in a transaction of its own and in the caller's.
func (a *app) refusesDeletes(id string, model any, want error) {
	a.Helper()
	for _, way := range []writeWay{{}, {transaction: true}} {
		way.within(a, func(a *app) {
			a.Helper()
			Fails(a, errorOf(a.in.DeleteByExternalID(a.ctx, a.db, id, model)), want)
		})
	}
}

// missesRow checks that an ID resolves to no row of a model.
func (a *app) missesRow(id string, model any) {
	a.Helper()
	Fails(a, a.in.ResolveMapping(a.ctx, a.db, id, model), gorm.ErrRecordNotFound)
}
