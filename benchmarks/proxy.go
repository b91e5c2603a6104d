package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

// A proxy forwards connections to a server, adds a delay to each round trip, and counts the round trips.
//
// It holds each piece of a request from the moment that it arrives, as a long cable would. So a long
// request, or several that are sent without waiting for an answer, are delayed once and counted once.
type proxy struct {
	address, target string
	delay           time.Duration
	roundTrips      atomic.Int64

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

func newProxy(ctx context.Context, target string, delay time.Duration) *proxy {
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	p := &proxy{address: listener.Addr().String(), target: target, delay: delay}
	ctx, p.cancel = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.wg.Go(func() {
				if err := p.serve(ctx, client); err != nil {
					log.Printf("the proxy to %s: %v", target, err)
				}
			})
		}
	})
	return p
}

func (p *proxy) close() {
	p.cancel()
	p.wg.Wait()
}

// takeRoundTrips returns the count since it was last called. A nil proxy has seen none.
func (p *proxy) takeRoundTrips() int {
	if p == nil {
		return 0
	}
	return int(p.roundTrips.Swap(0))
}

// A piece is some bytes on their way to the server.
type piece struct {
	data []byte
	due  time.Time
}

const bufferSize = 64 << 10

// serve forwards one connection until either end closes it.
func (p *proxy) serve(ctx context.Context, client net.Conn) error {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return err
	}
	defer server.Close()
	stop := context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
	defer stop()
	timer, err := newTimer()
	if err != nil {
		return err
	}
	defer timer.close()

	var asked atomic.Bool
	pieces := make(chan piece, 1024)
	p.wg.Go(func() { p.readRequests(client, pieces) })
	p.wg.Go(func() { p.forwardAnswers(server, client, &asked) })
	var timerErr error
	for next := range pieces {
		timerErr = errors.Join(timerErr, timer.sleep(time.Until(next.due)))
		asked.Store(true)
		_, _ = server.Write(next.data) // If the server has gone, forwardAnswers ends the connection.
	}
	return timerErr
}

func (p *proxy) readRequests(client net.Conn, pieces chan<- piece) {
	defer close(pieces)
	buffer := make([]byte, bufferSize)
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		due := time.Now().Add(p.delay)
		pieces <- piece{bytes.Clone(buffer[:n]), due}
	}
}

// forwardAnswers counts a round trip whenever the server is the first to speak since it was asked something.
func (p *proxy) forwardAnswers(server, client net.Conn, asked *atomic.Bool) {
	defer client.Close()
	buffer := make([]byte, bufferSize)
	for {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		if asked.Swap(false) {
			p.roundTrips.Add(1)
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// addressOf returns the server's host and port, as the DSN spells them.
func addressOf(d dbtest.Database) string {
	var address string
	if d.InnoDB() {
		address = must(mysql.ParseDSN(d.DSN)).Addr
	} else {
		config := must(pgconn.ParseConfig(d.DSN))
		address = net.JoinHostPort(config.Host, fmt.Sprint(config.Port))
	}
	if !strings.Contains(d.DSN, address) {
		check(errors.New("a proxy needs a DSN that gives its server as host:port"))
	}
	return address
}
