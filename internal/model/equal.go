package model

import (
	"context"
	"encoding/json"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A Comparison decides whether writing a field would change what its column holds. When in doubt it says
// yes: a missed change is lost data, and a needless write is not.
type Comparison struct{ Column dialect.Column }

// Differs compares the field f of given with that of the stored row.
func (c *Comparison) Differs(ctx context.Context, f *Field, given reflect.Value, row *Row) bool {
	if !f.Readable {
		return true
	}
	null, stored := row.IsNull(f), row.Value
	if row.raw.IsValid() {
		stored = row.raw
	}
	if f.IsTimestamp() && f.IsZero(given) {
		return false
	}
	if f.zeroIsNull && f.IsZero(given) {
		return !null
	}
	if !null && f.Same(given, stored) {
		return false
	}
	if !null && c.storesLiterally(f) {
		return true
	}
	next, err := f.Value(ctx, given)
	if err != nil {
		return true // the write will report it
	}
	next = dialect.Plain(next)
	if null {
		b, isBytes := next.([]byte)
		return next != nil && (!isBytes || b != nil)
	}
	held, err := f.Value(ctx, stored)
	return err != nil || !c.storesAs(f, next, dialect.Plain(held))
}

// storesLiterally reports whether any two Go values of the field are two values in the column.
func (c *Comparison) storesLiterally(f *Field) bool {
	switch family := c.Column.Family; f.kind {
	case reflect.Invalid, reflect.Struct, reflect.Float32:
		return false
	case reflect.Float64:
		return family == dialect.Float64
	case reflect.String:
		return family == dialect.Text && !f.json
	default:
		return true
	}
}

// storesAs reports whether the column, given next, would hold what it holds now.
func (c *Comparison) storesAs(f *Field, next, held any) bool {
	switch a := next.(type) {
	case time.Time:
		b, ok := held.(time.Time)
		return ok && c.sameTime(a, b)
	case float64:
		if b, ok := held.(float64); ok && c.Column.Family == dialect.Float32 {
			return float32(a) == float32(b)
		}
	}
	a, aOK := asText(next)
	b, bOK := asText(held)
	switch family := c.Column.Family; {
	case !aOK || !bOK:
		return next != nil && reflect.DeepEqual(next, held)
	case a == b:
		return true
	case family == dialect.Decimal:
		return sameNumber(a, b, c.Column.Scale)
	case family == dialect.JSON || f.json:
		return sameJSON(a, b)
	case family == dialect.UUID:
		return strings.EqualFold(a, b)
	case family == dialect.PaddedText:
		return strings.TrimRight(a, " ") == strings.TrimRight(b, " ")
	}
	return false
}

// declaresJSON covers MariaDB, whose catalog calls a JSON column text.
func declaresJSON(f *schema.Field) bool {
	_, serialized := f.Serializer.(schema.JSONSerializer)
	return serialized || strings.HasPrefix(strings.ToLower(string(f.DataType)), "json")
}

func asText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case []byte:
		return string(v), v != nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	}
	return "", false
}

func (c *Comparison) sameTime(next, held time.Time) bool {
	switch c.Column.Family {
	case dialect.LocalDate:
		return next.In(held.Location()).Format(time.DateOnly) == held.Format(time.DateOnly)
	case dialect.WallDate:
		return next.Format(time.DateOnly) == held.Format(time.DateOnly)
	case dialect.WallClock:
		next, held = dialect.WallTime(next), dialect.WallTime(held)
	case dialect.Instant:
	default:
		return next.Format(time.RFC3339Nano) == held.Format(time.RFC3339Nano)
	}
	return c.Column.StoreTime(next).Equal(held)
}

// sameNumber compares by value, after rounding to scale digits unless that is negative.
func sameNumber(a, b string, scale int) bool {
	x, y := parseNumber(a), parseNumber(b)
	if x == nil || y == nil {
		return false
	}
	if scale >= 0 {
		x.SetString(x.FloatString(scale))
	}
	return x.Cmp(y) == 0
}

func parseNumber(text string) *big.Rat {
	// The range check keeps a huge exponent from costing time and memory.
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.ContainsAny(text, "xX") || f == 0 && strings.ContainsAny(text, "eE") {
		return nil
	}
	r, _ := new(big.Rat).SetString(text)
	return r
}

func sameJSON(a, b string) bool {
	x, xOK := parseJSON(a)
	y, yOK := parseJSON(b)
	return xOK && yOK && sameStructure(x, y)
}

func parseJSON(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

func sameStructure(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && maps.EqualFunc(x, y, sameStructure)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, sameStructure)
	case json.Number:
		y, ok := b.(json.Number)
		return ok && (x == y || sameNumber(string(x), string(y), -1))
	}
	return a == b
}
