package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const sampleOutput = `pass 1
  authors: 2 created
  issues:  4 created, 1 unchanged
pass 2
  authors: 2 unchanged, nothing written
  issues:  5 unchanged, nothing written
orphans: 0
`

func syncText(t *testing.T, text, db string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "reply.json")
	Must(t, os.WriteFile(file, []byte(text), 0o600))
	var out strings.Builder
	err := run(t.Context(), &out, file, db)
	return out.String(), err
}

func TestSampleInEveryForm(t *testing.T) {
	var out strings.Builder
	Must(t, run(t.Context(), &out, "", ""))
	Equal(t, out.String(), sampleOutput)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(sample))
	Must(t, err)
	slurped := "[" + strings.Replace(string(sample), "]\n[", "],[", 1) + "]"
	for _, text := range []string{"\ufeff" + string(sample), utf16, slurped} {
		got, err := syncText(t, text, "")
		Must(t, err)
		Equal(t, got, sampleOutput)
	}
}

func TestLaterRunUpdatesAKeptDatabase(t *testing.T) {
	db := filepath.Join(t.TempDir(), "kept?.db")
	_, err := syncText(t, string(sample), db)
	Must(t, err)
	got, err := syncText(t, `[{"id": 7002, "title": "newer", "updated_at": "2026-04-01T00:00:00Z"},
		{"id": 7003, "title": "older", "updated_at": "2026-01-01T00:00:00Z"}]`, db)
	Must(t, err)
	Equal(t, strings.Split(got, "\n")[2], "  issues:  1 updated, 1 stale")
	_, err = os.Stat(db)
	Must(t, err)
}

func TestBadRepliesNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "page 1", `[] [{"id": 1`: "page 2", `{"message": "Not Found"}`: "Not Found", `[{"title": "x"}]`: "no id",
		`[{"id": "x"}]`: "entry 1", "[{\"id\": 1, \"title\": \"caf\xe9\"}]": "UTF-8",
	} {
		_, err := syncText(t, text, "")
		Fails(t, err, nil, cause)
	}
}
