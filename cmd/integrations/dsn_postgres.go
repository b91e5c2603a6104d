package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
)

// postgresParams are those that pgx reads, and the commonest of the server's.
var postgresParams = strings.Fields(`host port user password dbname passfile service servicefile connect_timeout
	sslpassword sslsni sslnegotiation channel_binding require_auth target_session_attrs min_protocol_version max_protocol_version
	options application_name search_path timezone client_encoding statement_timeout lock_timeout`)

// postgresAliases are other clients' names for them.
var postgresAliases = map[string]string{
	"database": "dbname", "username": "user", "socket": "host", "unix_sock": "host",
	"currentschema": "search_path", "schema_search_path": "search_path",
	"connecttimeout": "connect_timeout", "logintimeout": "connect_timeout",
	"applicationname": "application_name", "fallback_application_name": "application_name",
	"targetservertype": "target_session_attrs", "channelbinding": "channel_binding",
	"charset": "client_encoding", "encoding": "client_encoding", "min_messages": "client_min_messages",
}

var postgresModes = map[tlsMode]string{
	tlsDisabled: "disable", tlsAllowed: "allow", tlsPreferred: "prefer",
	tlsRequired: "require", tlsVerifyCA: "verify-ca", tlsVerifyHost: "verify-full",
}

// postgresSettings holds a DSN's parameters under the names that pgx has for them.
type postgresSettings map[string]param

func openPostgres(dsn string, parse func(string) ([]param, error)) (source, error) {
	params, err := parse(dsn)
	if err != nil {
		return source{}, err
	}
	config, err := postgresConfig(params)
	if err != nil {
		return source{}, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // which needs nothing of a pooler
	pool := stdlib.OpenDB(*config)
	return source{pool, postgres.New(postgres.Config{Conn: pool})}, nil
}

func postgresConfig(params []param) (*pgx.ConnConfig, error) {
	security, params, err := takeTLS(params)
	if err != nil {
		return nil, err
	}
	settings := postgresSettings{}
	for _, p := range params {
		if err := settings.add(p); err != nil {
			return nil, err
		}
	}
	settings.addTLS(security)
	config, err := settings.parse()
	if err != nil {
		return nil, settings.blame(security)
	}
	// pgx leaves TLS out on a socket without a word.
	onSocket := config.TLSConfig == nil || slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
	if security.mode >= tlsRequired && onSocket {
		return nil, fmt.Errorf("%s cannot be honoured: PostgreSQL has no TLS on a Unix socket", security.modeFrom)
	}
	return config, nil
}

func (s postgresSettings) add(p param) error {
	name, isAlias := postgresAliases[p.key()]
	if !isAlias {
		name = p.key()
	}
	switch {
	case p.isForApplication():
	case name == "schema": // one name, as it is spelled
		s["search_path"] = param{name: p.name, value: pgx.Identifier{p.value}.Sanitize()}
	case name == "client_encoding" && p.isUTF8():
		s[name] = param{name: p.name, value: "UTF8"}
	case name == "port":
		ports := strings.Split(p.value, ",")
		for i := range ports {
			ports[i] = cmp.Or(ports[i], "5432")
		}
		s[name] = param{name: p.name, value: strings.Join(ports, ",")}
	case isAlias || slices.Contains(postgresParams, name) || p.mayBeForServer():
		s[name] = p.known()
	default:
		return p.unsupported()
	}
	return nil
}

func (s postgresSettings) addTLS(security tlsSettings) {
	for name, file := range map[string]param{"sslrootcert": security.ca, "sslcert": security.cert, "sslkey": security.key} {
		if file.value != "" {
			s[name] = file
		}
	}
	// pgx binds the channel only if the server chooses SCRAM, and would answer one that asked for the password.
	if binding := s["channel_binding"]; binding.value == "require" {
		s["require_auth"] = cmp.Or(s["require_auth"], param{name: binding.name, value: "scram-sha-256"})
	}
	mode := security.mode
	if mode >= tlsRequired && security.modeFrom.name != "sslmode" {
		mode = max(mode, s.inheritedMode())
	}
	if mode != tlsUnset {
		s["sslmode"] = param{name: security.modeFrom.name, value: postgresModes[mode]}
	}
}

// inheritedMode returns how far PGSSLMODE or a service file verifies the server. Only sslmode overrides them.
func (s postgresSettings) inheritedMode() tlsMode {
	config, err := s.parse()
	switch {
	case err != nil || config.TLSConfig == nil:
		return tlsUnset
	case !config.TLSConfig.InsecureSkipVerify:
		return tlsVerifyHost
	case config.TLSConfig.VerifyPeerCertificate != nil:
		return tlsVerifyCA
	}
	return tlsUnset
}

func (s postgresSettings) parse() (*pgx.ConnConfig, error) {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var text strings.Builder
	for name, p := range s {
		fmt.Fprintf(&text, "%s='%s' ", name, escape.Replace(p.value))
	}
	return pgx.ParseConfig(text.String())
}

// blame names the parameter that pgx refuses, by giving it each one alone. Its own message quotes the value.
func (s postgresSettings) blame(security tlsSettings) error {
	refuses := func(names ...string) bool {
		alone := postgresSettings{"host": {value: "localhost"}} // on a socket, no certificate is read
		for _, name := range names {
			if p, ok := s[name]; ok {
				alone[name] = p
			}
		}
		_, err := alone.parse()
		return err != nil
	}
	if refuses() {
		return errors.New("a PG… environment variable has a bad value, or names a file that cannot be read")
	}
	if refuses("sslcert", "sslkey", "sslpassword") {
		return security.badKeyPair()
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if refuses(name, "sslcert", "sslkey", "sslpassword", "servicefile") {
			return fmt.Errorf("%s has a bad value, or names something that cannot be read", s[name])
		}
	}
	return errors.New("the PostgreSQL DSN has parameters that contradict each other")
}

// serverAnswer returns what PostgreSQL said to a connection, without the attempts before it: pgx tries TLS
// first, and reports that a server has none ahead of "database does not exist". The attempts are kept if
// pg_hba.conf refused the connection, for the lack of TLS may then be the cause.
func serverAnswer(err error) error {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || strings.Contains(answer.Message, "pg_hba.conf") {
		return err
	}
	return answer
}
