package dialect

import (
	"strconv"
	"strings"
)

// Inline saves the round trip in which the driver prepares every statement that has arguments. Unlike a
// statement cache it leaves nothing on the server, so it is safe behind a pooler and with any number of
// connections. It takes only values whose literal means the same in every SQL mode and character set.
func (mysql) Inline(query string, args []any) (string, bool) {
	if strings.Count(query, "?") != len(args) { // a name or a literal holds one
		return "", false
	}
	b := make([]byte, 0, len(query)+16*len(args))
	for _, arg := range args {
		before, after, _ := strings.Cut(query, "?")
		var ok bool
		if b, ok = appendLiteral(append(b, before...), arg); !ok {
			return "", false
		}
		query = after
	}
	return string(append(b, query...)), true
}

func appendLiteral(b []byte, value any) ([]byte, bool) {
	switch v := value.(type) {
	case nil:
		return append(b, "NULL"...), true
	case bool:
		return strconv.AppendBool(b, v), true
	case int64:
		return strconv.AppendInt(b, v, 10), true
	case uint64:
		return strconv.AppendUint(b, v, 10), true
	case string:
		for _, c := range []byte(v) {
			if c < ' ' || c > '~' || c == '\'' || c == '\\' {
				return b, false
			}
		}
		return append(append(append(b, '\''), v...), '\''), true
	}
	return b, false
}
