package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A param is one setting of a DSN.
type param struct {
	name, value string

	// afterPassword marks one that may be no parameter at all, but the end of a password with & or a space in it.
	afterPassword bool
}

// String names the parameter in an error. It never gives the value.
func (p param) String() string {
	if p.afterPassword {
		return "the DSN's parameter after the password"
	}
	return "the DSN's parameter " + p.name
}

// known returns a parameter that has been recognised, and so can be named wherever it stands.
func (p param) known() param { return param{name: p.name, value: p.value} }

// key is the name as the tables have it.
func (p param) key() string { return strings.ToLower(p.name) }

func (p param) isPassword() bool { return strings.HasSuffix(p.key(), "password") }

func (p param) badValue() error { return fmt.Errorf("%s has a value that cannot be honoured", p) }

func (p param) unsupported() error {
	switch {
	case p.key() == "prefix":
		return fmt.Errorf("%s cannot be honoured; give it as --prefix", p.known())
	case p.afterPassword:
		return fmt.Errorf("%s is not one that the command knows; put it first, or escape it if it is part of the password", p)
	}
	return fmt.Errorf("%s cannot be honoured", p)
}

// applicationParams tune an application's own pool, caches and types. They say nothing of which database is
// reached, how safely, or what is stored in it.
var applicationParams = strings.Fields(`
	connection_limit pool_timeout pgbouncer statement_cache_size max_connection_lifetime max_idle_connection_lifetime
	pool checkout_timeout idle_timeout reaping_frequency reconnect prepared_statements statement_limit advisory_locks
	conn_max_age conn_health_checks atomic_requests disable_server_side_cursors
	prepared_statement_cache_size check_same_thread use_unicode binary_prefix
	serverversion prefix_indexes supa workaround uselibpqcompat connectionlimit
	preparethreshold rewritebatchedinserts rewritebatchedstatements autoreconnect useunicode zerodatetimebehavior
	cacheprepstmts prepstmtcachesize prepstmtcachesqllimit useserverprepstmts uselegacydatetimecode tcpkeepalive
	keepalives keepalives_idle keepalives_interval keepalives_count
	pool_max_conns pool_min_conns pool_max_conn_lifetime pool_max_conn_idle_time pool_health_check_period
	default_query_exec_mode statement_cache_capacity description_cache_capacity`)

func (p param) isForApplication() bool { return slices.Contains(applicationParams, p.key()) }

// clientWords are in the names of settings that guard or direct a connection. A server would refuse them
// too, but only after it had been sent the password without them.
var clientWords = regexp.MustCompile(`ssl|tls|cert|crypt|trust|keystore|gss|secure|verify|peer|pass|pwd|secret|token|hostaddr|factory|-|^prefix$`)

// mayBeForServer reports whether an unknown parameter can be sent as a session's setting. A server refuses,
// by name, one that it does not have.
func (p param) mayBeForServer() bool { return !p.afterPassword && !clientWords.MatchString(p.key()) }

// word is the value in lower case, with the ways to write a boolean reduced to true and false.
func (p param) word() string {
	switch word := strings.ToLower(p.value); word {
	case "1", "yes", "on":
		return "true"
	case "0", "no", "off":
		return "false"
	default:
		return word
	}
}

func (p param) isUTF8() bool {
	return slices.Contains([]string{"utf8", "utf-8", "utf8mb4", "unicode"}, p.word())
}
