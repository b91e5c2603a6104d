package integrations_test

import (
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// explain returns the plan of a statement, with a line for each row and a space after each value.
func explain(a *app, query string, args []any) string {
	a.Helper()
	pool, err := a.db.DB()
	Must(a, err)
	rows, err := pool.QueryContext(a.ctx, a.Pick("EXPLAIN ", "EXPLAIN FORMAT=TRADITIONAL ", "EXPLAIN QUERY PLAN ")+query, args...)
	Must(a, err)
	defer rows.Close()
	columns, err := rows.Columns()
	Must(a, err)
	var plan strings.Builder
	for rows.Next() {
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		Must(a, rows.Scan(cells...))
		for _, cell := range cells {
			if cell := cell.(*sql.NullString); cell.Valid {
				plan.WriteString(cell.String + " ")
			}
		}
		plan.WriteString("\n")
	}
	Must(a, rows.Err())
	return plan.String()
}

// recording returns the app on a new handle, and the searches that it goes on to send, with their arguments.
func recording(a *app) (*app, map[string][]any) {
	sent := map[string][]any{}
	note := func(db *gorm.DB) {
		if query := db.Statement.SQL.String(); !strings.HasPrefix(query, "INSERT") && !strings.HasSuffix(query, "WHERE false") &&
			!strings.Contains(query, "UNION ALL") && !strings.Contains(query, "models_revision, ") && query != "" {
			sent[query] = db.Statement.Vars
		}
	}
	b := a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
	c := b.db.Callback()
	Must(a, errors.Join(c.Query().Register("note", note), c.Update().Register("note", note), c.Raw().Register("note", note), c.Delete().Register("note", note)))
	return b, sent
}

// A page that sorts what is left of its table makes a scan quadratic.
func TestNoScanSortsATable(t *testing.T) {
	each(t, func(a *app) {
		sorts := regexp.MustCompile(a.Pick("Sort|Seq Scan", "filesort| ALL ", "TEMP B-TREE"))
		a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
		a.batch(numbered(6000, func(int) *Ticket { return &Ticket{} }), title)
		other := a.integration("other")
		b, plans := recording(a)
		Equal(a, len(a.keys(other.FindOrphans(a.ctx, b.db, &Ticket{}))), 6000)
		Equal(a, len(a.ids(a.in.FindMissing(a.ctx, b.db, &Ticket{}, func(string) bool { return false }, time.Time{}))), 6000)
		Equal(a, a.ids(integrations.FindDangling(a.ctx, b.db, &Ticket{})), nil)
		Equal(a, len(plans), 4)
		for query, args := range plans {
			if plan := explain(a, query, args); sorts.MatchString(plan) {
				a.Errorf("%s\n%s", query, plan)
			}
		}
		Equal(a, sorts.MatchString(explain(a, "SELECT * FROM tickets ORDER BY title", nil)), true)
	})
}

// The tables are never analysed, and the integration and the type are the same in every mapping.
func TestNoLookUpOrWriteScansATable(t *testing.T) {
	type Part struct {
		Tenant int    `gorm:"primaryKey;autoIncrement:false"`
		Code   string `gorm:"primaryKey;size:20"`
		Title  string
	}
	const tables = "(tickets|parts|integration_mappings)"
	each(t, func(a *app) {
		scan := regexp.MustCompile(a.Pick(
			// A scan, or a search by only the part of a key that every row shares.
			"Seq Scan on "+tables+`|Cond: \(+(integration_id|tenant) = [^()]*\)( AND \(\(internal_type[^\n]*)? \n`,
			"(SIMPLE|PRIMARY|DERIVED|UPDATE|DELETE) "+tables+" (ALL|index) |(tickets|parts) ref ",
			"SCAN "+tables+`|\((integration_id|tenant)=\?\)`))
		a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
		a.migrate(&Part{})
		for _, records := range []func(n int, text string) []integrations.Record{
			func(n int, text string) []integrations.Record {
				return numbered(n, func(i int) *Ticket { return &Ticket{Title: fmt.Sprint(text, i)} })
			},
			func(n int, text string) []integrations.Record {
				return numbered(n, func(i int) *Part { return &Part{1, fmt.Sprint("c", i), fmt.Sprint(text, i)} })
			},
		} {
			a.batch(records(5000, "a"), title)
			b, plans := recording(a)
			for _, n := range []int{1, 20} {
				batch := records(n, fmt.Sprint("b", n))
				for i := range batch {
					batch[i].Version = int64(n + i)
				}
				b.batch(batch, title)
				row := batch[0].Row
				Must(a, errors.Join(a.in.ResolveMapping(a.ctx, b.db, "id0", row), errorOf(a.in.FindExternalID(a.ctx, b.db, row))))
			}
			row := records(4000, "")[3999].Row
			Must(a, a.in.ResolveMapping(a.ctx, b.db, "id3999", row))
			Must(a, errors.Join(a.in.MapExternalID(a.ctx, b.db, "extra", row), a.in.UnmapExternalID(a.ctx, b.db, "extra", row)))
			b.remove("id4000", row, deleted)
			Must(a, errorOf(integrations.ResolveMany[Ticket](a.ctx, b.db, a.in, []string{"id1", "id2"})))
			Must(a, errorOf(a.in.FindExternalIDs(a.ctx, b.db, []Ticket{{ID: 1}, {ID: 2}})))

			Equal(a, len(plans) > 10, true)
			for query, args := range plans {
				if plan := explain(a, query, args); scan.MatchString(plan) {
					a.Errorf("%s\n%s", query, plan)
				}
			}
		}
		for _, query := range []string{"SELECT * FROM tickets WHERE title = 'a'", "SELECT * FROM integration_mappings WHERE version = 1"} {
			Equal(a, scan.MatchString(explain(a, query, nil)), true) // the pattern does find a scan
		}
	})
}

// The table is small at first, as PostgreSQL may keep a statement's plan after five runs.
func TestBatchDeleteScansNoTableThatHasGrown(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind != Postgres {
			return // only it counts the rows that a transaction has scanned
		}
		const page, grown = 100, 100_000
		Must(a, a.db.Transaction(func(tx *gorm.DB) error { // for one connection, and counts of its own
			b := a.on(tx)
			createAndDelete := func(round int) {
				records := numbered(page, func(int) *Ticket { return &Ticket{} })
				for i := range records {
					records[i].ExternalID += fmt.Sprint("-", round)
				}
				b.batch(records, title)
				for i := range records {
					records[i].Deleted = true
				}
				b.batch(records, title)
			}
			scanned := func() int {
				return Column[int](a, tx, "SELECT pg_stat_get_xact_tuples_returned('tickets'::regclass)")[0]
			}
			for round := range 8 {
				createAndDelete(round)
			}
			Exec(a, tx, fmt.Sprintf("INSERT INTO tickets (title) SELECT '' FROM generate_series(1, %d)", grown))
			before := scanned()
			createAndDelete(8)
			Equal(a, scanned()-before, 0)
			Equal(a, Count(a, tx, "tickets WHERE title = ''") >= grown && scanned()-before >= grown, true) // a scan does count
			return nil
		}))
	})
}
