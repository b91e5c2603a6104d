package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"gorm.io/driver/mysql"
)

var errBadMySQLAddress = errors.New("the MySQL DSN has a bad address")

// mysqlParams are those that the driver reads.
var mysqlParams = strings.Fields(`allowAllFiles allowCleartextPasswords allowNativePasswords allowOldPasswords charset
	checkConnLiveness clientFoundRows collation columnsWithAlias compress connectionAttributes interpolateParams loc
	maxAllowedPacket multiStatements parseTime readTimeout rejectReadOnly serverPubKey timeTruncate timeout tinyInt1IsBool writeTimeout`)

// mysqlAliases are other clients' names for them, with the unit in which they give a time.
var mysqlAliases = map[string]struct{ name, unit string }{
	"connect_timeout": {"timeout", "s"}, "connecttimeout": {"timeout", "ms"},
	"read_timeout": {"readTimeout", "s"}, "socket_timeout": {"readTimeout", "s"}, "sockettimeout": {"readTimeout", "ms"},
	"write_timeout":  {"writeTimeout", "s"},
	"servertimezone": {"loc", ""}, "connectiontimezone": {"loc", ""},
	"encoding": {"charset", ""}, "characterencoding": {"charset", ""},
	"usecompression": {"compress", ""}, "allowmultiqueries": {"multiStatements", ""}, "multiplestatements": {"multiStatements", ""},
}

// strictModes gives the sql_mode for the strict of Laravel and Rails.
var strictModes = map[string]string{"true": "CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')", "false": "'NO_ENGINE_SUBSTITUTION'"}

var (
	mysqlDriverForm = regexp.MustCompile(`(?s)^(.*[)@]/[^/?@=]*)(?:\?(.*))?$`)
	sqlValue        = regexp.MustCompile(`^(-?[\d.]+|\w+|'.*'|".*"|\w+\(.*\))$`)
	variableName    = regexp.MustCompile(`^[a-z_][a-z_\d]*$`)
)

// openMySQLDriverForm opens user:password@tcp(host)/db.
func openMySQLDriverForm(dsn string) (source, error) {
	parts := mysqlDriverForm.FindStringSubmatch(dsn)
	if parts == nil {
		return source{}, errBadMySQLAddress
	}
	target, err := mysqldriver.ParseDSN(parts[1])
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, target.Net) {
		return source{}, errBadMySQLAddress
	}
	params, err := parseQuery(parts[2])
	if err != nil {
		return source{}, err
	}
	return openMySQL(target, params, tlsDisabled)
}

func openMySQLURL(text string) (source, error) {
	params, err := parseURL(text)
	if err != nil {
		return source{}, err
	}
	target, host, port, socket := mysqldriver.NewConfig(), "localhost", "3306", ""
	parts := map[string]*string{
		"user": &target.User, "username": &target.User, "password": &target.Passwd, "dbname": &target.DBName, "database": &target.DBName,
		"host": &host, "port": &port, "socket": &socket, "unix_socket": &socket, "socketpath": &socket,
	}
	var others []param
	for _, p := range params {
		if part := parts[p.key()]; part != nil {
			*part = p.value
		} else {
			others = append(others, p)
		}
	}
	if strings.HasPrefix(host, "/") {
		socket = cmp.Or(socket, host)
	}
	switch {
	case socket != "":
		target.Net, target.Addr = "unix", strings.Trim(socket, "()")
		return openMySQL(target, others, tlsDisabled)
	case strings.Contains(host, ","):
		return source{}, errors.New("the MySQL DSN names several hosts; give the one that takes writes")
	}
	target.Net, target.Addr = "tcp", net.JoinHostPort(host, port)
	return openMySQL(target, others, tlsPreferred) // as MySQL's own clients do
}

// openMySQL takes the user, the address and the database from target, and all else from the parameters.
func openMySQL(target *mysqldriver.Config, params []param, defaultMode tlsMode) (source, error) {
	if target.DBName == "" {
		return source{}, errors.New("the MySQL DSN names no database")
	}
	security, params, err := takeTLS(params)
	if err != nil {
		return source{}, err
	}
	config, err := mysqlConfig(params)
	if err != nil {
		return source{}, err
	}
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = target.User, target.Passwd, target.Net, target.Addr, target.DBName
	config.ParseTime, config.Timeout, config.Logger = true, cmp.Or(config.Timeout, connectTimeout), &mysqldriver.NopLogger{}
	if mode := cmp.Or(security.mode, defaultMode); mode > tlsDisabled {
		host, _, _ := net.SplitHostPort(config.Addr)
		if config.TLS, err = security.config(cmp.Or(host, "localhost")); err != nil {
			return source{}, err
		}
		config.AllowFallbackToPlaintext = mode < tlsRequired
	}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return source{}, errBadMySQLAddress
	}
	pool := sql.OpenDB(connector)
	return source{pool, mysql.New(mysql.Config{Conn: pool})}, nil
}

// mysqlConfig gives the driver one more parameter at a time, to know which one it refuses.
func mysqlConfig(params []param) (*mysqldriver.Config, error) {
	config, dsn := mysqldriver.NewConfig(), "/?"
	for _, p := range params {
		// The driver always asks for the server's public key.
		if p.isForApplication() || p.key() == "allowpublickeyretrieval" && p.word() == "true" {
			continue
		}
		name, value, err := mysqlParam(p)
		if err != nil {
			return nil, err
		}
		dsn += fmt.Sprintf("%s=%s&", name, strings.ReplaceAll(url.QueryEscape(value), "%2C", ",")) // it does not unescape a list of charsets
		if config, err = mysqldriver.ParseDSN(dsn); err != nil {
			return nil, p.known().badValue()
		}
	}
	return config, nil
}

// mysqlParam returns a parameter as the driver takes it.
func mysqlParam(p param) (name, value string, err error) {
	own := slices.IndexFunc(mysqlParams, func(name string) bool { return strings.EqualFold(name, p.name) })
	alias, isAlias := mysqlAliases[p.key()]
	switch {
	case own >= 0:
		return mysqlParams[own], p.value, nil
	case alias.name == "charset" && p.isUTF8():
		return "charset", "utf8mb4", nil
	case isAlias:
		return alias.name, p.value + alias.unit, nil
	case p.key() == "strict": // on which the driver panics
		if strictModes[p.word()] == "" {
			return "", "", p.known().badValue()
		}
		return "sql_mode", strictModes[p.word()], nil
	case p.key() == "timezone":
		return "time_zone", asSQL(p.value), nil
	case p.mayBeForServer() && variableName.MatchString(p.name):
		return p.name, asSQL(p.value), nil
	}
	return "", "", p.unsupported()
}

// asSQL quotes a value such as +00:00, which the driver would put in a SET statement as it is.
func asSQL(value string) string {
	if sqlValue.MatchString(value) {
		return value
	}
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(value) + "'"
}
