package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestMain(m *testing.M) {
	SaySkipped()
	_ = os.Unsetenv("DATABASE_URL")
	m.Run()
}

type result struct {
	status         int
	stdout, stderr string
}

func command(ctx context.Context, args ...string) result {
	var stdout, stderr strings.Builder
	status := run(ctx, args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// refused checks that a command failed with one line that has each of the words.
func refused(t *testing.T, r result, words ...string) {
	t.Helper()
	Equal(t, []any{r.status, r.stdout, strings.Count(r.stderr, "\n")}, []any{exitTrouble, "", 1})
	Fails(t, fmt.Errorf("%s", r.stderr), nil, words...)
}

type Ticket struct {
	ID        uint
	Zendesk   string
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

// each gives test the command, and five tickets: 1 and 2 mapped by two integrations, and 5 soft-deleted.
func each(t *testing.T, test func(t *testing.T, db *gorm.DB, do func(args ...string) result)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		do := func(args ...string) result { return command(t.Context(), append(args, "--dsn", d.DSN)...) }
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		Must(t, db.AutoMigrate(&Ticket{}))
		refused(t, do("find-orphans", "tickets"), "integration_mappings does not exist")
		Equal(t, do("migrate").status, 0)
		for _, id := range []string{"a", "b", "\x1b[2J", "twin", "twin"} {
			Must(t, db.Create(&Ticket{Zendesk: id, CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}).Error)
		}
		Must(t, db.Delete(&Ticket{ID: 5}).Error)
		for i, name := range []string{"acme", "globex"} {
			in, err := integrations.FindOrCreate(t.Context(), db, "zendesk", name)
			Must(t, err)
			Must(t, in.MapExternalID(t.Context(), db, "a", &Ticket{ID: uint(i + 1)}))
		}
		test(t, db, do)
	})
}

func TestFindOrphans(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		const header, made = "KEY\tCREATED\n", "\t2026-01-02T03:04:05Z\n"
		Equal(t, do("find-orphans", "tickets"), result{0, header + "3" + made + "4" + made, ""})
		Equal(t, do("find-orphans", "tickets", "--limit", "2", "--exit-code"), result{exitFound, header + "3" + made + "4" + made, ""})
		for _, name := range []string{"zendesk/acme", "acme", "1"} {
			Equal(t, do("find-orphans", "tickets", "--integration", name, "--limit", "1"),
				result{0, header + "2" + made, "integrations: the list was cut at 1 and there are more; use --limit 0 for all\n"})
		}

		var orphans []map[string]string
		r := do("find-orphans", "tickets", "--json", "--key", "zendesk", "--type", "other", "--limit", "0")
		Must(t, json.Unmarshal([]byte(r.stdout), &orphans))
		Equal(t, []any{len(orphans), orphans[0]}, []any{4, map[string]string{"key": "\x1b[2J", "created_at": "2026-01-02T03:04:05Z"}})
		Equal(t, r.stderr, "integrations: no mapping has the type other; choose one with --type: tickets\n")

		refused(t, do("find-orphans", "tikets"), `"tikets" does not exist`)
		refused(t, do("find-orphans", "tickets", "--key", "nope"), `no column "nope"`)
		refused(t, do("find-orphans", "tickets", "--integration", "nope"), `no integration "nope"`, "zendesk/acme (1)")
		refused(t, do("find-orphans", "tickets", "--integration", "zendesk"), "any of", "zendesk/globex")
		refused(t, do("find-orphans", "tickets", "--limit=-1"), "--limit")

		Exec(t, db, "DELETE FROM tickets WHERE id > 2")
		Equal(t, do("find-orphans", "tickets", "--exit-code"), result{0, "no orphans\n", ""})
		Equal(t, do("find-orphans", "tickets", "--json"), result{0, "[]\n", ""})
	})
}

func TestFindDangling(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Exec(t, db, "DELETE FROM tickets WHERE id = 2")
		const list = "INTEGRATION\tEXTERNAL_ID\tKEY\n2\ta\t2\n"
		Equal(t, do("find-dangling", "tickets", "--exit-code"), result{exitFound, list, ""})
		Equal(t, do("find-dangling", "tickets", "--json").stdout, "[\n  {\"integration_id\":2,\"external_id\":\"a\",\"key\":\"2\"}\n]\n")
		Equal(t, do("find-dangling", "tickets", "--prune"), result{0, list, "integrations: pruned 1 mapping\n"})
		Equal(t, do("find-dangling", "tickets"), result{0, "no dangling mappings\n", ""})
	})
}

func TestBackfill(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		const problems = "claimed\t1\ta\nduplicate\t4\ttwin\nduplicate\t5\ttwin\n"
		Equal(t, do("backfill", "tickets", "zendesk", "--integration", "globex", "--dry-run"),
			result{0, problems + "5 rows of type tickets: 2 would be mapped, 0 already mapped, 0 empty, 2 duplicate, 0 invalid, 1 claimed\n", ""})
		Equal(t, Count(t, db, "integration_mappings"), 2)
		Equal(t, do("backfill", "tickets", "zendesk", "--integration", "globex", "--exit-code"),
			result{exitFound, problems + "5 rows of type tickets: 2 mapped, 0 already mapped, 0 empty, 2 duplicate, 0 invalid, 1 claimed\n", ""})
		refused(t, do("backfill", "tickets", "created_at", "--integration", "globex"), "text or an integer")

		Exec(t, db, "DELETE FROM tickets WHERE id = 3")
		Equal(t, do("find-dangling", "tickets").stdout, "INTEGRATION\tEXTERNAL_ID\tKEY\n2\t\\x1b[2J\t3\n")
	})
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{})
		do := func(args ...string) result {
			return command(t.Context(), append([]string{"--dsn", d.DSN, "--prefix", "app_", "migrate"}, args...)...)
		}
		script := do("--dry-run", "--collation", "utf8mb4_general_ci")
		Equal(t, db.Migrator().HasTable("app_integrations"), false)
		Exec(t, db, strings.Split(strings.TrimSuffix(script.stdout, ";\n"), ";\n")...)
		current := result{0, "-- the schema is up to date\n", ""}
		Equal(t, do("--dry-run", "--collation", "utf8mb4_general_ci"), current)
		Equal(t, do(), current) // without the flag, the collation stays
		Equal(t, do("--collation", "utf8mb4_bin") != current, d.InnoDB())
		Equal(t, do("--dry-run", "--collation", "utf8mb4_bin"), current)
		refused(t, do("--collation", "x; DROP TABLE y"), "plain name")
	})
}

func TestOddNamesStayText(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		const table, key, column = "t'\"`? @x$1\x1b[1m", "k\"`?;--", "@c ?'"
		quote := func(name string) string {
			mark := Kind(db.Name()).Pick(`"`, "`", "`")
			return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
		}
		pool, err := db.DB()
		Must(t, err)
		for _, statement := range []string{
			fmt.Sprintf("CREATE TABLE %s (%s varchar(9) PRIMARY KEY, %s text)", quote(table), quote(key), quote(column)),
			fmt.Sprintf("INSERT INTO %s VALUES ('1', 'x'), ('2', 'y'), ('3', NULL)", quote(table)),
		} {
			_, err := pool.ExecContext(t.Context(), statement)
			Must(t, err)
		}
		Equal(t, do("backfill", table, column, "--integration", "1").stderr, "")
		Equal(t, do("find-orphans", table, "--key", key), result{0, "KEY\tCREATED\n3\t-\n", ""})
		_, err = pool.ExecContext(t.Context(), "DELETE FROM "+quote(table))
		Must(t, err)
		Equal(t, do("find-dangling", table, "--prune").stderr, "integrations: pruned 2 mappings\n")
		Equal(t, strings.Contains(do("find-orphans", "tickets", "--type", table).stderr, "\x1b"), false)
	})
}

func TestInterruptStopsCleanly(t *testing.T) {
	t.Parallel()
	d := New(t, SQLite)
	d.Open(t, gorm.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := command(ctx, "migrate", "--dsn", d.DSN)
	Equal(t, []any{r.status, strings.Contains(r.stderr, "interrupted")}, []any{exitInterrupted, true})
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	for _, terminal := range []bool{false, true} {
		var stderr strings.Builder
		out := newOutput(io.Discard, &stderr)
		out.terminal = terminal
		out.progress("%d rows", 7)
		time.Sleep(600 * time.Millisecond)
		Must(t, out.close())
		Equal(t, []bool{strings.HasPrefix(stderr.String(), "7 rows ("), strings.HasSuffix(stderr.String(), "\r\x1b[K")}, []bool{terminal, terminal})
	}
}

func TestHelp(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, {"find-orphans", "--help"}} {
		r := command(t.Context(), args...)
		Equal(t, []any{r.status, strings.Contains(r.stdout, "find-orphans"), r.stderr}, []any{0, true, ""})
	}
	refused(t, command(t.Context(), "migrate"), "--dsn or DATABASE_URL")
}
