package main

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// A timer sleeps to within microseconds, and holds neither a core nor a thread while it does.
//
// On Linux, the Go runtime waits for its own timers in whole milliseconds, so time.Sleep can double a delay
// of one. A timerfd wakes the runtime as a socket does.
type timer struct {
	fd   uintptr
	file *os.File
}

func newTimer() (*timer, error) {
	const clockMonotonic = 1
	fd, _, errno := syscall.Syscall(syscall.SYS_TIMERFD_CREATE, clockMonotonic, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errno != 0 {
		return nil, os.NewSyscallError("timerfd_create", errno)
	}
	return &timer{fd, os.NewFile(fd, "timerfd")}, nil
}

func (t *timer) sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	setting := struct{ interval, value syscall.Timespec }{value: syscall.NsecToTimespec(d.Nanoseconds())}
	//nolint:gosec // The kernel reads the setting.
	_, _, errno := syscall.Syscall6(syscall.SYS_TIMERFD_SETTIME, t.fd, 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("timerfd_settime", errno)
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

func (t *timer) close() { _ = t.file.Close() }
