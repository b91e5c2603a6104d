package main

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	errBadURL = errors.New("the DSN is not a valid URL; in a password, write @ : / ? # & and % as %40 %3A %2F %3F %23 %26 and %25")

	errBadKeywords = errors.New("the PostgreSQL DSN is not a list of name=value; put a value that has a space in single quotes")
)

var (
	// An @ or = is refused in the host and the database. There it shows that part of a password, or a
	// parameter, has been taken for them, which a connection error would print.
	urlParts    = regexp.MustCompile(`^(?:([^/?#]*)@)?([^/?#@=]*)(?:/([^?#@=]*))?(?:\?([^#]*))?$`)
	hostAndPort = regexp.MustCompile(`^(\[[^\]]+\]|[^:]*)(?::(\d*))?$`)

	keyword    = regexp.MustCompile(`(?s)^([\w.]+)\s*=(?:\s*'((?:[^'\\]|\\.)*)'|\s+([^\s'=]+)|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)?)(?:\s+|$)`)
	backslash  = regexp.MustCompile(`\\([\\'])`)
	paramName  = regexp.MustCompile(`^[\w.-]+$`)
	otherParam = regexp.MustCompile(`[?;][\w -]+=`)
)

// parseURL reads what follows a URL's //. Its parts come first, as host, port, user, password and dbname.
// net/url will not do: it refuses a socket's path as the host, and drops parameters that it cannot read.
func parseURL(text string) ([]param, error) {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, errBadURL
	}
	user, password, _ := strings.Cut(parts[1], ":")
	var hosts, ports []string
	for address := range strings.SplitSeq(parts[2], ",") {
		match := hostAndPort.FindStringSubmatch(address)
		if match == nil {
			return nil, errBadURL
		}
		hosts, ports = append(hosts, strings.Trim(match[1], "[]")), append(ports, match[2])
	}
	var params []param
	for _, part := range [][2]string{
		{"host", strings.Join(hosts, ",")}, {"port", strings.Join(ports, ",")}, {"user", user}, {"password", password}, {"dbname", parts[3]},
	} {
		value, err := url.PathUnescape(part[1])
		if err != nil {
			return nil, errBadURL
		}
		if value != "" {
			params = append(params, param{name: part[0], value: value})
		}
	}

	// JDBC gives the user and password as parameters. Any other @ is the one that ends a password.
	for pair := range strings.SplitSeq(parts[4], "&") {
		if strings.Contains(pair, "@") && !strings.HasPrefix(pair, "user=") && !strings.HasPrefix(pair, "password=") {
			return nil, errBadURL
		}
	}
	query, err := parseQuery(parts[4])
	return append(params, query...), err
}

// parseQuery reads a=1&b=2.
func parseQuery(query string) ([]param, error) {
	var params []param
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		if !paramName.MatchString(name) {
			return nil, errBadURL
		}
		params = appendParam(params, name, value)
		if !found || err != nil {
			return nil, params[len(params)-1].badValue()
		}
	}
	return checkValues(params)
}

// parseKeywords reads PostgreSQL's a=1 b='2 3'.
func parseKeywords(text string) ([]param, error) {
	var params []param
	for text = strings.TrimSpace(text); text != ""; {
		match := keyword.FindStringSubmatch(text)
		if match == nil {
			return nil, errBadKeywords
		}
		params = appendParam(params, match[1], backslash.ReplaceAllString(match[2]+match[3]+match[4], "$1"))
		text = text[len(match[0]):]
	}
	return checkValues(params)
}

func appendParam(params []param, name, value string) []param {
	afterPassword := len(params) > 0 && params[len(params)-1].isPassword()
	return append(params, param{name, value, afterPassword})
}

// checkValues refuses a value that has swallowed the next parameter, and leaves out those that are empty.
func checkValues(params []param) ([]param, error) {
	for _, p := range params {
		if !p.isPassword() && otherParam.MatchString(p.value) {
			return nil, fmt.Errorf("%s runs into another: neither ; nor a second ? separates parameters", p)
		}
	}
	return slices.DeleteFunc(params, func(p param) bool { return p.value == "" }), nil
}
