//go:build !linux

package main

import "time"

// A timer sleeps as closely as the Go runtime does.
type timer struct{}

func newTimer() (*timer, error) { return &timer{}, nil }

func (*timer) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (*timer) close() {}
