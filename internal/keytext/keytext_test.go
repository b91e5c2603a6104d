package keytext_test

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/gorm-integrations/integrations/internal/keytext"
)

func FuzzCompositeKeyRoundTrips(f *testing.F) {
	f.Add("a", "b")
	f.Add(`","`, "")
	f.Add("\x01\n\\", "<é>\u2028\x7f")
	f.Fuzz(func(t *testing.T, a, b string) {
		key := keytext.Join([]string{a, b})
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			if keytext.Flaw(key, len(key)) == "" {
				t.Fatalf("%q, which is not UTF-8, could be stored", key)
			}
		} else if parts := keytext.Split(key, 2); !slices.Equal(parts, []string{a, b}) {
			t.Fatalf("%q and %q became %s, and came back as %q", a, b, key, parts)
		}
	})
}
