//go:build unix

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const serverScript = "../../scripts/server"

// cipherQuery gives the connection's cipher, which is empty without TLS.
func cipherQuery(kind Kind) string {
	return kind.Pick("SELECT COALESCE(cipher, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "SHOW STATUS LIKE 'Ssl_cipher'", "")
}

type certificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue writes name.pem and name.key, for the host localhost. With no issuer it makes a CA.
func issue(t *testing.T, dir, name string, issuer *certificate) *certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{"localhost"}, IsCA: issuer == nil, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		issuer = &certificate{template, key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	Must(t, os.WriteFile(filepath.Join(dir, name+".pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o644))
	Must(t, os.WriteFile(filepath.Join(dir, name+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return &certificate{template, key}
}

// startWithTLS starts a server that takes connections with and without TLS. Its user "certified" needs a client
// certificate. The directory holds the server's ca.pem, a stranger.pem that signed nothing, and client.pem and .key.
func startWithTLS(t *testing.T, kind Kind) (a account, dir string) {
	t.Helper()
	Thorough(t)
	if exec.CommandContext(t.Context(), serverScript, "locate", string(kind)).Run() != nil {
		Skip(t, string(kind)+" is not installed")
	}
	dir, err := os.MkdirTemp("", "tls") //nolint:usetesting // The server may run as another user, who cannot enter t.TempDir.
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ca := issue(t, dir, "ca", nil)
	issue(t, dir, "server", ca)
	issue(t, dir, "client", ca)
	issue(t, dir, "stranger", nil)

	host, port, _ := net.SplitHostPort(FreeAddress(t))
	a = account{"root", "", host, port, "information_schema"}
	args, stop := []string{"--ssl-ca=" + dir + "/ca.pem", "--ssl-cert=" + dir + "/server.pem", "--ssl-key=" + dir + "/server.key"}, syscall.SIGKILL
	users := []string{"CREATE USER certified REQUIRE X509"}
	if kind == Postgres {
		a.user, a.database, stop = "postgres", "postgres", syscall.SIGQUIT // which ends its children too
		args = []string{"--ssl=on", "--ssl_ca_file=" + dir + "/ca.pem", "--ssl_cert_file=" + dir + "/server.pem", "--ssl_key_file=" + dir + "/server.key", "--hba_file=" + dir + "/hba"}
		users = []string{"CREATE USER certified", "SET password_encryption = 'scram-sha-256'; CREATE USER bound PASSWORD 'p'"}
		const hba = "hostssl all certified all trust clientcert=verify-ca\nhost all bound all scram-sha-256\nhost all postgres all trust\n"
		Must(t, os.WriteFile(dir+"/hba", []byte(hba), 0o644))
		giveToPostgres(t, dir+"/server.key")
	}

	var log strings.Builder
	server := exec.CommandContext(t.Context(), serverScript, append([]string{string(kind), dir, port}, args...)...)
	server.Stderr = &log
	server.Cancel = func() error { return server.Process.Signal(stop) }
	Must(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Logf("%s logged:\n%s", kind, &log)
		}
	})

	admin, err := openSource(string(kind) + a.url())
	Must(t, err)
	defer admin.pool.Close()
	for deadline := time.Now().Add(2 * time.Minute); admin.pool.PingContext(t.Context()) != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	for _, statement := range users {
		_, err := admin.pool.ExecContext(t.Context(), statement)
		Must(t, err)
	}
	return a, dir
}

// giveToPostgres makes the server the owner of a file: under root, scripts/server runs it as nobody.
func giveToPostgres(t *testing.T, path string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	nobody, err := user.Lookup("nobody")
	Must(t, err)
	id, err := strconv.Atoi(nobody.Uid)
	Must(t, err)
	Must(t, os.Chown(path, id, -1))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	const (
		encrypted, plain     = "encrypted", "plain"
		wrongCA, wrongHost   = "unknown authority", "doesn't contain any IP SANs"
		named, numbered      = "localhost", "127.0.0.1" // only the first is in the server's certificate
		clientCertificateFor = "&ssl-cert=DIR/client.pem&ssl-key=DIR/client.key&user="
	)
	for _, kind := range []Kind{Postgres, MariaDB, MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			a, dir := startWithTLS(t, kind)
			check := func(dsn, want string) {
				t.Helper()
				cipher, err := ask(t, strings.ReplaceAll(dsn, "DIR", dir), cipherQuery(kind))
				got := encrypted
				if err != nil {
					got = "refused: " + serverAnswer(err).Error()
				} else if cipher == "" {
					got = plain
				}
				if (err != nil) == (want == encrypted || want == plain) || !strings.Contains(got, want) {
					t.Errorf("%s was %s, want %s", dsn, got, want)
				}
			}
			for _, c := range [][3]string{
				{numbered, "", encrypted},
				{numbered, "sslmode=disable", plain},
				{numbered, "useSSL=false", plain},
				{numbered, "ssl-mode=REQUIRED", encrypted},
				{numbered, "sslaccept=accept_invalid_certs", encrypted},
				{numbered, "useSSL=true&verifyServerCertificate=false", encrypted},
				{numbered, "ssl=true&sslmode=require", encrypted},

				{named, "ssl=true", wrongCA},
				{named, "ssl=true&sslmode=prefer", wrongCA},
				{named, "useSSL=true&requireSSL=true", wrongCA},
				{named, "tls=true", wrongCA},
				{named, "sslaccept=strict", wrongCA},
				{named, "ssl-mode=VERIFY_CA", wrongCA},
				{named, "sslrootcert=system", wrongCA},
				{named, `ssl={"rejectUnauthorized":true}`, wrongCA},

				{numbered, "ssl-ca=DIR/ca.pem", encrypted},
				{numbered, "sslcert=DIR/ca.pem", encrypted},
				{named, "ssl-ca=DIR/stranger.pem", wrongCA},
				{named, "sslcert=DIR/stranger.pem", wrongCA},
				{named, "sslrootcert=DIR/stranger.pem&sslmode=prefer", wrongCA},
				{named, "ssl_ca=DIR/stranger.pem&ssl-mode=REQUIRED", wrongCA},

				{named, "ssl-ca=DIR/ca.pem&ssl-mode=VERIFY_IDENTITY", encrypted},
				{numbered, "ssl-ca=DIR/ca.pem&ssl-mode=VERIFY_IDENTITY", wrongHost},
				{numbered, "sslrootcert=DIR/ca.pem&sslmode=verify-full&sslmode=require", wrongHost},
				{numbered, "ssl_ca=DIR/ca.pem&ssl_verify_identity=true", wrongHost},
				{numbered, "sslcert=DIR/ca.pem&sslaccept=strict", wrongHost},

				{named, "ssl-ca=DIR/ca.pem" + clientCertificateFor + "certified", encrypted},
				{named, "ssl-ca=DIR/ca.pem&user=certified", kind.Pick("client certificate", "Access denied", "")},
			} {
				a.host = c[0]
				check(string(kind)+a.url()+"?"+c[1], c[2])
			}
			if kind == Postgres {
				check("postgres"+a.url()+"?sslmode=require&channel_binding=require&user=bound&password=p", encrypted)
				check("postgres"+a.url()+"?sslmode=require&channel_binding=require", "require_auth")
				Must(t, os.WriteFile(dir+"/services", []byte("[strict]\nsslmode=verify-full\n"), 0o600))
				a.host = numbered
				check("postgres"+a.url()+"?servicefile=DIR/services&service=strict&sslrootcert=DIR/ca.pem", wrongHost)
				return
			}
			driverForm := "root@tcp(127.0.0.1:" + a.port + ")/mysql"
			check(driverForm, plain)
			check(driverForm+"?ssl-ca=DIR/ca.pem", encrypted)
			check(driverForm+"?ssl-ca=DIR/stranger.pem", wrongCA)
			check("mysql+pymysql://root:@/mysql?unix_socket=DIR/socket", plain)
			check("mysql://root@"+url.PathEscape(dir+"/socket")+"/mysql?ssl-mode=REQUIRED", encrypted)
		})
	}
}

// The shared servers may or may not have TLS.
func TestRequiredTLSNeverFallsBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []Kind{Postgres, MariaDB, MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			d := New(t, kind)
			for _, params := range []string{"sslmode=require", "ssl-mode=REQUIRED", "requireSSL=true", "ssl=no-verify", "tls=skip-verify&sslmode=prefer"} {
				cipher, err := ask(t, urlOf(t, d)+"?"+params, cipherQuery(kind))
				if cipher == "" {
					Fails(t, err, nil, "TLS")
				}
			}
		})
	}
}
