package integrations_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var email = []string{"Email"}

func TestRepeatedIDInABatch(t *testing.T) {
	each(t, func(a *app) {
		records := tickets("A", "x", "B", "", "A", "y", "A", "y", "A", "x", "A", "y")
		a.batch(records, title, created, created, updated, unchanged, updated, updated)
		Equal(a, records[0].Row.(*Ticket).Title, "x")
		Equal(a, records[5].Row, any(a.ticket("A")))
		Equal(a, a.ticket("A").Title, "y")
		a.holds("tickets", 2, 2)
	})
}

// The counts are those of a batch that creates, one that updates and one that changes nothing, without BEGIN and COMMIT.
func TestBatchTakesAFewStatements(t *testing.T) {
	plain := map[Kind][3]int{Postgres: {3, 3, 1}, MariaDB: {4, 7, 1}, MySQL: {5, 7, 1}, SQLite: {5, 4, 2}}
	hooked := map[Kind][3]int{Postgres: {5, 4, 1}, MariaDB: {9, 7, 1}, MySQL: {10, 7, 1}, SQLite: {6, 5, 2}}
	t.Run("without hooks", func(t *testing.T) {
		each(t, func(a *app) {
			a.migrate(&hooklessTicket{})
			Equal(a, batchStatements(a, func(text string) *hooklessTicket { return &hooklessTicket{Title: text} }), plain[a.Kind])
		})
	})
	t.Run("with hooks", func(t *testing.T) {
		each(t, func(a *app) {
			Equal(a, batchStatements(a, func(text string) *Ticket { return &Ticket{Title: text} }), hooked[a.Kind])
		})
	})
}

func batchStatements[T any](a *app, row func(text string) *T) (counts [3]int) {
	a.Helper()
	a.upsert("warm", row("up"), title, created)
	for step, want := range []integrations.Outcome{created, updated, unchanged} {
		text := []string{"new", "changed", "changed"}[step]
		a.log.Statements()
		a.batch(numbered(500, func(i int) *T { return row(fmt.Sprint(text, i)) }), title, slices.Repeat([]integrations.Outcome{want}, 500)...)
		counts[step] = len(a.log.Statements())
	}
	return counts
}

func TestEveryMappingPointsAtItsOwnData(t *testing.T) {
	each(t, func(a *app) {
		a = a.on(a.With(a.Pick("", "auto_increment_increment=2", "")).Open(a.T, gorm.Config{}, integrations.Plugin{}))
		seenByHook := map[string]uint{}
		h := a.hooked(func(name string, _ *gorm.DB, t *Ticket) error {
			if name == "AfterCreate" {
				seenByHook[t.Title] = t.ID
			}
			return nil
		})
		// Existing and new rows alternate, and so do preset and generated keys.
		records := numbered(600, func(i int) *Ticket { return &Ticket{ID: uint(i % 3 / 2 * (10_000 + 10*i)), Title: fmt.Sprint("id", i)} })
		for i := 0; i < 20; i += 2 {
			h.put(records[i].ExternalID, records[i].ExternalID, created)
		}
		h.batch(records, title)
		rows, err := integrations.ResolveMany[Ticket](a.ctx, a.db, a.in, externalIDs(records))
		Must(a, err)
		for _, r := range records {
			row := rows[r.ExternalID]
			Equal(a, []any{row.Title, row.ID, row}, []any{r.ExternalID, seenByHook[r.ExternalID], r.Row})
		}
		Equal(a, rows["id599"].ID, 15_990)
		a.holds("tickets", 600, 600)
	})
}

func TestWideBatchFollowsTheParameterLimit(t *testing.T) {
	// 80 columns fit 500 rows in a statement everywhere but on SQLite, and 200 nowhere.
	for _, shape := range [][2]int{{10_000, 80}, {600, 200}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			each(t, func(a *app) {
				fields := []reflect.StructField{{Name: "ID", Type: reflect.TypeFor[uint]()}}
				var names []string
				for c := range shape[1] {
					names = append(names, fmt.Sprint("C", c))
					fields = append(fields, reflect.StructField{Name: names[c], Type: reflect.TypeFor[int]()})
				}
				wide := reflect.StructOf(fields)
				a = a.on(a.Open(a.T, gorm.Config{NamingStrategy: oneTable{name: "wide"}}, integrations.Plugin{}))
				a.migrate(reflect.New(wide).Interface())
				for pass, count := range []int{shape[0], 600} {
					records := make([]integrations.Record, count)
					for i := range records {
						row := reflect.New(wide)
						for c := range names {
							row.Elem().Field(c + 1).SetInt(int64(pass + i + c))
						}
						records[i] = integrations.Record{ExternalID: fmt.Sprint(i), Row: row.Interface()}
					}
					a.batch(records, names)
					Equal(a, Count(a, a.db, fmt.Sprintf("wide WHERE c0 = id - 1 + %d AND c79 = c0 + 79", pass)), count)
				}
			})
		})
	}
}

func TestBatchOfLargeValuesFollowsThePacketLimit(t *testing.T) {
	each(t, func(a *app) {
		a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
		a.batch(numbered(400, func(i int) *Ticket { return &Ticket{Title: fmt.Sprint(i, strings.Repeat("x", 45_000))} }), title)
		a.holds("tickets", 400, 400)
	})
}

func TestBatchIsAtomicAndNamesTheRecord(t *testing.T) {
	each(t, func(a *app) {
		a.upsert("id3", &Contact{Email: "old"}, email, created)
		build := func() []integrations.Record {
			return numbered(600, func(i int) *Contact { return &Contact{Email: fmt.Sprint(i % 550)} })
		}
		records := build()
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, email)
		Fails(a, err, nil, `record 550 (external ID "id550")`)
		blamed, _ := errors.AsType[*integrations.RecordError](err)
		Equal(a, []any{blamed.Index, blamed.ExternalID, len(results)}, []any{550, "id550", 0})
		Equal(a, records, build())
		Equal(a, resolve[Contact](a, "id3").Email, "old")
		a.holds("contacts", 1, 1)
	})
}

func TestBatchInputIsCheckedFirst(t *testing.T) {
	each(t, func(a *app) {
		for want, bad := range map[error]integrations.Record{
			integrations.ErrInvalidExternalID: {ExternalID: "", Row: &Ticket{}},
			integrations.ErrInvalidModel:      {ExternalID: "2", Row: &Contact{}},
			integrations.ErrInvalidOption:     {ExternalID: "2", Row: &Ticket{}, Version: -1},
		} {
			a.log.Statements()
			Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, append(tickets("1", "a"), bad), title)), want, "record 1")
			Equal(a, a.log.Statements(), nil)
		}
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, make([]integrations.Record, 1), title)), integrations.ErrInvalidModel, "record 0")
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, make([]integrations.Record, 100_001), title)), integrations.ErrBatchTooLarge)
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, tickets("1", "a"), title, integrations.AtVersion(1))), integrations.ErrInvalidOption)
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, nil, title)
		Must(a, err)
		Equal(a, len(results), 0)
	})
}

func TestContinueOnErrorIsolatesBadRecords(t *testing.T) {
	each(t, func(a *app) {
		for _, inTransaction := range []bool{false, true} {
			Exec(a, a.db, "DELETE FROM contacts", "DELETE FROM integration_mappings")
			records := numbered(1000, func(i int) *Contact { return &Contact{Email: fmt.Sprint(i)} })
			records[7].ExternalID, records[8].Row, records[700].Row = "", nil, &Contact{Email: "1"}
			db := a.db
			if inTransaction {
				db = db.Begin()
			}
			a.log.Statements()
			results, err := a.in.UpsertManyByExternalID(a.ctx, db, records, email, integrations.ContinueOnError())
			Must(a, err)
			if n := len(a.log.Statements()); n > 200 {
				a.Fatalf("%d statements to find one bad record in 1,000", n)
			}
			if inTransaction {
				Must(a, db.Commit().Error)
			}
			for i, result := range results {
				if cause, bad := map[int]error{7: integrations.ErrInvalidExternalID, 8: integrations.ErrInvalidModel, 700: nil}[i]; bad {
					Fails(a, result.Err, cause, fmt.Sprint("record ", i))
					Equal(a, result.Outcome, 0)
				} else {
					Equal(a, result, integrations.Result{Outcome: created})
				}
			}
			Equal(a, records[700].Row, any(&Contact{Email: "1"}))
			a.holds("contacts", 997, 997)
		}
	})
}

func TestFailingHookIsItsRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		h := a.hooked(func(name string, tx *gorm.DB, t *Ticket) error {
			if name != "AfterSave" {
				return nil
			}
			Must(a, tx.Create(&Contact{Email: t.Title}).Error)
			return map[string]error{"bad": errHook}[t.Title]
		})
		results, err := a.in.UpsertManyByExternalID(h.ctx, a.db, tickets("1", "a", "2", "bad", "3", "c", "2", "b"), title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{created, 0, created, created})
		Fails(a, results[1].Err, errHook)
		Equal(a, Column[string](a, a.db, "SELECT email FROM contacts ORDER BY email"), []string{"a", "b", "c"})
	})
}

func TestBatchPassesOnAUniqueValueInOrder(t *testing.T) {
	each(t, func(a *app) {
		a.upsert("A", &Contact{Email: "x"}, email, created)
		a.batch([]integrations.Record{{ExternalID: "A", Row: &Contact{Email: "y"}}, {ExternalID: "B", Row: &Contact{Email: "x"}}}, email, updated, created)
	})
}

func TestBrokenTableIsNoRecordsFault(t *testing.T) {
	t.Run("in a read", func(t *testing.T) {
		each(t, func(a *app) {
			a.put("0", "a", created)
			Exec(a, a.inAnotherProcess("").db, "ALTER TABLE tickets DROP COLUMN slug")
			a.blamesNoRecord(tickets("1", "a", "2", "b"), "slug")
			a.holds("tickets", 1, 1)
		})
	})
	// Every read succeeds, and a hook's error is its record's unless the database says otherwise.
	t.Run("in a hook", func(t *testing.T) {
		each(t, func(a *app) {
			h := a.hooked(func(name string, tx *gorm.DB, t *Ticket) error {
				if name != "AfterCreate" {
					return nil
				}
				return tx.Create(&Contact{Email: t.Title}).Error
			})
			Exec(a, a.db, "ALTER TABLE contacts RENAME COLUMN name TO full_name")
			h.blamesNoRecord(tickets("1", "a", "2", "b"), "name")
			a.holds("tickets", 0, 0)
		})
	})
}

func TestLockTimeoutIsNoRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("it has no row locks")
		}
		a.create(&Contact{Email: "a"})
		rival := a.db.Begin()
		defer rival.Rollback()
		Must(a, rival.Create(&Contact{Email: "held"}).Error)
		impatient := a.With(a.Pick("lock_timeout=100", "innodb_lock_wait_timeout=1", "")).Open(a.T, gorm.Config{}, integrations.Plugin{})
		records := numbered(2, func(i int) *Contact { return &Contact{Email: []string{"free", "held"}[i]} })
		_, err := a.in.UpsertManyByExternalID(a.ctx, impatient, records, []string{"Email"}, integrations.ContinueOnError())
		Equal(a, strings.Contains(fmt.Sprint(err), "timeout"), true)
		a.holds("contacts", 1, 0)
	})
}
