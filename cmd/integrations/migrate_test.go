package main

import (
	"os"
	"regexp"
	"testing"

	"gorm.io/gorm"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var goName = regexp.MustCompile(`migrate\.[A-Z]|\b[A-Z][a-z]+[A-Z][A-Za-z]+\b`)

// refusedPlainly is refused, for a message that must name nothing of Go's.
func refusedPlainly(t *testing.T, r result, words ...string) {
	t.Helper()
	refused(t, r, words...)
	Equal(t, goName.FindString(r.stderr), "")
}

func TestMovingFromLaravelWithNoGo(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		do := func(args ...string) result { return command(t.Context(), append(args, "--dsn", d.DSN)...) }
		db := d.Open(t, gorm.Config{})
		id := "id " + d.Pick("bigserial", "bigint unsigned AUTO_INCREMENT", "integer") + " PRIMARY KEY"
		Exec(t, db, "CREATE TABLE tickets ("+id+")", "INSERT INTO tickets VALUES (1)",
			"CREATE TABLE connectors ("+id+", provider varchar(255), name varchar(255))", "INSERT INTO connectors VALUES (1, 'zendesk', 'acme')",
			"CREATE TABLE connector_mappings ("+id+", integration_id bigint, external_id varchar(500), internal_type varchar(255), internal_id varchar(255))",
			"CREATE TABLE link_mappings AS SELECT * FROM connector_mappings")
		Must(t, db.Exec("INSERT INTO connector_mappings VALUES (1, 1, '4521', ?, '1'), (2, 1, 'u', 'user', '1')", ticketClass).Error)
		refusedPlainly(t, do("migrate"), "connector_mappings, link_mappings")
		Exec(t, db, "DROP TABLE link_mappings")

		planned := decode[migrationReport](t, do("migrate", "--dry-run", "--json"))
		Equal(t, []bool{planned.DryRun, len(planned.Steps) > 0, db.Migrator().HasTable("integrations")}, []bool{true, true, false})
		mentions(t, do("migrate").stdout, "-- rename connectors and connector_mappings to integrations and integration_mappings\n",
			lines(`--   integrations rename-type 'App\Models\Ticket' TABLE`, `--   integrations rename-type 'user' TABLE`))
		Equal(t, do("rename-type", ticketClass, "tickets").status, 0)
		Equal(t, do("migrate", "--json").stdout, `{"dry_run":false,"steps":[],"types_left":["user"]}`+"\n")
		Equal(t, do("lookup", "tickets", "4521").stdout, lines(lookupHeader, "4521 | zendesk/acme | tickets | 1 | - | live"))

		Exec(t, db, "CREATE TABLE link_mappings AS SELECT * FROM integration_mappings")
		mentions(t, do("migrate").stderr, "link_mappings is the Laravel package's")
	})
}

func TestFormat1NamesTheMigration(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		do := func(args ...string) result { return command(t.Context(), append(args, "--dsn", d.DSN)...) }
		dump, err := os.ReadFile("../../migrate/testdata/format1/" + string(d.Kind) + ".sql")
		Must(t, err)
		pool, err := d.With(d.Pick("", "multiStatements=true", "")).Open(t, gorm.Config{}).DB()
		Must(t, err)
		Must(t, errorOf(pool.ExecContext(t.Context(), string(dump))))
		for _, args := range [][]string{
			{"status"}, {"lookup", "notes", "a"}, {"find-orphans"}, {"find-dangling", "notes"}, {"rename-type", "a", "notes"},
			{"backfill", "notes", "title", "--integration", "1"},
		} {
			refusedPlainly(t, do(args...), "run integrations migrate")
		}
		Equal(t, []int{do("migrate").status, do("status", "--exit-code").status}, []int{0, 0})
		r := do("find-dangling")
		Equal(t, r.status, 0)
		mentions(t, r.stdout+r.stderr, "notes\tnotes\t1\tdangling", "skipped parts")
	})
}

func TestMessagesNameNothingOfGo(t *testing.T) {
	each(t, func(t *testing.T, db *gorm.DB, do func(...string) result) {
		Exec(t, db, "CREATE VIEW recent AS SELECT * FROM tickets WHERE id > 4")
		insertMapping(t, db, 1, "x", "recent", "1")
		refusedPlainly(t, do("find-dangling", "recent"), "give --key")
		refusedPlainly(t, do("find-dangling", "recent", "--key", "id"), "may hide")
		mentions(t, do("lookup", "recent", "x", "--key", "id").stdout, "hidden")
		refusedPlainly(t, do("backfill", "tickets", "zendesk", "--integration", "1", "--type", "other"), "integrations rename-type")
		refusedPlainly(t, do("backfill", "tickets", "zendesk", "--integration", "1", "--max-length", "9999"), "--max-length")
		refusedPlainly(t, do("backfill", "tickets", "zendesk", "--integration", ""), "--integration")
	})
}

func TestBackfillAsJSON(t *testing.T) {
	each(t, func(t *testing.T, _ *gorm.DB, do func(...string) result) {
		type report struct {
			backfillTotals
			Problems []backfillProblem
		}
		Equal(t, decode[report](t, do("backfill", "tickets", "zendesk", "--integration", "globex", "--json")), report{
			backfillTotals{Type: "tickets", Rows: 5, Mapped: 2, Duplicate: 2, Claimed: 1},
			[]backfillProblem{{"claimed", "1", "a"}, {"duplicate", "4", "twin"}, {"duplicate", "5", "twin"}},
		})
	})
}

func TestVersion(t *testing.T) {
	t.Parallel()
	r := command(t.Context(), "--version")
	Equal(t, []any{r.status, regexp.MustCompile(`^integrations \S+\n$`).MatchString(r.stdout), r.stderr}, []any{0, true, ""})
}
