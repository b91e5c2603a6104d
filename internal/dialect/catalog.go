package dialect

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Catalog reads the shape of tables.
type Catalog interface {
	// Columns is a query for a table's columns, fit for a UNION: a tag, the position, and then what
	// [Column.Dest] lists. It has no rows if the table is missing. mappings is the plugin's own table.
	Columns(tag int, table, mappings Name) SQL
	// Describe sets a column's Family and Scale from its Type.
	Describe(c *Column)
	// Locate is a query for the schema and the name under which the database knows a table. It has no rows
	// if there is none.
	Locate(table Name) SQL
	// Tables is a query for the names of the tables in a schema or, for "", of those that a bare name leads to.
	Tables(schema string) SQL
	// InAnySchema is a query that has a row if a tenant who shares mappings could have a table of this name.
	// It is nil if there can be no such tenant.
	InAnySchema(table string, mappings Name) SQL
	// CanName reports whether a table could have a name that is valid text. Asking the catalog about any other is an error.
	CanName(table Name) bool
	// Unaltered is the condition that a name still leads to the table with these columns. It also covers any
	// change to them that the types of a result would not show.
	Unaltered(table Name, columns []Column) SQL
	// LeadsTo is the condition that a name with no schema leads this connection to the table in a given schema.
	LeadsTo(table Name, schema string) SQL
	// ShapeTag ends a statement on a table with these columns, where a driver would otherwise reuse what it
	// learnt of the statement's types before they changed.
	ShapeTag(columns []Column) string
}

// A Name is a table's name, with its schema if one was given.
type Name struct{ Schema, Table string }

// ParseName splits "schema.table".
func ParseName(name string) Name {
	if schema, table, ok := strings.Cut(name, "."); ok {
		return Name{schema, table}
	}
	return Name{Table: name}
}

var unquoter = strings.NewReplacer("`", "", `"`, "")

// ParseQuotedName is ParseName for a name that GORM has, which may be quoted already.
func ParseQuotedName(name string) Name { return ParseName(unquoter.Replace(name)) }

// Quoted returns the name as SQL.
func (n Name) Quoted(d Dialect) string {
	if n.Schema == "" {
		return d.Quote(n.Table)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Table)
}

func (n Name) String() string { return strings.TrimPrefix(n.Schema+"."+n.Table, ".") }

// A Column is a column as the database has it.
type Column struct {
	Name        string
	Quoted      string
	Type        string // in lower case, as in "decimal(10,2)"
	Cast        string // on PostgreSQL, the type without a size, since a cast to a size cuts values silently
	Collation   string
	KeyOrder    int    // its place in the primary key, or 0
	Index       string // on InnoDB, one that starts with the column, if any does
	Unique      bool   // by itself, and in every row
	Nullable    bool
	Default     string // an expression for its next value, where an INSERT returns rows
	Counter     bool   // its generated values ascend in the order of an INSERT's rows
	SetOnUpdate bool   // the database changes it at every update
	Table       TableFacts
	Family      Family
	Scale       int // digits kept after the point, of a number or of seconds; negative if all are kept
}

// Dest returns the pointers through which to scan a row of [Catalog.Columns].
func (c *Column) Dest() []any {
	t := &c.Table
	return []any{
		&c.Name, &c.Type, &c.Cast, &c.Collation, &c.KeyOrder, &c.Index, &c.Unique, &c.Nullable, &c.Default, &c.Counter, &c.SetOnUpdate,
		&t.Schema, &t.ID, &t.UniqueIndex, &t.Triggers, &t.IsView, &t.MayHideRows, &t.HasTwins, &t.RoundsTimes, &t.LacksTransactions,
	}
}

// TableFacts are what the catalog says of a table as a whole.
type TableFacts struct {
	Schema      string // where its name led
	ID          int64  // on PostgreSQL
	UniqueIndex bool   // besides the primary key
	Triggers    bool   // or anything else that may change a row after RETURNING has reported it
	IsView      bool
	MayHideRows bool // it is a view, or row-level security applies
	// HasTwins means that its name may lead other connections to other tables, which share the mapping table.
	HasTwins          bool
	RoundsTimes       bool // and does not cut them
	LacksTransactions bool // as MyISAM does
}

// StoreTime is what a column does to digits finer than its precision.
func (c *Column) StoreTime(t time.Time) time.Time {
	if c.Scale < 0 {
		return t
	}
	if c.Cast != "" { // PostgreSQL's driver sends no more than microseconds
		t = t.Truncate(time.Microsecond)
	}
	precision := time.Duration(math.Pow10(9 - c.Scale))
	if c.Table.RoundsTimes {
		return t.Round(precision)
	}
	return t.Truncate(precision)
}

// A Family is a group of column types that store and compare values alike.
type Family int

// The families.
const (
	Other Family = iota
	Bool
	Integer
	Decimal
	Float32
	Float64
	Text
	PaddedText
	UUID
	Bytes
	JSON
	Instant   // a point in time
	WallClock // a time that loses its zone
	LocalDate // the date of a time in the connection's zone
	WallDate  // the date of a time in its own zone
)

// splitType splits "decimal(10,2) unsigned" into "decimal" and its last size, 2. Without one, size is -1.
func splitType(columnType string) (base string, size int) {
	base, rest, sized := strings.Cut(columnType, "(")
	base, _, _ = strings.Cut(base, " ")
	if !sized {
		return base, -1
	}
	sizes, _, _ := strings.Cut(rest, ")")
	size, _ = strconv.Atoi(sizes[strings.LastIndexByte(sizes, ',')+1:])
	return base, size
}

// Exact reports whether the family's values have one spelling as text, as keys and IDs must.
func (f Family) Exact() bool {
	return !slices.Contains([]Family{Bool, Float32, Float64, JSON, Instant, WallClock, LocalDate, WallDate}, f)
}
