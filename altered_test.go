package integrations_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// syncCells upserts one value under the IDs "id0" to "id2", as a caller does who runs a transaction again when told to.
func syncCells[T any](a *app, way writeWay, value T) (got []integrations.Outcome, err error) {
	a.Helper()
	sync := func(db *gorm.DB) error {
		records := numbered(3, func(int) *Cell[T] { return &Cell[T]{Value: value} })
		got, err = writeWay{batch: way.batch}.try(a.on(db), records, []string{"Value"})
		return err
	}
	if !way.transaction {
		err = sync(a.db)
		return got, err
	}
	for range 5 {
		if err = a.db.Transaction(sync); !errors.Is(err, integrations.ErrRetryTransaction) {
			break
		}
	}
	return got, err
}

// eachAlteredColumn runs test once for each way. The app has written two cells with a column of one type
// before another process gave it another type.
func eachAlteredColumn[T any](a *app, from, to string, earlier, last T, test func(a *app, way writeWay)) {
	a.Helper()
	if a.Kind == SQLite {
		a.Skip("SQLite cannot change a column's type")
	}
	admin, modes := a.db, []string{""}
	if a.Kind == Postgres { // where a statement that is not cached gets no error to warn it
		modes = append(modes, "default_query_exec_mode=describe_exec")
	}
	for _, mode := range modes {
		a.eachWriteWay(nil, func(a *app, way writeWay) {
			Exec(a, admin, "DROP TABLE IF EXISTS cells", "CREATE TABLE cells (id "+a.Pick("serial", "int AUTO_INCREMENT", "")+" PRIMARY KEY, value "+from+")")
			a = a.inAnotherProcess(mode)
			for _, value := range []T{earlier, last, last} {
				Must(a, errorOf(syncCells(a, way, value)))
			}
			a.remove("id2", &Cell[T]{}, deleted)
			Exec(a, admin, "ALTER TABLE cells "+a.Pick("ALTER value TYPE ", "MODIFY value ", "")+to)
			test(a, way)
		})
	}
}

// checkAlteredColumn checks that value, which only the column's second type can tell from last, is stored whole.
func checkAlteredColumn[T any](a *app, from, to string, earlier, last, value T) {
	a.Helper()
	eachAlteredColumn(a, from, to, earlier, last, func(a *app, way writeWay) {
		for _, want := range [][]integrations.Outcome{{updated, updated, created}, {unchanged, unchanged, unchanged}} {
			got, err := syncCells(a, way, value)
			Must(a, err)
			Equal(a, got, want)
			Equal(a, Column[int](a, a.db, "SELECT COUNT(*) FROM cells WHERE value = ?", value), []int{3})
		}
	})
}

func TestColumnAlteredFromIntegerToText(t *testing.T) {
	each(t, func(a *app) { checkAlteredColumn(a, "integer", "text", "1", "123", "00123") })
}

// The handle has sent no batch before, so the server has no cached statement to complain of.
func TestFirstBatchAfterAColumnIsAlteredKeepsLeadingZeros(t *testing.T) {
	const n = 100
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("SQLite cannot change a column's type")
		}
		Exec(a, a.db, "CREATE TABLE cells (id "+a.Pick("serial", "int AUTO_INCREMENT", "")+" PRIMARY KEY, value integer)")
		value, other := []string{"Value"}, a.inAnotherProcess("")
		other.batch(numbered(n/2, func(int) *Cell[string] { return &Cell[string]{Value: "1"} }), value)
		a.shareRow("id0", &Cell[string]{ID: 1})
		Exec(a, other.db, "ALTER TABLE cells "+a.Pick("ALTER value TYPE", "MODIFY value", "")+" text")
		a.batch(numbered(n, func(i int) *Cell[string] { return &Cell[string]{Value: fmt.Sprintf("%05d", i)} }), value)
		Equal(a, Count(a, a.db, "cells WHERE value LIKE '00___'"), n)
	})
}

func TestColumnAlteredToAWiderInteger(t *testing.T) {
	each(t, func(a *app) { checkAlteredColumn[int64](a, "integer", "bigint", 1, 2, 1<<40) })
}

func TestColumnAlteredToAWiderDecimal(t *testing.T) {
	each(t, func(a *app) { checkAlteredColumn(a, "decimal(10,2)", "decimal(10,4)", 1, 1.23, 1.2345) })
}

func TestColumnAlteredToAWiderFloat(t *testing.T) {
	each(t, func(a *app) {
		checkAlteredColumn(a, a.Pick("real", "float", ""), "double precision", 1, 1.5, 1.500000001)
	})
}

func TestColumnAlteredToAWiderVarchar(t *testing.T) {
	each(t, func(a *app) { checkAlteredColumn(a, "varchar(5)", "varchar(50)", "a", "abcde", "abcdefgh") })
}

func TestColumnAlteredToAFinerTime(t *testing.T) {
	day := time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)
	for name, coarse := range map[string][2]string{"from a date": {"date", "date"}, "from seconds": {"timestamptz(0)", "datetime(0)"}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(a *app) {
				a.Database = a.With(a.Pick("TimeZone=UTC", "", ""))
				checkAlteredColumn(a, a.Pick(coarse[0], coarse[1], ""), a.Pick("timestamptz(6)", "datetime(6)", ""),
					day.AddDate(0, 0, -1), day, day.Add(123*time.Millisecond))
			})
		})
	}
}

func TestColumnAlteredToANarrowerVarcharCutsNothing(t *testing.T) {
	each(t, func(a *app) {
		eachAlteredColumn(a, "varchar(50)", "varchar(5)", "a", "b", func(a *app, way writeWay) {
			Fails(a, errorOf(syncCells(a, way, "abcdefgh")), nil, "too long")
			Equal(a, Column[string](a, a.db, "SELECT value FROM cells"), []string{"b", "b"})
		})
	})
}

func TestAlteredColumnIsNoRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		eachAlteredColumn(a, "varchar(5)", "varchar(50)", "a", "b", func(a *app, _ writeWay) {
			records := numbered(3, func(int) *Cell[string] { return &Cell[string]{Value: "c"} })
			got, err := writeWay{batch: true}.try(a, records, []string{"Value"}, integrations.ContinueOnError())
			Must(a, err)
			Equal(a, got, []integrations.Outcome{updated, updated, created})
		})
	})
}

func TestLookUpsAndDeletesOutliveAnAlteredColumn(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("SQLite cannot change a column's type")
		}
		for i := range 3 {
			a.batch(selfNamedContacts("a"), []string{"Name"}, created)
			for j, call := range []func(){func() { resolve[Contact](a, "a") }, func() { a.remove("a", &Contact{}, deleted) }} {
				Exec(a, a.inAnotherProcess("").db,
					fmt.Sprintf("ALTER TABLE contacts %s varchar(%d)", a.Pick("ALTER name TYPE", "MODIFY name", ""), 10*i+j+10))
				call()
			}
		}
	})
}

func TestKeyAlteredToAWiderInteger(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("SQLite's integers have one width")
		}
		Exec(a, a.db, "CREATE TABLE cells (id int PRIMARY KEY, value text)")
		value, other := []string{"Value"}, a.inAnotherProcess("")
		a.upsert("small", &Cell[string]{ID: 1}, value, created)
		Exec(a, other.db, "ALTER TABLE cells "+a.Pick("ALTER id TYPE", "MODIFY id", "")+" bigint")
		other.upsert("large", &Cell[string]{ID: 1 << 40}, value, created)

		Must(a, errorOf(integrations.PruneDangling(a.ctx, a.db, &Cell[string]{})))
		a.upsert("large", &Cell[string]{Value: "b"}, value, updated)
		a.holds("cells", 2, 2)
	})
}

func TestScansNeedNoIndexToBeVisible(t *testing.T) {
	each(t, func(a *app) {
		if !a.InnoDB() {
			a.Skip("only MySQL and MariaDB can hide an index")
		}
		a.batch(tickets("kept", "a", "gone", "b"), title)
		a.create(&Ticket{Title: "orphan"})
		hidden := map[Kind]string{MySQL: "INVISIBLE", MariaDB: "IGNORED"}[a.Kind]
		Exec(a, a.inAnotherProcess("").db, "DELETE FROM tickets WHERE id = 2",
			"ALTER TABLE integration_mappings ALTER INDEX idx_integration_mappings_row "+hidden)

		b := a.inAnotherProcess("")
		Equal(a, b.keys(integrations.FindOrphans(a.ctx, b.db, &Ticket{})), []string{"3"})
		Equal(a, b.ids(integrations.FindDangling(a.ctx, b.db, &Ticket{})), []string{"gone"})
		id, err := a.in.FindExternalID(a.ctx, b.db, &Ticket{ID: 1})
		Must(a, err)
		Equal(a, id, "kept")
		b.put("adopter", "orphan", adopted, integrations.AdoptBy("Title"))
		b.put("new", "new", created)
		b.remove("kept", &Ticket{}, deleted)
	})
}
