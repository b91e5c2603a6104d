package integrations_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// Cell is a model with one synced column, whose type each case chooses.
type Cell[T any] struct {
	ID    uint
	Value T
}

func (Cell[T]) TableName() string { return "cells" }

// checkColumn writes first, finds that each of same changes nothing, and that each of different does, singly
// and in batches, which take other SQL. It returns the app with a handle that knows the new table.
func checkColumn[T any](a *app, columnType string, first T, same []T, different ...T) *app {
	a.Helper()
	a = a.on(a.Open(a.T, gorm.Config{}, integrations.Plugin{}))
	Exec(a, a.db, "DROP TABLE IF EXISTS cells", "DELETE FROM integration_mappings",
		"CREATE TABLE cells (id "+a.Pick("serial", "int AUTO_INCREMENT", "integer")+" PRIMARY KEY, value "+columnType+")")
	value := []string{"Value"}
	write := func(v, other T, want integrations.Outcome) {
		a.Helper()
		single, records := &Cell[T]{Value: v}, numbered(2, func(i int) *Cell[T] { return &Cell[T]{Value: []T{v, other}[i]} })
		result, err := a.in.UpsertByExternalID(a.ctx, a.db, "single", single, value)
		Must(a, err)
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, value)
		Must(a, err)
		var byGORM []Cell[T]
		Must(a, a.db.Order("id").Limit(2).Find(&byGORM).Error)
		Equal(a, []any{columnType, v, result.Outcome, results[0].Outcome}, []any{columnType, v, want, want})
		Equal(a, []any{single, records[0].Row, byGORM[1].Value}, []any{&byGORM[0], &byGORM[1], byGORM[0].Value})
	}
	write(first, different[0], created)
	for _, v := range append(same, first) {
		write(v, different[0], unchanged)
	}
	previous := first
	for _, v := range different {
		write(v, previous, updated)
		write(v, previous, unchanged)
		previous = v
	}
	return a
}

func TestTimesCompareAtTheColumnsPrecision(t *testing.T) {
	each(t, func(a *app) {
		at := time.Date(2026, 3, 1, 23, 30, 5, 123556789, time.UTC)
		east := time.FixedZone("", 2*60*60)
		checkColumn(a, a.Pick("timestamptz", "datetime(6)", "datetime"), at, []time.Time{at.In(east)}, at.Add(time.Microsecond), at.AddDate(-70, 0, 0))
		checkColumn(a, a.Pick("timestamptz(3)", "datetime(3)", "datetime"), at, nil, at.Add(time.Millisecond))
		checkColumn(a, a.Pick("timestamptz(0)", "timestamp NULL", "datetime"), &at, nil, new(at.Add(time.Second/2+time.Second)), nil, &at)
		checkColumn(a, "date", at, nil, at.AddDate(0, 0, 1))
		if a.Kind == Postgres {
			checkColumn(a, "timestamp", at, nil, at.In(east))
			checkColumn(a, "date", at, []time.Time{at.Add(-time.Hour)}, at.In(east))
		}
	})
}

func TestNumbersCompareByValue(t *testing.T) {
	each(t, func(a *app) {
		checkColumn(a, "decimal(10,2)", "1.5", []string{"1.50", "01.500"}, "1.51", "-1.51", "1.555", "0")
		checkColumn(a, "decimal(10,2)", 1.5, nil, 1.555, math.Nextafter(0.3, 1), 0)
		checkColumn(a, "text", "1.5", nil, "1.50", "1.50 ", "", "É", "é")
		checkColumn(a, "double precision", 0.3, nil, math.Nextafter(0.3, 1), 1e-300, math.MaxFloat64)
		checkColumn(a, a.Pick("real", "float", "real"), float32(0.1), nil, 16777216, 1.0000001)
		checkColumn(a, a.Pick("real", "float", "real"), 0.1, nil, 0.2)
		checkColumn(a, "bigint", int64(1<<53), nil, 1<<53+1, math.MinInt64, 0)
		checkColumn(a, "bigint", time.Second, nil, time.Minute)
		checkColumn(a, "boolean", true, nil, false)
		if a.Kind != SQLite {
			checkColumn(a, "decimal(40,20)", "1.00000000000000000001", nil, "1.00000000000000000002")
		}
	})
}

// Document says that it is JSON, which MariaDB's catalog does not.
type Document string

func (Document) GormDataType() string { return "json" }

func TestJSONComparesByStructure(t *testing.T) {
	each(t, func(a *app) {
		checkColumn(a, a.Pick("jsonb", "json", "json"), Document(`{"b": [1, 2], "a": 1.0}`), []Document{`{"a":1,"b":[1,2]}`},
			`{"a":1,"b":[2,1]}`, `{"a":"1","b":[2,1]}`, `{"n":9007199254740992}`, `{"n":9007199254740993}`, `{"n":"\\é\""}`)
		checkColumn(a, a.Pick("jsonb", "json", "blob"), json.RawMessage(`{"a": 1}`), nil, json.RawMessage(`{"a": 2}`))
		checkColumn(a, "text", `{"a":1}`, nil, `{"a": 1}`)
	})
}

func TestNullsAndBytes(t *testing.T) {
	each(t, func(a *app) {
		checkColumn(a, "text", (*string)(nil), nil, new(""), new("NULL"), nil)
		checkColumn(a, "bigint", sql.NullInt64{}, []sql.NullInt64{{Int64: 5}}, sql.NullInt64{Valid: true}, sql.NullInt64{})
		checkColumn(a, a.Pick("bytea", "blob", "blob"), []byte{0xff, 0, '\\'}, nil, []byte{0xfe}, nil, []byte("'"))
		checkColumn(a, "char(5)", "ab", nil, "abc")

		// A plain Go field reads NULL as zero, but writing that zero is a change.
		a = checkColumn(a, "bigint", 1, nil, 0)
		Exec(a, a.db, "UPDATE cells SET value = NULL")
		a.upsert("single", &Cell[int]{}, []string{"Value"}, updated)
		Equal(a, Count(a, a.db, "cells WHERE value = 0"), 1)
	})
}

// Shout writes its own SQL.
type Shout string

func (s Shout) GormValue(context.Context, *gorm.DB) clause.Expr {
	return gorm.Expr("UPPER(?)", string(s))
}

func TestTypesThatOnlyTheDatabaseOrDriverKnows(t *testing.T) {
	each(t, func(a *app) {
		a = checkColumn(a, "text", Shout("A"), nil, "B")
		records := numbered(2, func(i int) *Cell[Shout] { return &Cell[Shout]{Value: Shout(fmt.Sprint("quiet", i))} })
		a.batch(records, []string{"Value"}, updated, updated)
		Equal(a, records[1].Row, any(&Cell[Shout]{3, "QUIET1"}))
		switch {
		case a.Kind == Postgres:
			Exec(a, a.db, "CREATE TYPE mood AS ENUM ('up', 'down')", "CREATE DOMAIN short AS varchar(3)")
			checkColumn(a, "mood", "up", nil, "down")
			checkColumn(a, "text[]", "{a,b}", nil, `{"a b"}`)
			a = checkColumn(a, "short", "abc", nil, "x")
			_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, numbered(2, func(i int) *Cell[string] { return &Cell[string]{Value: fmt.Sprint("long", i)} }), []string{"Value"})
			Fails(a, err, nil, "too long")
		case a.InnoDB():
			checkColumn(a, "enum('up','down')", "up", nil, "down")
		}
	})
}

func TestSerializedFields(t *testing.T) {
	type Profile struct {
		ID     uint
		Labels []string       `gorm:"serializer:json"`
		Extra  map[string]int `gorm:"serializer:json;type:json"`
	}
	each(t, func(a *app) {
		a.migrate(&Profile{})
		fields := []string{"Labels", "Extra"}
		rows := func(n int) []integrations.Record {
			return numbered(2, func(i int) *Profile {
				return &Profile{Labels: []string{fmt.Sprint(i)}, Extra: map[string]int{"n": n + i}}
			})
		}
		a.batch(rows(1), fields, created, created)
		a.batch(rows(1), fields, unchanged, unchanged)
		a.batch(rows(2), fields, updated, updated)
		Equal(a, resolve[Profile](a, "id1"), &Profile{2, []string{"1"}, map[string]int{"n": 3}})
		Equal(a, a.upsert("id1", &Profile{}, fields, updated).Changed, fields)
		Equal(a, resolve[Profile](a, "id1"), &Profile{ID: 2})
	})
}

func TestRowHoldsWhatTriggersStored(t *testing.T) {
	each(t, func(a *app) {
		for _, event := range []string{"INSERT", "UPDATE"} {
			Exec(a, a.db, a.Pick(
				"CREATE OR REPLACE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS "+
					"'BEGIN UPDATE contacts SET name = UPPER(email) WHERE id = NEW.id AND name <> UPPER(email); RETURN NULL; END'; "+
					"CREATE TRIGGER on_"+event+" AFTER "+event+" ON contacts FOR EACH ROW EXECUTE FUNCTION shout()",
				"CREATE TRIGGER on_"+event+" BEFORE "+event+" ON contacts FOR EACH ROW SET NEW.name = UPPER(NEW.email)",
				"CREATE TRIGGER on_"+event+" AFTER "+event+" ON contacts BEGIN UPDATE contacts SET name = UPPER(email) WHERE id = NEW.id; END"))
		}
		for _, step := range []struct {
			email, name string
			want        integrations.Outcome
		}{{"a", "A", created}, {"b", "B", updated}} {
			row := &Contact{Email: step.email}
			a.upsert("1", row, []string{"Email"}, step.want)
			Equal(a, row.Name, step.name)
		}
	})
}

func TestWidenedColumnIsNoticed(t *testing.T) {
	type Invoice struct {
		ID    uint
		Total float64 `gorm:"type:decimal(10,0)"`
	}
	each(t, func(a *app) {
		a.migrate(&Invoice{})
		a.upsert("1", &Invoice{Total: 5}, []string{"Total"}, created)
		Exec(a, a.db, a.Pick("ALTER TABLE invoices ALTER total TYPE decimal(10,2)", "ALTER TABLE invoices MODIFY total decimal(10,2)", "SELECT 1"))
		a.upsert("1", &Invoice{Total: 5.25}, []string{"Total"}, updated)
	})
}

func TestListedZeroTimestampKeepsANull(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("id0", "a", "id1", "b"), title)
		Exec(a, a.db, "UPDATE tickets SET created_at = NULL")
		a.batch(numbered(2, func(i int) *Ticket {
			return &Ticket{Title: "c", CreatedAt: []time.Time{{}, time.Now()}[i]}
		}), []string{"Title", "CreatedAt"}, updated, updated)
		Equal(a, Column[int](a, a.db, "SELECT id FROM tickets WHERE created_at IS NULL"), []int{1})
	})
}

func TestModelWithNothingToInsert(t *testing.T) {
	type Blank struct {
		ID    uint
		Title string `gorm:"<-:update"`
	}
	each(t, func(a *app) {
		a.migrate(&Blank{})
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "1", &Blank{}, title)), integrations.ErrInvalidModel, "no column")
	})
}
