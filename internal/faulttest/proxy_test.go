//go:build unix

package faulttest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A proxy forwards connections to a server, and cuts one at a chosen message from the client.
type proxy struct {
	address string
	// The connection is cut at the message that takes countdown to zero. With deliver, the server gets that
	// message and the client no answer.
	countdown atomic.Int64
	deliver   atomic.Bool
}

func newProxy(t *testing.T, target string) *proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	p := &proxy{address: listener.Addr().String()}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			wg.Go(func() { p.forward(client, server) })
			wg.Go(func() {
				_, _ = io.Copy(client, server)
				_, _ = client.Close(), server.Close()
			})
		}
	})
	return p
}

func (p *proxy) forward(client, server net.Conn) {
	defer server.(*net.TCPConn).CloseWrite() //nolint:errcheck // The server may be gone.
	message := make([]byte, 1<<16)
	for {
		n, err := client.Read(message)
		if err != nil {
			return
		}
		cut := p.countdown.Add(-1) == 0
		if cut {
			_ = client.Close()
		}
		if !cut || p.deliver.Load() {
			_, _ = server.Write(message[:n])
		}
	}
}
