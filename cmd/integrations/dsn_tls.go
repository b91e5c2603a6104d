package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
)

// A tlsMode is how much a DSN asks of TLS. A greater one is stricter.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsAllowed
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyHost
)

// tlsModeWords are the values of sslmode and its like, in every client's spelling.
var tlsModeWords = map[string]tlsMode{
	"disable": tlsDisabled, "disabled": tlsDisabled, "false": tlsDisabled,
	"allow":  tlsAllowed,
	"prefer": tlsPreferred, "preferred": tlsPreferred,
	"require": tlsRequired, "required": tlsRequired, "skipverify": tlsRequired, "noverify": tlsRequired, "trust": tlsRequired,
	"verifyca":   tlsVerifyCA,
	"verifyfull": tlsVerifyHost, "verifyidentity": tlsVerifyHost, "true": tlsVerifyHost,

	`{"rejectunauthorized":false}`: tlsRequired, `{"rejectunauthorized":true}`: tlsVerifyHost,
}

// tlsModeParams gives the mode that each value of a parameter asks for.
var tlsModeParams = map[string]map[string]tlsMode{
	"sslmode": tlsModeWords, "ssl": tlsModeWords, "usessl": tlsModeWords, "tls": tlsModeWords,

	"sslaccept":                {"strict": tlsVerifyHost, "acceptinvalidcerts": tlsRequired},
	"ssldisabled":              {"true": tlsDisabled, "false": tlsUnset},
	"requiressl":               {"true": tlsRequired, "false": tlsUnset},
	"sslverifycert":            {"true": tlsVerifyCA, "false": tlsUnset},
	"verifyservercertificate":  {"true": tlsVerifyCA, "false": tlsUnset},
	"sslverifyidentity":        {"true": tlsVerifyHost, "false": tlsUnset},
	"sslcheckhostname":         {"true": tlsVerifyHost, "false": tlsUnset},
	"sslfactory":               {"org.postgresql.ssl.nonvalidatingfactory": tlsRequired},
	"allowfallbacktoplaintext": {"false": tlsUnset},
	"gssencmode":               {"disable": tlsUnset, "prefer": tlsUnset},
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// tlsSettings is what a DSN's parameters ask of TLS.
type tlsSettings struct {
	mode          tlsMode
	ca, cert, key param

	modeFrom   param // the one that asks for the most
	disabledBy param
	switchedOn param // ssl=true, which verifies the host unless another parameter says how far to verify
	depthGiven bool
}

// takeTLS returns the TLS settings among the parameters, and the other parameters. Where two overlap, the
// stricter holds; one that turns off what another needs is an error.
func takeTLS(params []param) (s tlsSettings, others []param, err error) {
	for _, p := range params {
		name := withoutSeparators.Replace(p.key())
		switch {
		case name == "sslca" || name == "sslrootcert" || name == "serversslcert":
			s.ca = p.known()
		case name == "sslcert":
			s.cert = p.known()
		case name == "sslkey":
			s.key = p.known()
		case tlsModeParams[name] != nil:
			if err := s.takeMode(name, p.known()); err != nil {
				return s, nil, err
			}
		default:
			others = append(others, p)
		}
	}
	err = s.settle()
	return s, others, err
}

func (s *tlsSettings) takeMode(name string, p param) error {
	mode, ok := tlsModeParams[name][withoutSeparators.Replace(p.word())]
	switch {
	case !ok:
		return p.badValue()
	case mode == tlsDisabled:
		s.disabledBy = p
	case (name == "ssl" || name == "usessl") && p.word() == "true":
		s.switchedOn, mode = p, tlsRequired
	case name == "verifyservercertificate", mode >= tlsRequired && name != "requiressl":
		s.depthGiven = true
	}
	s.raise(mode, p)
	return nil
}

func (s *tlsSettings) raise(mode tlsMode, p param) {
	if p.value != "" && mode > s.mode {
		s.mode, s.modeFrom = mode, p
	}
}

// settle raises the mode until every setting has an effect.
func (s *tlsSettings) settle() error {
	if s.cert.name == "sslcert" && s.key.value == "" && s.ca.value == "" {
		s.ca, s.cert = s.cert, param{} // Prisma's name for the CA
	}
	if !s.depthGiven {
		s.raise(tlsVerifyHost, s.switchedOn)
	}
	if s.ca.value == "system" {
		s.raise(tlsVerifyHost, s.ca)
	}
	s.raise(tlsVerifyCA, s.ca)
	s.raise(tlsRequired, s.cert)
	s.raise(tlsRequired, s.key)
	if s.disabledBy.value != "" && s.mode > tlsDisabled {
		return fmt.Errorf("%s turns TLS off, and %s asks for it", s.disabledBy, s.modeFrom.name)
	}
	return nil
}

// config returns the settings as crypto/tls takes them, for a driver that does not read them itself.
func (s *tlsSettings) config(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: s.mode < tlsVerifyCA} //nolint:gosec // The DSN asks for no more.
	if s.ca.value != "" && s.ca.value != "system" {
		pem, err := os.ReadFile(s.ca.value)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s does not name a PEM file of certificates that can be read", s.ca)
		}
	}
	// Without a CA of its own, verify-ca checks the host too: a public CA signs for anyone.
	if s.mode == tlsVerifyCA && config.RootCAs != nil {
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	if s.cert.value != "" || s.key.value != "" {
		pair, err := tls.LoadX509KeyPair(s.cert.value, s.key.value)
		if err != nil {
			return nil, s.badKeyPair()
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s *tlsSettings) badKeyPair() error {
	return fmt.Errorf("the DSN's parameters %s and %s must name a PEM certificate and its key, which can be read",
		cmp.Or(s.cert.name, "sslcert"), cmp.Or(s.key.name, "sslkey"))
}

// verifyChain checks that a CA signed the server's certificate, whichever host it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}
