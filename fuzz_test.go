package integrations_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// Any text is either refused as an ID or comes back exactly, as an ID, as part of a key, and as a value.
func FuzzTextStaysText(f *testing.F) {
	type Pair struct {
		Text  []byte `gorm:"primaryKey;size:100"`
		Short string `gorm:"primaryKey;size:50"`
		Title string
	}
	for _, seed := range []string{"", "a", `'"\`, "`?@name$1", "\x1b]0;x\a", "\xff", "a\x00", "\u2028\ufeff", `\u0041`, "'); DROP TABLE pairs; --", strings.Repeat("é", 501)} {
		f.Add(seed)
	}
	var dbs []*gorm.DB
	for _, kind := range Available() {
		dbs = append(dbs, New(f, kind).Open(f, gorm.Config{}, integrations.Plugin{}))
		Must(f, dbs[len(dbs)-1].AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Pair{}))
		Must(f, errorOf(integrations.FindOrCreate(f.Context(), dbs[len(dbs)-1], "zendesk", "acme")))
	}
	in := &integrations.Integration{ID: 1}
	f.Fuzz(func(t *testing.T, text string) {
		valid := text != "" && utf8.ValidString(text) && !strings.Contains(text, "\x00") && utf8.RuneCountInString(text) <= 500
		short := string([]rune(text)[:min(10, utf8.RuneCountInString(text))])
		for _, db := range dbs {
			Exec(t, db, "DELETE FROM pairs", "DELETE FROM integration_mappings")
			for _, value := range []string{"first", text} {
				want := &Pair{[]byte(short), short, value}
				_, err := in.UpsertManyByExternalID(t.Context(), db, []integrations.Record{
					{ExternalID: text, Row: new(*want)}, {ExternalID: "other " + short, Row: &Pair{[]byte{0}, "", "other " + value}},
				}, title)
				rows, resolveErr := integrations.ResolveMany[Pair](t.Context(), db, in, []string{text, text + " "})
				if Must(t, resolveErr); !valid {
					Fails(t, err, integrations.ErrInvalidExternalID)
					Equal(t, len(rows), 0)
					continue
				}
				Must(t, err)
				id, err := in.FindExternalID(t.Context(), db, want)
				Must(t, err)
				Equal(t, []any{rows[text], id}, []any{want, text})
				Equal(t, len(Collect(t, integrations.FindOrphans(t.Context(), db, want)))+len(Collect(t, integrations.FindDangling(t.Context(), db, want))), 0)
			}
		}
	})
}
