package main

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/driver/sqlite"
)

// sqliteParams are those that SQLite and its driver read. Both ignore any other without a word.
var sqliteParams = strings.Fields(`cache immutable nolock psow vfs
	_auto_vacuum _busy_timeout _cache_size _case_sensitive_like _cslike _defer_fk _defer_foreign_keys _fk _foreign_keys
	_ignore_check_constraints _journal _journal_mode _loc _locking _locking_mode _mutex _query_only _recursive_triggers _rt
	_secure_delete _stmt_cache_size _sync _synchronous _timeout _txlock _vacuum _writable_schema`)

var pragma = regexp.MustCompile(`^(\w+)\s*[(=]\s*([\w-]+)\)?$`)

// openSQLite opens a file that exists. The scheme is empty for a bare path.
func openSQLite(scheme, name string) (source, error) {
	path, query, err := findSQLiteFile(scheme, name)
	if err != nil {
		return source{}, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return source{}, err
	}
	params, err := parseQuery(query)
	if err != nil {
		return source{}, err
	}
	values := url.Values{"mode": {"rw"}}
	for _, p := range params {
		if err := addSQLiteParam(values, scheme, p); err != nil {
			return source{}, err
		}
	}
	pool, err := sql.Open(sqlite.DriverName, "file:"+(&url.URL{Path: filepath.ToSlash(absolute)}).EscapedPath()+"?"+values.Encode())
	return source{pool, sqlite.New(sqlite.Config{Conn: pool})}, err
}

// findSQLiteFile takes what follows a ? as parameters, unless a file has the whole name.
func findSQLiteFile(scheme, name string) (path, query string, err error) {
	path = name
	if !isFile(path) {
		path, query, _ = strings.Cut(name, "?")
		if unescaped, err := url.PathUnescape(path); scheme != "" && err == nil {
			path = unescaped
		}
	}
	// Django, SQLAlchemy and Laravel read sqlite:///app.db as a relative path, and others as an absolute one.
	relative, hasSlash := strings.CutPrefix(path, "/")
	if hasSlash && scheme != "" && scheme != "file" && isFile(relative) {
		if isFile(path) && !sameFile(path, relative) {
			return "", "", errors.New("the DSN could name either of two SQLite files, one under / and one under this directory; give a plain path")
		}
		path = relative
	}
	switch {
	case isFile(path):
		return path, query, nil
	case strings.ContainsAny(path, ":@=") || strings.Contains(query, "@"):
		return "", "", errUnknownDSN
	}
	return "", "", fmt.Errorf("there is no SQLite file %q", path)
}

func addSQLiteParam(values url.Values, scheme string, p param) error {
	switch name := p.key(); {
	case p.isForApplication():
	case name == "mode":
		if !slices.Contains([]string{"ro", "rw", "rwc"}, p.value) {
			return p.badValue()
		}
		values.Set(name, strings.TrimSuffix(p.value, "c")) // never create
	case name == "_pragma": // as the drivers in pure Go spell it
		match := pragma.FindStringSubmatch(strings.ToLower(p.value))
		if match == nil || !slices.Contains(sqliteParams, "_"+match[1]) {
			return p.badValue()
		}
		values.Add(name, p.value)
		values.Set("_"+match[1], match[2])
	case name == "socket_timeout", name == "timeout" && scheme != "sqlite3": // in seconds, but Rails gives milliseconds
		wait, err := time.ParseDuration(p.value + "s")
		if err != nil {
			return p.badValue()
		}
		values.Set("_busy_timeout", strconv.FormatInt(wait.Milliseconds(), 10))
	case name == "foreign_key_constraints":
		values.Set("_foreign_keys", p.value)
	case slices.Contains(sqliteParams, name):
		values.Set(name, p.value)
	case slices.Contains(sqliteParams, "_"+name):
		values.Set("_"+name, p.value)
	default:
		return p.unsupported()
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
