package dialect

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/gorm-integrations/integrations/internal/keytext"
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
	// Match is the condition that a row's key is the one in the column [KeyAlias].
	Match string
}

// The columns of a relation joined to a user's table have names that no condition of theirs will use.
const (
	sourceAlias = "_integrations"
	// KeyAlias names the column that holds a key's text.
	KeyAlias = "_integrations_key"
)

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

// Spells reports whether texts could be those of a key's parts.
func (t *Table) Spells(d Dialect, texts []string) bool {
	for i, arg := range t.Args(texts) {
		b, isBytes := arg.([]byte)
		if arg == nil || isBytes && t.Key[i].Family == Text && keytext.Flaw(string(b), keytext.MaxLength) != "" && !d.Traits().Untyped {
			return false
		}
	}
	return true
}

// IntegerKey reports whether the key is a single integer, which has only one spelling.
func (t *Table) IntegerKey() bool { return len(t.Key) == 1 && t.Key[0].Family == Integer }

// measure is Length in standard SQL.
func measure(text string, bytes bool) string {
	if bytes {
		return "OCTET_LENGTH(" + text + ")"
	}
	return "CHAR_LENGTH(" + text + ")"
}
