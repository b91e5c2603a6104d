package integrations_test

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// checkKeys takes a model, which has a Name, through every call. row makes the ith row, and keys are the
// texts expected for the first four, if they are known beforehand.
func checkKeys[T any](a *app, table string, row func(i int, name string) *T, keys ...string) {
	a.Helper()
	if a.db.Exec("SELECT 1 FROM "+table).Error != nil {
		a.migrate(new(T))
	}
	name := []string{"Name"}
	records := numbered(4, func(i int) *T { return row(i, "a") })
	a.upsert("id0", records[0].Row, name, created)
	a.batch(records[1:], name, created, created, created)
	stored := Column[string](a, a.db, "SELECT internal_id FROM integration_mappings WHERE internal_type = ? ORDER BY external_id", table)
	if keys != nil {
		Equal(a, stored, keys)
	}

	records = numbered(4, func(i int) *T { return row(i, fmt.Sprint("b", i)) })
	a.upsert("id0", records[0].Row, name, updated)
	a.batch(records, name, unchanged, updated, updated, updated)
	a.batch(numbered(4, func(i int) *T { return row(i, fmt.Sprint("b", i)) }), name, unchanged, unchanged, unchanged, unchanged)
	rows, err := integrations.ResolveMany[T](a.ctx, a.db, a.in, externalIDs(records))
	Must(a, err)
	for _, r := range records {
		Equal(a, any(rows[r.ExternalID]), r.Row)
		Equal(a, any(resolve[T](a, r.ExternalID)), r.Row)
		id, err := a.in.FindExternalID(a.ctx, a.db, r.Row)
		Must(a, err)
		Equal(a, id, r.ExternalID)
	}

	Must(a, a.in.UnmapExternalID(a.ctx, a.db, "id1", new(T)))
	Must(a, a.db.Delete(records[2].Row).Error)
	for _, model := range []any{new(T), integrations.Table{Name: table}} {
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, model)), stored[1:2])
		Equal(a, a.ids(integrations.FindDangling(a.ctx, a.db, model)), []string{"id2"})
	}
	a.upsert("adopter", row(1, "b1"), name, adopted, integrations.AdoptBy("Name"))
	Must(a, a.in.MapExternalID(a.ctx, a.db, "second", records[3].Row))
	Equal(a, any(resolve[T](a, "second")), records[3].Row)
	a.upsert("id2", row(2, "healed"), name, created)
	a.remove("id0", new(T), deleted)
	Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, new(T))), nil)
	Equal(a, Count(a, a.db, table), 3)
}

func TestIntegerKeys(t *testing.T) {
	type Signed struct {
		Number int64 `gorm:"primaryKey;autoIncrement:false"`
		Name   string
	}
	type Unsigned struct {
		ID   uint64
		Name string
	}
	type Small struct {
		ID   *int32
		Name string
	}
	each(t, func(a *app) {
		signed := []int64{math.MinInt64, 1<<53 + 1, 1 << 53, math.MaxInt64}
		checkKeys(a, "signeds", func(i int, name string) *Signed { return &Signed{signed[i], name} },
			"-9223372036854775808", "9007199254740993", "9007199254740992", "9223372036854775807")
		top := uint64(math.MaxInt64)
		if a.InnoDB() {
			top = math.MaxUint64 - 1
		}
		checkKeys(a, "unsigneds", func(i int, name string) *Unsigned { return &Unsigned{top - uint64(i), name} },
			fmt.Sprint(top), fmt.Sprint(top-1), fmt.Sprint(top-2), fmt.Sprint(top-3))
		checkKeys(a, "smalls", func(_ int, name string) *Small { return &Small{Name: name} }, "1", "2", "3", "4")
	})
}

type Hooked struct {
	ID   uuid.UUID
	Name string
}

func (h *Hooked) BeforeCreate(*gorm.DB) error {
	h.ID = uuid.New()
	return nil
}

// A ULID is stored as its 16 bytes.
type ULID [16]byte

func (u ULID) Value() (driver.Value, error) { return u[:], nil }

func (u *ULID) Scan(src any) error {
	b, _ := src.([]byte)
	copy(u[:], b)
	return nil
}

// A Reference is "T-7" in Go and 7 in the database.
type Reference struct{ N int64 }

func (r Reference) String() string               { return fmt.Sprint("T-", r.N) }
func (r Reference) Value() (driver.Value, error) { return r.N, nil }

func (r *Reference) Scan(src any) error {
	r.N, _ = src.(int64)
	return nil
}

func TestTextAndBinaryKeys(t *testing.T) {
	type Coded struct {
		Code string `gorm:"primaryKey;column:the code"`
		Name string
	}
	type Sorted struct {
		ID   ULID `gorm:"size:16"`
		Name string
	}
	type Hashed struct {
		Hash []byte `gorm:"primaryKey;size:8"`
		Name string
	}
	type Referenced struct {
		Ref  Reference `gorm:"primaryKey;autoIncrement:false"`
		Name string
	}
	each(t, func(a *app) {
		codes := []string{"7", "07", `é'"\?@x`, "😀" + strings.Repeat("k", 190)}
		checkKeys(a, "codeds", func(i int, name string) *Coded { return &Coded{codes[i], name} }, codes...)

		Exec(a, a.db, "CREATE TABLE hookeds (name text, id "+a.Pick("uuid", "char(36) CHARACTER SET ascii", "text")+" PRIMARY KEY)")
		checkKeys(a, "hookeds", func(_ int, name string) *Hooked { return &Hooked{Name: name} })

		var ulids []string
		for i := range byte(4) {
			ulids = append(ulids, hex.EncodeToString([]byte{0xAB, 0xFF, i, 15: 0}))
		}
		checkKeys(a, "sorteds", func(i int, name string) *Sorted { return &Sorted{ULID{0xAB, 0xFF, byte(i)}, name} }, ulids...)
		checkKeys(a, "hasheds", func(i int, name string) *Hashed { return &Hashed{slices.Repeat([]byte{0}, i+1), name} },
			"00", "0000", "000000", "00000000")
		checkKeys(a, "referenceds", func(i int, name string) *Referenced { return &Referenced{Reference{int64(i + 7)}, name} },
			"7", "8", "9", "10")
	})
}

func TestKeysFromADatabaseDefault(t *testing.T) {
	type Generated struct {
		ID   string `gorm:"default:(uuid())"`
		Name string
	}
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE generateds (name text, id "+
			a.Pick("uuid DEFAULT gen_random_uuid()", "char(36) DEFAULT (uuid())", "text DEFAULT (hex(randomblob(8)))")+" PRIMARY KEY)")
		checkKeys(a, "generateds", func(_ int, name string) *Generated { return &Generated{Name: name} })
	})
}

func TestCompositeKeys(t *testing.T) {
	type Line struct {
		Tenant int    `gorm:"primaryKey;autoIncrement:false"`
		Code   string `gorm:"primaryKey;size:20"`
		Hash   []byte `gorm:"primaryKey;size:4"`
		Name   string
	}
	each(t, func(a *app) {
		codes := []string{"a,b", `"<é>\`, "", "\x1b\n\u2028"}
		checkKeys(a, "lines2", func(i int, name string) *renamed[Line] {
			return &renamed[Line]{Line{i / 2, codes[i], []byte{0xFE}, name}}
		},
			`["0","a,b","fe"]`, `["0","\"<é>\\","fe"]`, `["1","","fe"]`, "[\"1\",\"\\u001b\\n\u2028\",\"fe\"]")
	})
}

type renamed[T any] struct {
	Row T `gorm:"embedded"`
}

func (renamed[T]) TableName() string { return "lines2" }

type Base struct{ ID uint }

type Address struct{ City string }

type Customer struct {
	*Base
	Name string
	Home *Address `gorm:"embedded;embeddedPrefix:home_"`
}

func (Customer) MappingType() string { return `App\Models\Customer` }

func TestEmbeddedPointersAndMappingType(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Customer{})
		fields := []string{"Name", "home_city"}
		for _, step := range []struct {
			home *Address
			want integrations.Outcome
		}{{nil, created}, {nil, unchanged}, {&Address{"Oslo"}, updated}, {&Address{"Oslo"}, unchanged}} {
			row := &Customer{Name: "a", Home: step.home}
			a.upsert("1", row, fields, step.want)
			Equal(a, row, &Customer{&Base{1}, "a", step.home})
			Equal(a, resolve[Customer](a, "1"), row)
		}
		a.upsert("1", &Customer{Name: "a"}, fields, updated)
		a.upsert("1", &Customer{Name: "a"}, fields, unchanged)
		Equal(a, Column[string](a, a.db, "SELECT internal_type FROM integration_mappings"), []string{`App\Models\Customer`})
	})
}

// qualified takes its schema from the naming strategy.
type qualified struct {
	ID   uint
	Name string
}

func TestSchemaQualifiedTable(t *testing.T) {
	each(t, func(a *app) {
		schemaName := "main"
		if a.Kind == Postgres {
			schemaName = "crm"
			Exec(a, a.db, "CREATE SCHEMA crm")
		} else if a.InnoDB() {
			schemaName = New(a.T, a.Kind).Open(a.T, gorm.Config{}).Migrator().CurrentDatabase()
		}
		table := schemaName + ".things"
		Exec(a, a.db, "CREATE TABLE "+table+" (name text, id "+a.Pick("serial", "int AUTO_INCREMENT", "integer")+" PRIMARY KEY)")
		b := a.on(a.Open(a.T, gorm.Config{NamingStrategy: oneTable{name: table}}, integrations.Plugin{}))
		checkKeys(b, table, func(_ int, name string) *qualified { return &qualified{Name: name} }, "1", "2", "3", "4")
	})
}

type oneTable struct {
	schema.NamingStrategy
	name string
}

func (n oneTable) TableName(model string) string {
	if model == "qualified" || model == "" {
		return n.name
	}
	return n.NamingStrategy.TableName(model)
}

func TestKeysThatDifferOnlyInCase(t *testing.T) {
	type Cased struct {
		Code string `gorm:"primaryKey"`
		Name string
	}
	eachWith(t, integrations.Plugin{Collation: "utf8mb4_general_ci"}, func(a *app) {
		Exec(a, a.db, "CREATE TABLE caseds (name text, code varchar(9) "+a.Pick("", "COLLATE utf8mb4_bin", "")+" PRIMARY KEY)")
		a.upsert("1", &Cased{"abc", "lower"}, []string{"Name"}, created)
		a.create(&Cased{"ABC", "upper"})
		Equal(a, resolve[Cased](a, "1").Name, "lower")
		Equal(a, a.keys(integrations.FindOrphans(a.ctx, a.db, &Cased{})), []string{"ABC"})
		Fails(a, errorOf(a.in.FindExternalID(a.ctx, a.db, &Cased{Code: "ABC"})), gorm.ErrRecordNotFound)
	})
}
