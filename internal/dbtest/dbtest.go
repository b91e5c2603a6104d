// Package dbtest gives each test an empty database of its own on every server that is available.
//
// The servers are named by INTEGRATIONS_TEST_POSTGRES, _MARIADB, _MYSQL and _REDIS; scripts/with-servers
// sets them. A test that needs a missing one is skipped, or fails if CI is set. INTEGRATIONS_TEST_ONLY
// names one kind of database, and leaves out the others.
package dbtest

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// A Kind is one of the four databases.
type Kind string

// The kinds.
const (
	Postgres Kind = "postgres"
	MariaDB  Kind = "mariadb"
	MySQL    Kind = "mysql"
	SQLite   Kind = "sqlite"
)

// Kinds lists them all.
var Kinds = []Kind{Postgres, MariaDB, MySQL, SQLite}

// leftOut reports whether the run is confined to another kind.
func (k Kind) leftOut() bool {
	only := Kind(os.Getenv(variable("only")))
	return only != "" && only != k
}

// InnoDB reports whether the kind is MySQL or MariaDB.
func (k Kind) InnoDB() bool { return k == MariaDB || k == MySQL }

// Pick returns the text, such as a column type, that suits the kind.
func (k Kind) Pick(postgres, innoDB, sqlite string) string {
	switch {
	case k == Postgres:
		return postgres
	case k.InnoDB():
		return innoDB
	}
	return sqlite
}

// A Database is one test's database.
type Database struct {
	Kind
	DSN string
}

// Each runs test as a parallel subtest on each kind of database.
func Each(t *testing.T, test func(t *testing.T, d Database)) {
	t.Helper()
	for _, kind := range Kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, kind))
		})
	}
}

// Available returns the kinds that can be tested here, for a test that cannot have a subtest for each.
func Available() []Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(k Kind) bool {
		return k.leftOut() || k != SQLite && os.Getenv(variable(string(k))) == ""
	})
}

// New makes an empty database on the kind's shared server, and drops it when the test ends.
func New(tb testing.TB, kind Kind) Database {
	tb.Helper()
	if kind.leftOut() {
		tb.Skip(variable("only") + " names another database")
	}
	if kind == SQLite {
		return Database{kind, filepath.Join(tb.TempDir(), "test.db") + "?_journal_mode=WAL&_pragma=journal_mode(WAL)"} // as each driver spells it
	}
	d, drop, err := Create(kind, server(tb, string(kind)))
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, drop()) })
	return d
}

// Create makes an empty database on the server with the given DSN.
func Create(kind Kind, serverDSN string) (d Database, drop func() error, err error) {
	name := "integrations_test_" + strings.ToLower(rand.Text()[:12])
	d = Database{Kind: kind}
	driver, charset, force := "mysql", " CHARACTER SET utf8mb4", ""
	if kind == Postgres {
		driver, charset, force = "pgx", " ENCODING 'UTF8' TEMPLATE template0", " WITH (FORCE)"
		if u, err := url.Parse(serverDSN); err == nil && u.Scheme != "" {
			u.Path = name
			d.DSN = u.String()
		} else {
			d.DSN = serverDSN + " dbname=" + name
		}
	} else {
		config, err := mysqldriver.ParseDSN(serverDSN)
		if err != nil {
			return d, nil, err
		}
		config.DBName, config.ParseTime = name, true
		d.DSN = config.FormatDSN()
	}
	run := func(statement string) error {
		admin, err := sql.Open(driver, serverDSN)
		if err != nil {
			return err
		}
		defer admin.Close()
		_, err = admin.Exec(statement) //nolint:noctx // Clean-up outlives the test's context.
		return err
	}
	return d, func() error { return run("DROP DATABASE " + name + force) }, run("CREATE DATABASE " + name + charset)
}

// With returns the database with more parameters, such as "a=1&b=2", in its DSN.
func (d Database) With(params string) Database {
	switch {
	case params == "":
	case d.Kind == Postgres && !strings.Contains(d.DSN, "://"):
		d.DSN += " " + strings.ReplaceAll(params, "&", " ")
	case strings.Contains(d.DSN, "?"):
		d.DSN += "&" + params
	default:
		d.DSN += "?" + params
	}
	return d
}

// Address returns the host and port of the database's server.
func (d Database) Address(tb testing.TB) string {
	tb.Helper()
	if d.InnoDB() {
		config, err := mysqldriver.ParseDSN(d.DSN)
		Must(tb, err)
		return config.Addr
	}
	config, err := pgconn.ParseConfig(d.DSN)
	Must(tb, err)
	return net.JoinHostPort(config.Host, fmt.Sprint(config.Port))
}

// Through returns the database as reached at another address, such as a proxy's.
func (d Database) Through(tb testing.TB, address string) Database {
	tb.Helper()
	if !strings.Contains(d.DSN, d.Address(tb)) {
		Skip(tb, "the DSN does not give its server as host:port")
	}
	d.DSN = strings.Replace(d.DSN, d.Address(tb), address, 1)
	return d
}

// FreeAddress returns a loopback address on which nothing listens. It is outside the range from which the
// system picks the ports of outgoing connections.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+mathrand.N(10_000)) //nolint:gosec // Not a secret.
		if listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address); err == nil {
			Must(tb, listener.Close())
			return address
		}
	}
}

// Dialector returns a GORM dialector for the database.
func (d Database) Dialector() gorm.Dialector {
	switch {
	case d.Kind == Postgres:
		return postgres.Open(d.DSN)
	case d.InnoDB():
		return mysql.Open(d.DSN)
	}
	return sqlite.Open(d.DSN)
}

// DialectorOn returns a GORM dialector for a pool that is already open.
func (k Kind) DialectorOn(pool *sql.DB) gorm.Dialector {
	switch {
	case k == Postgres:
		return postgres.New(postgres.Config{Conn: pool})
	case k.InnoDB():
		return mysql.New(mysql.Config{Conn: pool})
	}
	return &sqlite.Dialector{Conn: pool}
}

// Open returns a new handle, with a pool of its own as another process would have, and closes it when the
// test ends. It logs nothing unless config has a logger.
func (d Database) Open(tb testing.TB, config gorm.Config, plugins ...gorm.Plugin) *gorm.DB {
	tb.Helper()
	if config.Logger == nil {
		config.Logger = logger.Discard
	}
	db, err := gorm.Open(d.Dialector(), &config)
	Must(tb, err)
	pool, err := db.DB()
	Must(tb, err)
	pool.SetMaxIdleConns(32)
	tb.Cleanup(func() { _ = pool.Close() })
	for _, plugin := range plugins {
		Must(tb, db.Use(plugin))
	}
	return db
}

// Redis returns the address of the shared Redis.
func Redis(tb testing.TB) string {
	tb.Helper()
	return strings.TrimSuffix(strings.TrimPrefix(server(tb, "redis"), "redis://"), "/")
}

func variable(name string) string { return "INTEGRATIONS_TEST_" + strings.ToUpper(name) }

func server(tb testing.TB, name string) string {
	tb.Helper()
	address := os.Getenv(variable(name))
	if address == "" {
		Skip(tb, variable(name)+" is not set")
	}
	return address
}

// Skip skips a test for want of a server, or fails it in CI.
func Skip(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s, and CI may not skip a server; use scripts/test", reason)
	}
	tb.Skip(reason)
}

// Thorough skips a test that starts servers or builds programs, unless scripts/test runs it.
func Thorough(tb testing.TB) {
	tb.Helper()
	server(tb, "all")
}

// SaySkipped names, from TestMain, the servers whose tests will not run. It writes to the terminal
// too, because go test hides the output of a package that passes.
func SaySkipped() {
	var missing []string
	for _, name := range []string{string(Postgres), string(MariaDB), string(MySQL), "redis"} {
		if os.Getenv(variable(name)) == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 || os.Getenv(variable("only")) != "" {
		return
	}
	out := os.Stderr
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		out = terminal
	}
	fmt.Fprintf(out, "skipping the tests that need %s; scripts/test runs them\n", strings.Join(missing, ", "))
}
