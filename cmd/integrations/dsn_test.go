package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// forms returns the other ways to name a database.
func forms(t *testing.T, d Database) []string {
	t.Helper()
	switch {
	case d.Kind == Postgres:
		c, err := pgx.ParseConfig(d.DSN)
		Must(t, err)
		return []string{
			fmt.Sprintf("postgresql://%s@%s:%d/%s", url.UserPassword(c.User, c.Password), c.Host, c.Port, c.Database),
			fmt.Sprintf("host=%s port=%d user=%s password='%s' dbname=%s", c.Host, c.Port, c.User, c.Password, c.Database),
		}
	case d.InnoDB():
		c, err := mysqldriver.ParseDSN(d.DSN)
		Must(t, err)
		rest := fmt.Sprintf("://%s@%s/%s", url.UserPassword(c.User, c.Passwd), c.Addr, c.DBName)
		return []string{"mysql" + rest, "mariadb" + rest + "?ssl-mode=PREFERRED&charset=utf8mb4", "mysql://" + d.DSN, strings.Split(d.DSN, "?")[0]}
	}
	path, _, _ := strings.Cut(d.DSN, "?")
	odd := filepath.Join(t.TempDir(), "what? 100%#.db")
	Must(t, os.Symlink(path, odd))
	return []string{path, "sqlite://" + path, "sqlite:" + path, "file:" + d.DSN, odd}
}

func TestEveryFormOfDSN(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		d.Open(t, gorm.Config{})
		Equal(t, command(t.Context(), "migrate", "--dsn", d.DSN).status, 0)
		for _, dsn := range forms(t, d) {
			Equal(t, command(t.Context(), "migrate", "--dsn", dsn), result{0, "-- the schema is up to date\n", ""})
		}
	})
}

func TestMistypedPathCreatesNoFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "typo.db")
	t.Setenv("DATABASE_URL", path)
	refused(t, command(t.Context(), "migrate"), "no SQLite file", "typo.db")
	for _, dsn := range []string{"file:" + path + "?mode=rwc", "sqlite://" + path, dir, ":memory:"} {
		refused(t, command(t.Context(), "migrate", "--dsn", dsn), "SQLite file")
	}
	files, err := os.ReadDir(dir)
	Must(t, err)
	Equal(t, len(files), 0)
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	t.Parallel()
	closed := FreeAddress(t)
	for _, password := range []string{"hunter2", "1/hunter2", "a@hunter2", "1?hunter2", "1#hunter2", "%hunter2", "a hunter2"} {
		for _, form := range []string{
			"postgres://u:%s@%s/db", "mysql://u:%s@%s/db", "u:%s@tcp(%s)/db", "u:%s@tcp(%s)/db?timeout=x", "postgress://u:%s@%s/db", "u:%s@%s/db",
			"password='%s' host=127.0.0.1 port=x%s",
		} {
			dsn := fmt.Sprintf(form, password, closed)
			for _, args := range [][]string{{"migrate", "--dsn", dsn}, {"migrate", dsn}, {dsn}, {"migrate", "--dns=" + dsn}} {
				r := command(t.Context(), args...)
				refused(t, r)
				if strings.Contains(r.stderr, "hunter2") {
					t.Errorf("%q printed %q", args, r.stderr)
				}
			}
		}
	}
}

// Opening a source connects to nothing, so any DSN is safe to try.
func FuzzDSN(f *testing.F) {
	for _, seed := range [][2]string{{"postgres://u:", "@h/db"}, {"mysql://u:", "@h:x/db"}, {"u:", "@tcp(h)/db?tls=x"}, {"password=", " port=x"}, {"file:", "?mode=rwc"}} {
		f.Add(seed[0], seed[1])
	}
	f.Chdir(f.TempDir())
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, dsn := range []string{before + ":hunter2@" + after, before + "password=hunter2 " + after} {
			source, err := openSource(dsn)
			if err == nil {
				Must(t, source.pool.Close())
			} else if strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("%q gave %q", dsn, err)
			}
		}
		files, err := os.ReadDir(".")
		Must(t, err)
		Equal(t, len(files), 0)
		var decoded string
		Must(t, json.Unmarshal([]byte(printable(toJSON(before))), &decoded))
		Equal(t, decoded, string([]rune(before)))
		Equal(t, strings.ContainsFunc(printable(before), unicode.IsControl), false)
	})
}
