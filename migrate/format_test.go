package migrate_test

import (
	"encoding/json"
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
	Issue struct {
		ID                   uint64
		Title, Status, Owner string
		CreatedAt            time.Time
		DeletedAt            gorm.DeletedAt
	}
)

var longID = strings.Repeat("😀", 500)

// Each directory in testdata holds, for each database, a dump of what one stored format wrote. They are never
// edited: a release that changes the format adds a directory, and must still open the others whole. A dump holds
// all that the one before it does.
var formats = map[string][]func(t *testing.T, db *gorm.DB){
	"format1": {checkFormat1},
	"format2": {checkRecordedModels, checkFormat1, checkFormat2},
}

// migrations are the two documented ways to bring the tables up to date.
var migrations = map[string]func(t *testing.T, db *gorm.DB) error{
	"Up": func(t *testing.T, db *gorm.DB) error { return migrate.Up(t.Context(), db) },
	"AutoMigrate": func(_ *testing.T, db *gorm.DB) error {
		return db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{})
	},
}

// eachRestored runs test on every database, with the dump of a format.
func eachRestored(t *testing.T, format string, test func(t *testing.T, kind Kind, db *gorm.DB)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		dump, err := os.ReadFile(filepath.Join("testdata", format, string(d.Kind)+".sql"))
		Must(t, err)
		pool, err := d.With(d.Pick("", "multiStatements=true", "")).Open(t, gorm.Config{}).DB()
		Must(t, err)
		Must(t, errorOf(pool.ExecContext(t.Context(), string(dump))))
		test(t, d.Kind, d.Open(t, gorm.Config{}, integrations.Plugin{}))
	})
}

func TestEveryStoredFormatOpensWhole(t *testing.T) {
	dumped, err := filepath.Glob("testdata/format*")
	Must(t, err)
	Equal(t, len(dumped), len(formats))
	for format, checks := range formats {
		for name, migration := range migrations {
			t.Run(format+"/"+name, func(t *testing.T) {
				eachRestored(t, format, func(t *testing.T, kind Kind, db *gorm.DB) {
					storage := mappingStorage(t, kind, db)
					Must(t, migration(t, db))
					if now := mappingStorage(t, kind, db); now != storage {
						t.Fatalf("the mapping table was rewritten: its storage was %d, and is %d", storage, now)
					}
					checkCurrent(t, db)
					for _, check := range checks {
						check(t, db)
					}
				})
			})
		}
	}
}

// mappingStorage returns a number that changes when the mapping table is rewritten.
func mappingStorage(t *testing.T, kind Kind, db *gorm.DB) int64 {
	t.Helper()
	const named = " WHERE name = CONCAT(DATABASE(), '/integration_mappings')"
	return Column[int64](t, db, map[Kind]string{
		Postgres: "SELECT pg_relation_filenode('integration_mappings')::bigint",
		MariaDB:  "SELECT space FROM information_schema.innodb_sys_tables" + named,
		MySQL:    "SELECT space FROM information_schema.innodb_tables" + named,
		SQLite:   "SELECT rootpage FROM sqlite_master WHERE name = 'integration_mappings'",
	}[kind])[0]
}

func TestFormat2NeedsNoMigration(t *testing.T) {
	eachRestored(t, "format2", func(t *testing.T, _ Kind, db *gorm.DB) { checkCurrent(t, db) })
}

func TestFormat1IsRefusedUntilItIsMigrated(t *testing.T) {
	eachRestored(t, "format1", func(t *testing.T, _ Kind, db *gorm.DB) {
		ctx, acme := t.Context(), &integrations.Integration{ID: 1, Provider: "zendesk", Name: "acme"}
		for name, err := range map[string]error{
			"FindOrCreate":   errorOf(integrations.FindOrCreate(ctx, db, "zendesk", "acme")),
			"Resolve":        errorOf(integrations.Resolve[Note](ctx, db, acme, "001Ab")),
			"FindExternalID": errorOf(acme.FindExternalID(ctx, db, &Note{ID: 1})),
			"Upsert":         errorOf(acme.UpsertByExternalID(ctx, db, "new", &Note{}, title)),
			"UpsertMany":     errorOf(acme.UpsertManyByExternalID(ctx, db, []integrations.Record{{ExternalID: "new", Row: &Note{}}}, title, integrations.ContinueOnError())),
			"Delete":         errorOf(acme.DeleteByExternalID(ctx, db, "001AB", &Note{})),
			"Merge":          errorOf(acme.MergeExternalID(ctx, db, "001AB", "001Ab", &Note{})),
			"BeginSweep":     errorOf(acme.BeginSweep(ctx, db, &Note{})),
			"PruneDangling":  errorOf(integrations.PruneDangling(ctx, db, &Note{})),
		} {
			t.Run(name, func(t *testing.T) {
				Fails(t, err, integrations.ErrNotMigrated, "format 2", "AutoMigrate", "migrate.Up")
			})
		}
		Equal(t, []int{Count(t, db, "notes"), Count(t, db, "integration_mappings")}, []int{4, 9})

		Must(t, migrate.Up(ctx, db))
		checkFormat1(t, db) // the handle does not remember its refusals
	})
}

func TestMigratingOnlyTheMappingsIsNotEnough(t *testing.T) {
	eachRestored(t, "format1", func(t *testing.T, _ Kind, db *gorm.DB) {
		Must(t, db.AutoMigrate(&integrations.IntegrationMapping{}))
		_, err := (&integrations.Integration{ID: 1}).UpsertByExternalID(t.Context(), db, "new", &Note{}, title)
		Fails(t, err, integrations.ErrNotMigrated, "format 2", "both of the plugin's models")
	})
}

func checkFormat1(t *testing.T, db *gorm.DB) {
	t.Helper()
	ctx, acme, globex := t.Context(), findOrCreate(t, db, "acme"), findOrCreate(t, db, "Globex é")
	Equal(t, []any{acme.ID, globex.ID, Count(t, db, "integration_mappings WHERE integration_id <= 2")}, []any{uint64(1), uint64(2), 9})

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

// swappedPart is Part with its key in another order.
type swappedPart struct {
	Code   string `gorm:"primaryKey;size:20"`
	Tenant int    `gorm:"primaryKey;autoIncrement:false"`
	Hash   []byte `gorm:"primaryKey;size:4"`
	Title  string
}

func (swappedPart) TableName() string { return "parts" }

// checkRecordedModels must come before any write, which would record the models afresh.
func checkRecordedModels(t *testing.T, db *gorm.DB) {
	t.Helper()
	ctx, globex := t.Context(), findOrCreate(t, db, "Globex é")
	Fails(t, errorOf(globex.UpsertByExternalID(ctx, db, "new", &swappedPart{"a", 1, []byte{1}, ""}, title)), integrations.ErrModelChanged)

	const records = "SELECT models FROM integrations ORDER BY id"
	before := Column[string](t, db, records)
	Must(t, globex.MarkSeen(ctx, db, &Part{}, []string{"001Ab"}))
	Must(t, findOrCreate(t, db, "initech").MarkSeen(ctx, db, &Issue{}, []string{"unknown"}))
	Equal(t, Column[string](t, db, records), before)
}

// checkFormat2 checks the mappings of Issue, whose IDs say what became of them.
func checkFormat2(t *testing.T, db *gorm.DB) {
	t.Helper()
	ctx, initech := t.Context(), findOrCreate(t, db, "initech")
	ids := Column[string](t, db, "SELECT external_id FROM integration_mappings WHERE internal_type = 'issues'")
	Equal(t, len(ids), 10)
	issues, err := integrations.ResolveMany[Issue](ctx, db, initech, ids)
	Must(t, err)
	found := map[string]string{}
	for id, issue := range issues {
		found[id] = issue.Title
	}
	Equal(t, found, map[string]string{
		"patched": "at 30", "merged twice": "survivor", "merged é😀": "survivor", "survivor": "survivor", "taker": "taker", "seen": "seen", "unseen": "unseen",
	})
	Fails(t, errorOf(initech.UpsertByExternalID(ctx, db, "replaced", &Issue{}, title)), integrations.ErrRowReplaced)

	var sweep integrations.Sweep
	Must(t, json.Unmarshal([]byte(Column[string](t, db, "SELECT sweep FROM jobs")[0]), &sweep))
	unseen := Collect(t, initech.FindUnseen(ctx, db, &Issue{}, sweep))
	Equal(t, len(unseen), 1)
	Equal(t, unseen[0].ExternalID, "unseen")
	deleted, err := initech.FinishSweep(ctx, db, &Issue{}, sweep)
	Must(t, err)
	Equal(t, deleted, 1)

	for _, step := range []struct {
		id, field string
		version   int64
		want      integrations.Outcome
	}{
		{"patched", "Title", 29, integrations.Stale},
		{"patched", "Status", 19, integrations.Stale},
		{"patched", "Status", 21, integrations.Updated},
		{"patched", "Owner", 9, integrations.Stale},
		{"patched", "Owner", 11, integrations.Updated},
		{"merged twice", "Title", 99, integrations.Stale},
		{"unlisted", "Title", 39, integrations.Stale},
		{"unlisted", "Title", 40, integrations.Restored},
		{"lost", "Title", 49, integrations.Stale},
		{"lost", "Title", 50, integrations.Created},
	} {
		row := &Issue{Title: "later", Status: "later", Owner: "later"}
		result, err := initech.UpsertByExternalID(ctx, db, step.id, row, []string{step.field}, integrations.AtVersion(step.version), integrations.Partial())
		Must(t, err)
		Equal(t, []any{step.id, step.version, result.Outcome}, []any{step.id, step.version, step.want})
	}
}
