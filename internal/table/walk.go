package table

import (
	"iter"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// PageSize is the most results that a scan holds at once.
const PageSize = 5000

// Pages yields what next returns until that says that there is no more. No cursor is open while it yields.
func Pages[T any](next func() (page []T, more bool, err error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for {
			page, more, err := next()
			if !yield(page, err) || !more || err != nil {
				return
			}
		}
	}
}

// Walk walks a table in key order. item makes a result from the row just scanned.
func Walk[T any](t *Table, q Selection, extra []ExtraColumn, size int, item func(key string) T) iter.Seq2[[]T, error] {
	q.From = dialect.SQL{t.SQL.Name}
	q.Suffix = dialect.SQL{" ORDER BY ", strings.Join(t.SQL.KeySQL, ","), t.conn.Dialect.Page(size)}
	var lastKey string
	var last []string
	return Pages(func() (page []T, more bool, err error) {
		next := q
		if last != nil {
			next.Where = dialect.SQL{dialect.After(t.conn.Dialect, t.SQL.KeySQL, t.SQL.Args(last)), " AND ", q.Where}
		}
		count := 0
		err = t.SelectKeys(next, extra, func(key string, parts []string) error {
			count++
			if key != lastKey || last == nil { // a join of the caller's may repeat a row
				page = append(page, item(key))
			}
			lastKey, last = key, append(last[:0], parts...)
			return nil
		})
		return page, count == size, err
	})
}

// A KeyTime is a row's key, and when the row was made.
type KeyTime struct {
	Key       string
	CreatedAt time.Time
}

// WalkKeys walks the live rows that meet a condition.
func (t *Table) WalkKeys(condition dialect.SQL) iter.Seq2[[]KeyTime, error] {
	created := timeScanner{unit: t.Creation.Unit}
	var extra []ExtraColumn
	if t.Creation.qualified != "" {
		extra = []ExtraColumn{{t.Creation.qualified, &created}}
	}
	return Walk(t, Selection{Where: condition}, extra, PageSize, func(key string) KeyTime { return KeyTime{key, created.Time} })
}
