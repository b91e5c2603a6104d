package dbtest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// A Reporter is the part of testing.TB that the checks use, which property tests also have.
type Reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must fails the test on an error.
func Must(t Reporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t Reporter, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got: %+v\nwant: %+v", got, want)
	}
}

// Fails fails the test unless err is target and mentions each of the words.
func Fails(t Reporter, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q does not mention %q", err, word)
		}
	}
}

// Collect returns all that a scan yields.
func Collect[T any](t Reporter, scan iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for item, err := range scan {
		Must(t, err)
		all = append(all, item)
	}
	return all
}

// Exec runs statements.
func Exec(t Reporter, db *gorm.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		Must(t, db.Exec(statement).Error)
	}
}

// Column returns the first column of a query's rows.
func Column[T any](t Reporter, db *gorm.DB, query string, args ...any) []T {
	t.Helper()
	var values []T
	Must(t, db.Raw(query, args...).Scan(&values).Error)
	return values
}

// Count returns the number of rows in a table, which may be followed by a WHERE clause.
func Count(t Reporter, db *gorm.DB, from string) int {
	t.Helper()
	return Column[int](t, db, "SELECT COUNT(*) FROM "+from)[0]
}

// Together runs fn in n goroutines that start at once, and fails the test on any error.
func Together(t Reporter, n int, fn func(worker int) error) {
	t.Helper()
	var wg sync.WaitGroup
	start, errs := make(chan struct{}), make([]error, n)
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = fn(i)
		})
	}
	close(start)
	wg.Wait()
	Must(t, errors.Join(errs...))
}

// A Log is a GORM logger that keeps statements and warnings.
type Log struct {
	mu                   sync.Mutex
	statements, warnings []string
}

// Statements returns the statements logged since it was last called.
func (l *Log) Statements() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	statements := l.statements
	l.statements = nil
	return statements
}

// Writes is Statements without the queries.
func (l *Log) Writes() []string {
	return slices.DeleteFunc(l.Statements(), func(s string) bool {
		verb, _, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(s)), " ")
		return verb == "SELECT" || verb == "WITH" || verb == "PRAGMA"
	})
}

// Warnings returns every warning so far.
func (l *Log) Warnings() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.warnings)
}

// LogMode implements [logger.Interface].
func (l *Log) LogMode(logger.LogLevel) logger.Interface { return l }

// Info implements [logger.Interface].
func (*Log) Info(context.Context, string, ...any) {}

// Error implements [logger.Interface].
func (*Log) Error(context.Context, string, ...any) {}

// Warn implements [logger.Interface].
func (l *Log) Warn(_ context.Context, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

// Trace implements [logger.Interface].
func (l *Log) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	sql, _ := statement()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.statements = append(l.statements, sql)
}
