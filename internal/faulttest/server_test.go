//go:build unix

package faulttest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const serverScript = "../../scripts/server"

// A server is one that a test has to itself, to kill, freeze and restart.
type server struct {
	t                  *testing.T
	name, dir, address string
	args               []string
	process            *exec.Cmd
}

// newServer does not start the server.
func newServer(t *testing.T, name string) *server {
	t.Helper()
	Thorough(t)
	if exec.CommandContext(t.Context(), serverScript, "locate", name).Run() != nil {
		Skip(t, name+" is not installed")
	}
	dir, err := os.MkdirTemp("", "faulttest") //nolint:usetesting // The server may run as another user, who cannot enter t.TempDir.
	Must(t, err)
	s := &server{t: t, name: name, dir: dir, address: FreeAddress(t)}
	t.Cleanup(func() {
		s.kill()
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Logf("%s logged:\n%s", name, log)
		}
		_ = os.RemoveAll(dir)
	})
	return s
}

func (s *server) start(args ...string) *server {
	s.t.Helper()
	s.args = append(s.args, args...)
	_, port, _ := net.SplitHostPort(s.address)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	Must(s.t, err)
	defer log.Close()
	s.process = exec.Command(serverScript, append([]string{s.name, s.dir, port}, s.args...)...) //nolint:noctx // kill ends it.
	s.process.Stdout, s.process.Stderr = log, log
	Must(s.t, s.process.Start())
	eventually(s.t, s.name+" to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.address)
		return err == nil && conn.Close() == nil
	})
	return s
}

func (s *server) signal(signal syscall.Signal) { Must(s.t, s.process.Process.Signal(signal)) }

// kill gives the server no time to save anything. For PostgreSQL that is QUIT, which ends its children too.
func (s *server) kill() {
	if s.process == nil {
		return
	}
	if s.name == string(Postgres) {
		s.signal(syscall.SIGQUIT)
	} else {
		s.signal(syscall.SIGKILL)
	}
	_ = s.process.Wait()
	s.process = nil
}
