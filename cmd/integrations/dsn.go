package main

import (
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
)

const connectTimeout = 10 * time.Second

// A source is a pool that has not connected yet, and its GORM dialector.
type source struct {
	pool      *sql.DB
	dialector gorm.Dialector
}

// No error about a DSN quotes it, quotes a parameter's value or passes on a parser's message: in a DSN that
// cannot be read, there is no telling which part is the password.
var errUnknownDSN = errors.New("the DSN is neither a SQLite file that exists nor one of postgres://user:password@host/db, " +
	"mysql://user:password@host/db and user:password@tcp(host:3306)/db")

// The schemes are listed in full, because what follows a + is not always a driver: mysql+ssh:// names a tunnel.
var (
	postgresSchemes = strings.Fields(`postgres postgresql pgsql postgis pdo-pgsql
		postgresql+psycopg postgresql+psycopg2 postgresql+asyncpg postgresql+pg8000`)
	mysqlSchemes = strings.Fields(`mysql mariadb mysql2 trilogy mysqlgis mysql-connector pdo-mysql
		mysql+mysqldb mysql+pymysql mysql+mysqlconnector mysql+aiomysql mysql+asyncmy
		mariadb+mysqldb mariadb+pymysql mariadb+mariadbconnector mariadb+aiomysql mariadb+asyncmy`)
	sqliteSchemes = strings.Fields(`sqlite sqlite3 file pdo-sqlite sqlite+pysqlite sqlite+aiosqlite`)
)

var (
	postgresKeywords = regexp.MustCompile(`^\s*(host|hostaddr|port|user|password|dbname|sslmode|service)\s*=`)
	mysqlAddress     = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(.*\)/`)
)

// openSource connects to nothing.
func openSource(dsn string) (source, error) {
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(dsn, "jdbc:"), ":")
	scheme = strings.ToLower(scheme)
	afterSlashes, isURL := strings.CutPrefix(rest, "//")
	switch {
	case isURL && slices.Contains(postgresSchemes, scheme):
		return openPostgres(afterSlashes, parseURL)
	case isURL && slices.Contains(mysqlSchemes, scheme):
		if mysqlAddress.MatchString(afterSlashes) {
			return openMySQLDriverForm(afterSlashes)
		}
		return openMySQLURL(afterSlashes)
	case slices.Contains(sqliteSchemes, scheme):
		return openSQLite(scheme, strings.TrimPrefix(rest, "//"))
	case postgresKeywords.MatchString(dsn):
		return openPostgres(dsn, parseKeywords)
	case !isURL && (mysqlAddress.MatchString(dsn) || strings.Contains(dsn, "@/")):
		return openMySQLDriverForm(dsn)
	}
	return openSQLite("", dsn)
}

var (
	passwordParam    = regexp.MustCompile(`(?is)(password\s*=).*`)
	passwordBeforeAt = regexp.MustCompile(`(?s):\S.*@`)
)

// redact hides what looks like a password, if a DSN was typed where a table or a flag belongs.
func redact(message string, args []string, dsn string) string {
	misplaced := slices.ContainsFunc(args, func(arg string) bool {
		return strings.TrimPrefix(arg, "--dsn=") != dsn && (passwordParam.MatchString(arg) || passwordBeforeAt.MatchString(arg))
	})
	if !misplaced {
		return message
	}
	return passwordBeforeAt.ReplaceAllString(passwordParam.ReplaceAllString(message, "$1***"), ":***@")
}
