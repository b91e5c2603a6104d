package dialect

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// maxInlinedBytes keeps a statement whose quotes have doubled inside MariaDB's default packet limit of 16 MB.
const maxInlinedBytes = 8 << 20

// Inline saves the round trip in which the driver prepares every statement that has arguments. Unlike a
// statement cache it leaves nothing on the server, so it is safe behind a pooler and with any number of
// connections. It takes only values whose literal means the same in every SQL mode and character set.
func (d mysql) Inline(query string, args []any) (string, bool) {
	if strings.Count(query, "?") != len(args) { // a name or a literal holds one
		return "", false
	}
	b := make([]byte, 0, len(query)+16*len(args))
	for _, arg := range args {
		before, after, _ := strings.Cut(query, "?")
		var ok bool
		if b, ok = d.appendLiteral(append(b, before...), arg); !ok {
			return "", false
		}
		if len(b) > maxInlinedBytes {
			return "", false
		}
		query = after
	}
	return string(append(b, query...)), true
}

func (d mysql) appendLiteral(b []byte, value any) ([]byte, bool) {
	switch v := value.(type) {
	case nil:
		return append(b, "NULL"...), true
	case bool:
		if v { // as the driver binds it; the literal TRUE is another value to the JSON functions
			return append(b, '1'), true
		}
		return append(b, '0'), true
	case int64:
		return strconv.AppendInt(b, v, 10), true
	case uint64:
		return strconv.AppendUint(b, v, 10), true
	case string:
		// A backslash is an escape in some modes, and the second byte of a character in some character sets.
		if strings.ContainsAny(v, "\\\x00") || !utf8.ValidString(v) {
			return b, false
		}
		return append(append(append(b, '\''), strings.ReplaceAll(v, "'", "''")...), '\''), true
	case time.Time:
		if d.zone == nil || v.Year() <= 1 || v.Year() >= 9999 {
			return b, false
		}
		if v.Nanosecond()%1000 >= 500 && !d.mariaDB { // MySQL rounds a bound time even in a mode that cuts a literal
			v = v.Round(time.Microsecond)
		}
		return v.In(d.zone).AppendFormat(b, "'2006-01-02 15:04:05.999999999'"), true
	}
	return b, false
}
