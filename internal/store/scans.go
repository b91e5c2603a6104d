package store

import (
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// scanPage is the most results that a scan holds at once.
const scanPage = 5000

// pages yields what next returns until that says that there is no more. No cursor is open while it yields.
func pages[T any](next func() (page []T, more bool, err error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for {
			page, more, err := next()
			if !yield(page, err) || !more || err != nil {
				return
			}
		}
	}
}

// keyPages walks a table in key order. item makes a result from the row just scanned.
func keyPages[T any](s *Session, t *Table, q selection, extra *extraColumn, size int, item func(key string) T) iter.Seq2[[]T, error] {
	q.from = dialect.SQL{t.Name}
	q.suffix = dialect.SQL{" ORDER BY ", strings.Join(t.KeySQL, ","), fmt.Sprintf(s.Traits.PageLimit, size)}
	var lastKey string
	var last []string
	return pages(func() (page []T, more bool, err error) {
		next := q
		if last != nil {
			next.where = dialect.SQL{dialect.After(s.Dialect, t.KeySQL, t.Args(last)), " AND ", q.where}
		}
		count := 0
		err = s.selectKeys(t, next, extra, func(key string, parts []string) {
			if count++; key != lastKey || last == nil { // a join of the caller's may repeat a row
				page = append(page, item(key))
			}
			lastKey, last = key, append(last[:0], parts...)
		})
		return page, count == size, err
	})
}

// A KeyTime is a row's key, and when the row was made.
type KeyTime struct {
	Key       string
	CreatedAt time.Time
}

// Orphans walks the live rows that the integration has not mapped. An ID of zero stands for any.
func (s *Session) Orphans(t *Table, integrationID uint64) iter.Seq2[[]KeyTime, error] {
	var created anyTime
	var extra *extraColumn
	if t.createdAt != "" {
		extra = &extraColumn{t.createdAt, &created}
	}
	candidates := keyPages(s, t, selection{where: s.notMapped(t, integrationID)}, extra, scanPage, func(key string) KeyTime {
		return KeyTime{key, created.Time}
	})
	if len(t.Key) == 1 {
		return candidates
	}
	// The databases do not all spell a control character in JSON as the stored format does.
	return func(yield func([]KeyTime, error) bool) {
		for page, err := range candidates {
			var doubtful []string
			for _, row := range page {
				if strings.Contains(row.Key, `\`) {
					doubtful = append(doubtful, row.Key)
				}
			}
			var mapped map[string][]string
			if err == nil {
				mapped, err = s.ExternalIDs(Scope{integrationID, t.Type}, doubtful, false)
			}
			if !yield(slices.DeleteFunc(page, func(row KeyTime) bool { return mapped[row.Key] != nil }), err) || err != nil {
				return
			}
		}
	}
}

const mappingAlias = "_integrations_mapping"

// notMapped is the condition that no live mapping points at a row. The key becomes text, and not the
// other way round, so that the index on internal_id is used and no digit is lost.
func (s *Session) notMapped(t *Table, integrationID uint64) dialect.SQL {
	const internalID = mappingAlias + ".internal_id"
	return dialect.SQL{"NOT ", s.Dialect.Exists(dialect.Subquery{
		From: s.mappings + " AS " + mappingAlias, Search: t.internalID, Outer: t.KeySQL[0],
		Where: dialect.SQL{
			internalID + " = ", s.Dialect.Collate(t.KeyText, t.internalID), s.sameKey(t, internalID, t.IntegerKey()),
			" AND ", s.liveMappings(Scope{integrationID, t.Type}, mappingAlias+"."),
		},
	})}
}

// unestimated hides a filter from the planner. One that expects few rows to pass would read and sort the
// whole table for every page, and not walk the key's index.
func unestimated(condition dialect.SQL) dialect.SQL {
	return dialect.SQL{"CASE WHEN ", condition, " THEN true ELSE false END"}
}

// sameKey adds, unless it is certain already, that text is a row's key byte for byte.
func (s *Session) sameKey(t *Table, text string, certain bool) string {
	if certain {
		return ""
	}
	return " AND " + s.Dialect.Exact(text) + " = " + s.Dialect.Exact(t.KeyText)
}

// A ColumnValue is a row's key, and the text of one of its columns.
type ColumnValue struct{ Key, Value string }

// ColumnValues walks every row of a table, soft-deleted or not, for the text of a column.
func (s *Session) ColumnValues(t *Table, column dialect.Column) iter.Seq2[[]ColumnValue, error] {
	var value sql.NullString
	extra := &extraColumn{s.columnText(t, column), &value}
	return keyPages(s, t, selection{where: dialect.SQL{"1 = 1"}, deleted: true}, extra, 4*ChunkSize, func(key string) ColumnValue {
		return ColumnValue{key, value.String}
	})
}

// Duplicates calls each with every text that more than one row has in a column.
func (s *Session) Duplicates(t *Table, column dialect.Column, each func(string)) error {
	var value sql.NullString
	return s.Query(s.Dialect.Duplicates(s.Dialect.Exact(s.columnText(t, column)), t.Name), func() error {
		each(value.String)
		return nil
	}, &value)
}

func (s *Session) columnText(t *Table, column dialect.Column) string {
	if column.Family == dialect.PaddedText {
		column.Family = dialect.Text // the padding is not part of an ID
	}
	return s.Dialect.ToText(t.Alias+"."+column.Quoted, dialect.KeyPart{Column: column})
}
