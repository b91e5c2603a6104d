package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
)

const connectTimeout = 10 * time.Second

// A source is a pool that has not connected yet, and its GORM dialector.
type source struct {
	pool      *sql.DB
	dialector gorm.Dialector
}

// No error here quotes the DSN or passes on a parser's message: in a DSN that cannot be read, there is no
// telling which part is the password.
var (
	errUnknownDSN = errors.New("the DSN is neither a SQLite file that exists nor one of postgres://user:password@host/db, " +
		"mysql://user:password@host/db and user:password@tcp(host:3306)/db")
	errBadURL = errors.New("the DSN is not a valid URL; in a password, write @ : / ? # and % as %40 %3A %2F %3F %23 and %25")
)

var (
	postgresKeywords = regexp.MustCompile(`^\s*(host|hostaddr|port|user|password|dbname|sslmode|service)\s*=`)
	mysqlOwnForm     = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(.*\)/|@/`)
)

func openSource(dsn string) (source, error) {
	scheme, rest, _ := strings.Cut(dsn, ":")
	switch isURL := strings.HasPrefix(rest, "//"); {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		if _, err := parseURL(dsn); err != nil {
			return source{}, err
		}
		return openPostgres(dsn)
	case isURL && (scheme == "mysql" || scheme == "mariadb"):
		if mysqlOwnForm.MatchString(rest[2:]) {
			return openMySQL(rest[2:], nil)
		}
		return openMySQLURL(dsn)
	case scheme == "sqlite" || scheme == "sqlite3" || scheme == "file":
		return openSQLite(strings.TrimPrefix(rest, "//"), true)
	case postgresKeywords.MatchString(dsn):
		return openPostgres(dsn)
	case !isURL && mysqlOwnForm.MatchString(dsn):
		return openMySQL(dsn, nil)
	}
	return openSQLite(dsn, false)
}

// parseURL refuses an @ past the host. There, part of a password has been taken for the host or the
// database, which a connection error would print.
func parseURL(dsn string) (*url.URL, error) {
	u, err := url.Parse(dsn)
	_, rest, _ := strings.Cut(dsn, "//")
	if end := strings.IndexAny(rest, "/?#"); err != nil || end >= 0 && strings.Contains(rest[end:], "@") {
		return nil, errBadURL
	}
	return u, nil
}

func openPostgres(dsn string) (source, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return source{}, errors.New("the PostgreSQL DSN has a bad port, parameter or quote, or names a file that cannot be read")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // which needs nothing of a pooler
	pool := stdlib.OpenDB(*config)
	return source{pool, postgres.New(postgres.Config{Conn: pool})}, nil
}

// tlsModes turns the ssl-mode of MySQL's own clients into the driver's tls.
var tlsModes = map[string]string{"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify"}

func openMySQLURL(dsn string) (source, error) {
	u, err := parseURL(dsn)
	if err != nil {
		return source{}, err
	}
	params := u.Query()
	if mode := params.Get("ssl-mode"); mode != "" {
		params.Del("ssl-mode")
		params.Set("tls", cmp.Or(tlsModes[strings.ToUpper(mode)], "true"))
	}
	address := net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	return openMySQL(fmt.Sprintf("tcp(%s)/%s?%s", address, url.PathEscape(strings.TrimPrefix(u.Path, "/")), params.Encode()), u.User)
}

func openMySQL(dsn string, user *url.Userinfo) (source, error) {
	errBad := errors.New("the MySQL DSN has a bad address or parameter")
	config, err := mysqldriver.ParseDSN(dsn)
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, config.Net) || strings.Contains(config.DBName, "@") {
		return source{}, errBad
	}
	if config.DBName == "" {
		return source{}, errors.New("the MySQL DSN names no database")
	}
	if user != nil {
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	config.ParseTime, config.Timeout, config.Logger = true, cmp.Or(config.Timeout, connectTimeout), &mysqldriver.NopLogger{}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return source{}, errBad
	}
	pool := sql.OpenDB(connector)
	return source{pool, mysql.New(mysql.Config{Conn: pool})}, nil
}

// openSQLite opens a file that exists. If there is none by the whole name, what follows a ? is parameters.
func openSQLite(name string, isURI bool) (source, error) {
	path, query := name, ""
	if !isFile(path) {
		path, query, _ = strings.Cut(name, "?")
		if unescaped, err := url.PathUnescape(path); isURI && err == nil {
			path = unescaped
		}
	}
	if !isFile(path) {
		if strings.ContainsAny(name, ":@=") {
			return source{}, errUnknownDSN
		}
		return source{}, fmt.Errorf("there is no SQLite file %q", path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return source{}, err
	}
	params, _ := url.ParseQuery(query)
	if params.Get("mode") != "ro" {
		params.Set("mode", "rw")
	}
	pool, err := sql.Open(sqlite.DriverName, "file:"+(&url.URL{Path: filepath.ToSlash(absolute)}).EscapedPath()+"?"+params.Encode())
	return source{pool, sqlite.New(sqlite.Config{Conn: pool})}, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var secrets = regexp.MustCompile(`(?i)(:)\S.*(@)|(password\s*=).*`)

// redact hides what looks like a password, if a DSN was typed where a table or a flag belongs.
func redact(message string, args []string, dsn string) string {
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.TrimPrefix(arg, "--dsn=") != dsn && secrets.MatchString(arg) }) {
		return message
	}
	return secrets.ReplaceAllString(message, "$1$3***$2")
}
