package main

import (
	"encoding/json"
	"fmt"
	"net"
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

// An account is how to reach a test's database on a server.
type account struct{ user, password, host, port, database string }

func accountOf(t *testing.T, d Database) account {
	t.Helper()
	host, port, err := net.SplitHostPort(d.Address(t))
	Must(t, err)
	if d.Kind == Postgres {
		c, err := pgx.ParseConfig(d.DSN)
		Must(t, err)
		return account{c.User, c.Password, host, port, c.Database}
	}
	c, err := mysqldriver.ParseDSN(d.DSN)
	Must(t, err)
	return account{c.User, c.Passwd, host, port, c.DBName}
}

// url returns what follows the scheme.
func (a account) url() string {
	return fmt.Sprintf("://%s@%s/%s", url.UserPassword(a.user, a.password), net.JoinHostPort(a.host, a.port), a.database)
}

// jdbc is url with the user and password as parameters.
func (a account) jdbc() string {
	return fmt.Sprintf("://%s/%s?user=%s&password=%s", net.JoinHostPort(a.host, a.port), a.database, a.user, url.QueryEscape(a.password))
}

// urlOf returns a URL of the database that has no parameters.
func urlOf(t *testing.T, d Database) string {
	t.Helper()
	if d.Kind == SQLite {
		return "sqlite:" + strings.Split(d.DSN, "?")[0]
	}
	return string(d.Kind) + accountOf(t, d).url()
}

// ask connects and returns the last column of a query's row.
func ask(t *testing.T, dsn, query string) (string, error) {
	t.Helper()
	source, err := openSource(dsn)
	if err != nil {
		return "", err
	}
	defer source.pool.Close()
	var name, answer string
	columns := []any{&answer}
	if strings.HasPrefix(query, "SHOW STATUS") {
		columns = []any{&name, &answer}
	}
	err = source.pool.QueryRowContext(t.Context(), query).Scan(columns...)
	return answer, err
}

// forms returns the other ways to name a database.
func forms(t *testing.T, d Database) []string {
	t.Helper()
	switch {
	case d.Kind == Postgres:
		a := accountOf(t, d)
		return []string{
			"postgresql" + a.url(),
			"pgsql" + a.url() + "?charset=utf8&prefix=&search_path=public&sslmode=prefer",                       // Laravel
			"postgres" + a.url() + "?pool=5&encoding=unicode&prepared_statements=false&min_messages=warning",    // Rails
			"postgis" + a.url() + "?conn_max_age=600",                                                           // Django
			"postgresql+asyncpg" + a.url() + "?ssl=prefer&prepared_statement_cache_size=0",                      // SQLAlchemy
			"postgresql" + a.url() + "?schema=public&connection_limit=1&pool_timeout=20&pgbouncer=true",         // Prisma
			"postgresql" + a.url() + "?serverVersion=16&charset=utf8",                                           // Symfony
			"jdbc:postgresql" + a.jdbc() + "&currentSchema=public&ApplicationName=app&targetServerType=primary", // JDBC
			"postgres" + a.url() + "?supa=base-pooler.x&connect_timeout=15&keepalives=1&gssencmode=disable",     // hosts
			"postgres" + strings.Replace(a.url(), "@", "@"+FreeAddress(t)+",", 1) + "?target_session_attrs=any", // the second host answers
			fmt.Sprintf("postgres:///%s?host=%s&port=%s&user=%s&password=%s", a.database, a.host, a.port, a.user, url.QueryEscape(a.password)),
			fmt.Sprintf("host=%s port = %s user=%s password='%s' TimeZone=Asia/Tokyo dbname=%s", a.host, a.port, a.user, a.password, a.database),
		}
	case d.InnoDB():
		a := accountOf(t, d)
		return []string{
			"mysql" + a.url(), "mariadb" + a.url() + "?ssl-mode=PREFERRED&charset=utf8mb4,utf8",
			"mysql://" + d.DSN, strings.Split(d.DSN, "?")[0], d.DSN + "&strict=true&loc=Asia%2FTokyo",
			"mysql" + a.url() + "?charset=utf8mb4&collation=utf8mb4_unicode_ci&strict=true&prefix=", // Laravel
			"mysql2" + a.url() + "?encoding=utf8mb4&pool=5&reconnect=true&read_timeout=30",          // Rails
			"trilogy" + a.url(),
			"mysql+pymysql" + a.url() + "?charset=utf8mb4&ssl_disabled=True",               // SQLAlchemy
			"mysql" + a.url() + "?connection_limit=5&connect_timeout=30&socket_timeout=30", // Prisma
			"jdbc:mysql" + a.jdbc() + "&useSSL=false&verifyServerCertificate=false&allowPublicKeyRetrieval=true&serverTimezone=UTC&characterEncoding=UTF-8&connectTimeout=30000",
		}
	}
	path, _, _ := strings.Cut(d.DSN, "?")
	odd := filepath.Join(t.TempDir(), "what? 100%#.db")
	Must(t, os.Symlink(path, odd))
	return []string{
		path, "sqlite://" + path, "sqlite:" + path, "file:" + d.DSN, odd, "jdbc:sqlite:" + path, "sqlite+pysqlite:///" + path,
		"sqlite3:" + path + "?pool=5&timeout=5000", "file:" + path + "?connection_limit=1",
	}
}

func TestEveryFormOfDSN(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		d.Open(t, gorm.Config{})
		Equal(t, command(t.Context(), "migrate", "--dsn", d.DSN).status, 0)
		for _, dsn := range forms(t, d) {
			Equal(t, []any{dsn, command(t.Context(), "migrate", "--dsn", dsn)}, []any{dsn, result{0, "-- the schema is up to date\n", ""}})
		}
	})
}

func TestParametersTakeEffect(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{})
		cases := [][3]string{ // the parameters, a query and its answer
			{"timeout=2.5", "PRAGMA busy_timeout", "2500"},
			{"foreign_key_constraints=true", "PRAGMA foreign_keys", "1"},
			{"_pragma=foreign_keys(1)", "PRAGMA foreign_keys", "1"},
			{"synchronous=off", "PRAGMA synchronous", "0"},
		}
		switch {
		case d.Kind == Postgres:
			Exec(t, db, `CREATE SCHEMA "Shop"`, "CREATE SCHEMA shop")
			cases = [][3]string{
				{"schema=Shop", "SELECT current_schema()", "Shop"},
				{"currentSchema=shop,public", "SELECT current_schema()", "shop"},
				{"schema_search_path=shop", "SELECT current_schema()", "shop"},
				{"options=-c%20search_path%3Dshop", "SELECT current_schema()", "shop"},
				{"ApplicationName=it%27s%20a%5C", "SHOW application_name", `it's a\`},
				{"work_mem=7MB", "SHOW work_mem", "7MB"},
			}
		case d.InnoDB():
			cases = [][3]string{
				{"strict=true", "SELECT @@sql_mode LIKE '%STRICT_ALL_TABLES%'", "1"},
				{"strict=false", "SELECT @@sql_mode", "NO_ENGINE_SUBSTITUTION"},
				{"timezone=%2B09:00", "SELECT @@time_zone", "+09:00"},
				{"time_zone=%27%2B09:00%27", "SELECT @@time_zone", "+09:00"},
				{"encoding=latin1", "SELECT @@character_set_client", "latin1"},
				{"serverTimezone=Asia/Tokyo", "SELECT TIMESTAMP '2026-01-02 03:04:05'", "2026-01-02T03:04:05+09:00"},
				{"wait_timeout=77", "SELECT @@wait_timeout", "77"},
			}
		}
		for _, c := range cases {
			answer, err := ask(t, urlOf(t, d)+"?"+c[0], c[1])
			Equal(t, []any{c[0], answer, err}, []any{c[0], c[2], nil})
		}
	})
}

func TestUnknownParameterIsNamed(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		d.Open(t, gorm.Config{})
		refused(t, command(t.Context(), "migrate", "--dsn", urlOf(t, d)+"?no_such_thing=a+b"), "no_such_thing")
		refused(t, command(t.Context(), "migrate", "--dsn", urlOf(t, d)+"?prefix=app_"), "--prefix")
	})
}

// These are refused before a server is sent anything.
func TestParameterThatCannotBeHonoured(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "empty")
	Must(t, os.WriteFile(file, nil, 0o600))
	onServers := map[string]string{ // the parameters, and what the error says
		"sslmode=sometimes":                   "sslmode has a value",
		"sslmode":                             "sslmode has a value",
		"sslmode=%zz":                         "sslmode has a value",
		"tls=custom":                          "tls has a value",
		"ssl-ca=" + file:                      "ssl-ca",
		"sslrootcert=" + file + ".missing":    "sslrootcert",
		"ssl-cert=" + file:                    "ssl-cert and sslkey",
		"sslcrl=" + file:                      "sslcrl cannot",
		"sslidentity=a.p12":                   "sslidentity cannot",
		"ssl_cipher=x":                        "ssl_cipher cannot",
		"tls-version=TLSv1.3":                 "tls-version cannot",
		"trustCertificateKeyStoreUrl=x":       "trustCertificateKeyStoreUrl cannot",
		"gssencmode=require":                  "gssencmode has a value",
		"hostaddr=127.0.0.1":                  "hostaddr cannot",
		"sslmode=disable&ssl-ca=" + file:      "sslmode turns TLS off, and ssl-ca",
		"useSSL=false&sslMode=REQUIRED":       "useSSL turns TLS off, and sslMode",
		"sslmode=require&sslmode=disable":     "turns TLS off",
		"tls=true&allowFallbackToPlaintext=1": "allowFallbackToPlaintext has a value",
		"pool=5;sslmode=require":              "pool runs into another",
		"pool=5?sslmode=require":              "pool runs into another",
		"pool=5#&sslmode=require":             "not a valid URL",
		"password=x&sslmode=sometimes":        "sslmode has a value",
		"connect_timeout=soon":                "connect_timeout has a",
	}
	cases := map[string]string{
		"postgres:///db?host=" + t.TempDir() + "&sslmode=require": "sslmode cannot be honoured: PostgreSQL has no TLS on a Unix socket",
		"postgres://127.0.0.1/db?targetServerType=x":              "targetServerType has a bad value",
		"mysql://127.0.0.1/db?strict=maybe":                       "strict has a value",
		"mysql://127.0.0.1/db?useCursorFetch=true":                "useCursorFetch cannot",
		"mysql://127.0.0.1/db?allowPublicKeyRetrieval=false":      "allowPublicKeyRetrieval cannot",
		"mysql://127.0.0.1,127.0.0.2/db":                          "several hosts",
		"mysql+ssh://127.0.0.1/db":                                "neither",
		file + "?mode=memory":                                     "mode has a value",
		file + "?_pragma=key(x)":                                  "_pragma has a value",
	}
	for _, start := range []string{"postgres://u@127.0.0.1/db?", "mysql://u@127.0.0.1/db?"} {
		for params, want := range onServers {
			cases[start+params] = want
		}
	}
	for dsn, want := range cases {
		if _, err := openSource(dsn); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", dsn, err, want)
		}
	}
}

func TestURLParts(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"me%40host:a%2Fb+c@d@[::1]:6543/my%20db":   "host=::1 port=6543 user=me@host password=a/b+c@d dbname=my db",
		"me@%2Fcloudsql%2Fa%3Ab/db":                "host=/cloudsql/a:b user=me dbname=db",
		"a:1,b/db?":                                "host=a,b port=1, dbname=db",
		"h/db?user=me@host&password=a@b;c=d&pool=": "host=h dbname=db user=me@host password=a@b;c=d",
	} {
		params, err := parseURL(text)
		Must(t, err)
		var got []string
		for _, p := range params {
			got = append(got, p.name+"="+p.value)
		}
		Equal(t, strings.Join(got, " "), want)
	}
}

func TestMissingDatabaseIsReportedPlainly(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, d Database) {
		r := command(t.Context(), "migrate", "--dsn", urlOf(t, d)+"_typo")
		refused(t, r, `_typo`, d.Pick("does not exist", "Unknown database", "no SQLite file"))
		Equal(t, strings.Contains(r.stderr, "TLS"), false)
	})
}

func TestThreeSlashesBeforeSQLiteFile(t *testing.T) {
	t.Chdir(t.TempDir())
	Must(t, os.WriteFile("relative.db", nil, 0o600))
	Equal(t, command(t.Context(), "migrate", "--dsn", "sqlite:///relative.db").status, 0)
	refused(t, command(t.Context(), "migrate", "--dsn", "file:///relative.db"), "no SQLite file")

	absolute := filepath.Join(t.TempDir(), "twin.db")
	for _, path := range []string{absolute, "." + absolute} {
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, nil, 0o600))
	}
	refused(t, command(t.Context(), "migrate", "--dsn", "sqlite://"+absolute), "either of two")
	Equal(t, command(t.Context(), "migrate", "--dsn", "sqlite:///"+absolute).status, 0)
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
	for _, password := range []string{"hunter2", "1/hunter2", "a@hunter2", "1?hunter2", "1#hunter2", "%hunter2", "a hunter2", "1?hunter2=a", "a&hunter2=a"} {
		for _, form := range []string{
			"postgres://u:%s@%s/db", "mysql://u:%s@%s/db", "u:%s@tcp(%s)/db", "u:%s@tcp(%s)/db?timeout=x", "postgress://u:%s@%s/db", "u:%s@%s/db",
			"password='%s' host=127.0.0.1 port=x%s", "jdbc:mysql://%[2]s/db?password=%[1]s", "jdbc:postgresql://%[2]s/db?sslpassword=%[1]s",
			"pgsql://%[2]s/db;password=%[1]s", "mysql2://u:%s@%s/db?strict=x",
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

// A server quotes the user, the database and any setting that it does not know.
func TestServerIsNeverMadeToPrintPassword(t *testing.T) {
	t.Parallel()
	for _, kind := range []Kind{Postgres, MariaDB, MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			d := New(t, kind)
			dsns := []string{urlOf(t, d) + "?password=a&hunter2=a", urlOf(t, d) + "?pwd=!hunter2", urlOf(t, d) + "&password=hunter2"}
			if a := accountOf(t, d); kind == Postgres {
				start := fmt.Sprintf("host=%s port=%s user=%s dbname=", a.host, a.port, a.user)
				dsns = append(dsns, start+"x password=a hunter2=a", start+"x password=a hunter2 a=b", start+"x;password=hunter2", start+" password=hunter2 dbname=x")
			}
			for _, dsn := range dsns {
				r := command(t.Context(), "migrate", "--dsn", dsn)
				refused(t, r)
				if strings.Contains(r.stderr, "hunter2") {
					t.Errorf("%q printed %q", dsn, r.stderr)
				}
			}
		})
	}
}

// Opening a source connects to nothing, so any DSN is safe to try.
func FuzzDSN(f *testing.F) {
	for _, seed := range [][2]string{{"postgres://u:", "@h/db"}, {"mysql://u:", "@h:x/db"}, {"u:", "@tcp(h)/db?tls=x"}, {"password=", " port=x"}, {"file:", "?mode=rwc"}, {"u:", "@/db?strict=true"}, {"jdbc:mysql://h/db?ssl-ca=", ""}, {"host='", `\`}} {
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
