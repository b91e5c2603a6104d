package dialect

import (
	"slices"
	"strconv"
	"strings"
)

// Catalog reads the shape of tables.
type Catalog interface {
	// Columns is a query for a table's columns, fit for a UNION: tag, position, name, type, cast,
	// collation, position in the primary key (0 if none), the table's [Extras], and index. It has no
	// rows if the table is missing.
	Columns(tag int, table Name) SQL
	// Describe sets a column's Family and Scale from its Type.
	Describe(c *Column)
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
	Name      string
	Quoted    string
	Type      string // in lower case, as in "decimal(10,2)"
	Cast      string // on PostgreSQL, the type without a size, since a cast to a size cuts values silently
	Collation string
	KeyOrder  int
	Index     string // on InnoDB, one that starts with the column, if any does
	Table     Extras
	Family    Family
	Scale     int // digits kept after the point, of a number or of seconds; negative if all are kept
}

// Extras are what a table has that makes writing it less simple.
type Extras struct {
	UniqueIndex bool // besides the primary key
	Triggers    bool // or anything else that may change a row after RETURNING has reported it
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
