// Package keytext is the stored format of internal_id: a primary key as text.
package keytext

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxLength is the size of internal_id, in characters.
const MaxLength = 255

// Part returns the text of one column's value: an integer in decimal, a string as it is, and bytes in
// lower-case hexadecimal.
func Part(value any) (string, error) {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10), nil
	case uint64:
		return strconv.FormatUint(v, 10), nil
	case string:
		return v, nil
	case []byte:
		return hex.EncodeToString(v), nil
	}
	return "", fmt.Errorf("a key must be an integer, a string or bytes, not %T", value)
}

// Join returns the text of a key from those of its parts: a JSON array if there are several.
func Join(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return Array(parts)
}

// Split undoes Join for a key of n parts. It returns nil if key is no such text.
func Split(key string, n int) []string {
	if n == 1 {
		return []string{key}
	}
	var parts []string
	if json.Unmarshal([]byte(key), &parts) != nil || len(parts) != n {
		return nil
	}
	return parts
}

// Array encodes texts as JSON with only the escapes that JSON requires, as the databases do and
// encoding/json does not.
func Array(texts []string) string {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	b := append(make([]byte, 0, 16*len(texts)), '[')
	for i, text := range texts {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, '"')
		for _, c := range []byte(text) {
			if c >= ' ' && c != '"' && c != '\\' {
				b = append(b, c)
			} else if at := strings.IndexByte(escaped, c); at >= 0 {
				b = append(b, '\\', letters[at])
			} else {
				b = fmt.Appendf(b, `\u%04x`, c)
			}
		}
		b = append(b, '"')
	}
	return string(append(b, ']'))
}

// Flaw says why text cannot be stored as it is in a column of limit characters on every database, or
// returns "" if it can.
func Flaw(text string, limit int) string {
	switch {
	case text == "":
		return "is empty"
	case len(text) > limit && (len(text) > utf8.UTFMax*limit || utf8.RuneCountInString(text) > limit):
		return fmt.Sprintf("is too long: over %d characters", limit)
	case !utf8.ValidString(text):
		return "is not valid UTF-8"
	case strings.IndexByte(text, 0) >= 0:
		return "holds a NUL character"
	}
	return ""
}
