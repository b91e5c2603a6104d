package dialect

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Keys converts, in SQL, between a key column and its text in internal_id.
type Keys interface {
	// ToText is the text of a key part, whose column is the expression column.
	ToText(column string, part KeyPart) string
	// FromText is the value of a key part's text, typed so that the column's index can find it.
	// It raises no error on text that is no such value, but it may take "7abc" for 7.
	FromText(text string, part KeyPart) string
	// Pack joins the texts of a composite key.
	Pack(texts []string) string
	// Unpack is part i of a composite key's text.
	Unpack(text string, i int) string
	// Collate gives text a column's collation.
	Collate(text string, like Column) string
	// Exact makes text compare byte for byte.
	Exact(text string) string
	// Microseconds is a time column as a count since 1970, which is the same on every connection. It is NULL if
	// the column holds no time.
	Microseconds(column string, c Column) string
	// CountAsMicroseconds is Microseconds for a column that counts some unit since 1970.
	CountAsMicroseconds(column string, unit time.Duration) string
	// Length measures text in characters, or in bytes.
	Length(text string, bytes bool) string
}

// A KeyPart is one column of a primary key.
type KeyPart struct {
	Column
	// Hex means that the part's value is bytes, so that its text is hexadecimal.
	Hex bool
}

// Arg converts the part's text to a value to bind, or nil if the text is no such value.
func (p KeyPart) Arg(text string) any {
	switch {
	case p.Hex:
		if b, err := hex.DecodeString(text); err == nil {
			return b
		}
	case p.Family == Integer:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n
		}
	default:
		return text
	}
	return nil
}

// A Table is a table of the user's, with the SQL that depends only on its shape.
type Table struct {
	Name   string // quoted, with its schema
	Alias  string // quoted, without its schema
	Key    []KeyPart
	Keyed  bool     // Key is the table's primary key
	KeySQL []string // the key's columns, qualified
	// PartTexts are the texts of the key's parts, and KeyText the key as internal_id holds it.
	PartTexts []string
	KeyText   string
	// UpperText is KeyText as PHP may have spelled it, if the key can be a UUID that the table finds in either
	// case. Otherwise it is empty.
	UpperText string
	// Match is the condition that a row's key is the one in the column [KeyAlias].
	Match string
}

// The columns of a relation joined to a user's table have names that no condition of theirs will use.
const (
	sourceAlias = "_integrations"
	// KeyAlias names the column that holds a key's text.
	KeyAlias = "_integrations_key"
)

const uuidShape = "________-____-____-____-____________"

// NewTable works out the SQL for a table.
func NewTable(d Dialect, name Name, key []KeyPart, keyed bool) Table {
	t := Table{Name: name.Quoted(d), Alias: d.Quote(name.Table), Key: key, Keyed: keyed}
	for _, part := range key {
		column := t.Alias + "." + part.Quoted
		t.KeySQL = append(t.KeySQL, column)
		t.PartTexts = append(t.PartTexts, d.ToText(column, part))
	}
	t.KeyText = t.PartTexts[0]
	if len(key) > 1 {
		t.KeyText = d.Pack(t.PartTexts)
	}
	switch part := key[0]; {
	case len(key) > 1 || part.Hex:
	case part.Family == UUID:
		t.UpperText = "UPPER(" + t.KeyText + ")"
	case strings.HasSuffix(part.Collation, "_ci") || part.Collation == "nocase" || part.Cast == "citext":
		t.UpperText = "CASE WHEN " + t.KeyText + " LIKE '" + uuidShape + "' THEN UPPER(" + t.KeyText + ") END"
	}
	t.Match = t.HasKey(d, KeyAlias)
	return t
}

// HasKey is the condition that a row's key is the one in the expression text. It can use the key's index.
func (t *Table) HasKey(d Dialect, text string) string {
	conditions := make([]string, len(t.Key))
	for i, part := range t.Key {
		partText := text
		if len(t.Key) > 1 {
			partText = d.Unpack(text, i)
		}
		conditions[i] = t.KeySQL[i] + " = " + d.FromText(partText, part)
	}
	return strings.Join(conditions, " AND ")
}

// Args converts the texts of a key's parts to values to bind.
func (t *Table) Args(texts []string) []any {
	args := make([]any, len(t.Key))
	for i := range min(len(args), len(texts)) {
		args[i] = t.Key[i].Arg(texts[i])
	}
	return args
}

// Spellings returns the texts that internal_id may hold for a row's key.
func (t *Table) Spellings(key string) []string {
	if t.UpperText == "" || len(key) != len(uuidShape) || strings.Count(key, "-") != 4 || strings.ToUpper(key) == key {
		return []string{key}
	}
	return []string{key, strings.ToUpper(key)}
}

// IsKey reports whether text, from internal_id, is a row's key. The database may take "7abc" for 7, or "a" for "A".
func (t *Table) IsKey(text, key string) bool {
	return text == key || slices.Contains(t.Spellings(key), text)
}

// IntegerKey reports whether the key is a single integer, which has only one spelling.
func (t *Table) IntegerKey() bool { return len(t.Key) == 1 && t.Key[0].Family == Integer }

// scaleCount is CountAsMicroseconds for a database with the given operator for whole division. A count that
// is thousands of years from now is no time in that unit, and would overflow.
func scaleCount(column string, unit time.Duration, divide string) string {
	if unit < time.Microsecond {
		return "(" + column + divide + "1000)"
	}
	return "CASE WHEN " + column + " BETWEEN 1 AND " + strconv.FormatInt(1e18/unit.Microseconds(), 10) +
		" THEN CAST(" + column + " AS DECIMAL(19)) * " + strconv.FormatInt(unit.Microseconds(), 10) + " END"
}

// measure is Length in standard SQL.
func measure(text string, bytes bool) string {
	if bytes {
		return "OCTET_LENGTH(" + text + ")"
	}
	return "CHAR_LENGTH(" + text + ")"
}
