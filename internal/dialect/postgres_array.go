package dialect

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm"
)

// unnestColumns is a query for a relation's varying columns, each sent as one array. The statement's text
// is then the same for any number of rows. It fails if only the driver knows how to encode some value.
func unnestColumns(columns []Values) (SQL, bool) {
	arrays := make([]SQL, len(columns))
	names, casts := make([]string, len(columns)), make([]string, len(columns))
	for c, column := range columns {
		literal, ok := columnArray(column)
		if !ok {
			return nil, false
		}
		arrays[c] = SQL{"(SELECT ", Arg{literal}, "::text[])"}
		names[c] = "column" + strconv.Itoa(c+1)
		casts[c] = names[c] + "::" + column.Column.Cast + " AS " + names[c]
	}
	return SQL{
		"SELECT ", strings.Join(casts, ","),
		" FROM unnest(", Join(len(arrays), ",", func(c int) SQL { return arrays[c] }), ") AS u(", strings.Join(names, ","), ")",
	}, true
}

func textArray(texts []string) string {
	b := append(make([]byte, 0, len(texts)*(len(texts[0])+4)), '{')
	for _, text := range texts {
		b = append(appendQuoted(b, text), ',')
	}
	b[len(b)-1] = '}'
	return string(b)
}

func columnArray(column Values) (literal string, ok bool) {
	if column.Column.Cast == "" {
		return "", false
	}
	b := append(make([]byte, 0, len(column.Each)*16), '{')
	for _, value := range column.Each {
		if _, isSQL := value.(gorm.Valuer); isSQL {
			return "", false
		}
		if b, ok = appendElement(b, Plain(value), column.Column.Family); !ok {
			return "", false
		}
		b = append(b, ',')
	}
	b[len(b)-1] = '}'
	return string(b), true
}

// appendElement writes value as text, and reports whether that text stores what binding it would.
func appendElement(b []byte, value any, family Family) ([]byte, bool) {
	fraction := family == Decimal || family == Float32 || family == Float64
	switch v := value.(type) {
	case nil:
		return append(b, "NULL"...), true
	case string:
		return appendQuoted(b, v), true
	case bool:
		return strconv.AppendBool(b, v), family == Bool
	case int64:
		return strconv.AppendInt(b, v, 10), family == Integer || fraction
	case uint64:
		return strconv.AppendUint(b, v, 10), family == Integer || fraction
	case float64:
		return strconv.AppendFloat(b, v, 'f', -1, 64), fraction
	case []byte:
		switch {
		case v == nil:
			return append(b, "NULL"...), true
		case family == Bytes:
			return append(hex.AppendEncode(append(b, `"\\x`...), v), '"'), true
		}
		return appendQuoted(b, string(v)), family == JSON || family == Text
	case time.Time:
		if family == Instant {
			v = v.UTC()
		}
		b = v.Truncate(time.Microsecond).AppendFormat(b, time.RFC3339Nano)
		return b, v.Year() >= 1 && v.Year() <= 9999 && (family == Instant || family == WallClock || family == WallDate)
	}
	return b, false
}

func appendQuoted(b []byte, text string) []byte {
	b = append(b, '"')
	for _, c := range []byte(text) {
		if c == '"' || c == '\\' {
			b = append(b, '\\')
		}
		b = append(b, c)
	}
	return append(b, '"')
}
