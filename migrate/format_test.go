package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// The models of the dumps. They are frozen too.
type (
	Note struct {
		ID        uint64
		Title     string
		DeletedAt gorm.DeletedAt
	}
	Part struct {
		Tenant int    `gorm:"primaryKey;autoIncrement:false"`
		Code   string `gorm:"primaryKey;size:20"`
		Hash   []byte `gorm:"primaryKey;size:4"`
		Title  string
	}
)

var longID = strings.Repeat("😀", 500)

// Each directory in testdata holds, for each database, a dump of what one stored format wrote. They are never
// edited: a release that changes the format adds a directory, and must still open the others whole.
func TestEveryStoredFormatOpensWhole(t *testing.T) {
	formats, err := filepath.Glob("testdata/format*")
	Must(t, err)
	Equal(t, len(formats) > 0, true)
	for _, format := range formats {
		t.Run(filepath.Base(format), func(t *testing.T) {
			Each(t, func(t *testing.T, d Database) {
				dump, err := os.ReadFile(filepath.Join(format, string(d.Kind)+".sql"))
				Must(t, err)
				pool, err := d.With(d.Pick("", "multiStatements=true", "")).Open(t, gorm.Config{}).DB()
				Must(t, err)
				Must(t, errorOf(pool.ExecContext(t.Context(), string(dump))))

				db := d.Open(t, gorm.Config{}, integrations.Plugin{})
				Must(t, migrate.Up(t.Context(), db))
				checkDumped(t, db)
			})
		})
	}
}

func checkDumped(t *testing.T, db *gorm.DB) {
	t.Helper()
	ctx, acme, globex := t.Context(), findOrCreate(t, db, "acme"), findOrCreate(t, db, "Globex é")
	Equal(t, []any{acme.ID, globex.ID, Count(t, db, "integration_mappings")}, []any{uint64(1), uint64(2), 9})

	notes, err := integrations.ResolveMany[Note](ctx, db, acme, []string{"001Ab", "001AB", "001Ab ", longID, "deleted", "unseen", "dangling"})
	Must(t, err)
	found := map[string]string{}
	for id, note := range notes {
		found[id] = fmt.Sprint(note.ID, " ", note.Title)
	}
	Equal(t, found, map[string]string{"001Ab": "1 one", "001AB": "2 two", "001Ab ": "1 one", longID: "9007199254740993 big"})
	part, err := integrations.Resolve[Part](ctx, db, globex, "001Ab")
	Must(t, err)
	Equal(t, part, &Part{-7, `"<é>\`, []byte{0, 0xfe}, "part"})
	ids, err := acme.FindExternalIDs(ctx, db, []Note{{ID: 1}})
	Must(t, err)
	Equal(t, ids, [][]string{{"001Ab", "001Ab "}})
	Equal(t, Collect(t, globex.FindOrphans(ctx, db, &Note{})), []integrations.Orphan{{Key: "1"}, {Key: "9007199254740993"}})
	dangling := Collect(t, integrations.FindDangling(ctx, db, &Note{}))
	Equal(t, []any{len(dangling), dangling[0].CreatedAt.UTC()}, []any{1, time.Date(2027, 1, 2, 3, 4, 5, 678901000, time.UTC)})

	for _, step := range []struct {
		id      string
		version int64
		want    integrations.Outcome
	}{
		{"001Ab", 1<<63 - 2, integrations.Stale},
		{"unseen", 20, integrations.Stale},
		{"deleted", 30, integrations.Stale},
		{"deleted", 31, integrations.Restored},
		{"new", 1, integrations.Created},
	} {
		result, err := acme.UpsertByExternalID(ctx, db, step.id, &Note{Title: "later"}, title, integrations.AtVersion(step.version))
		Must(t, err)
		Equal(t, result.Outcome, step.want)
	}
}
