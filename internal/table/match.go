package table

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Match is the live rows that hold some values.
type Match struct {
	Rows []*model.Row // at most two, locked
	More bool         // there are others
}

// IsEmpty reports whether no row holds the values.
func (m *Match) IsEmpty() bool { return len(m.Rows) == 0 && !m.More }

// LockMatches finds, for each of the tuples, the live rows that hold it in fields and that meet a condition.
// A row that the database finds equal to several tuples goes to the first.
//
// It searches without locks, since on InnoDB a locking search of an unindexed column waits for every row, and
// then checks under their locks that the rows still match. Only where its snapshot may be old does the search lock.
func (t *Table) LockMatches(fields []*model.Field, tuples [][]any, condition dialect.SQL) ([]Match, error) {
	columns := t.qualifiedAll(fields)
	matches := make([]Match, len(tuples))
	size := min(conn.ChunkSize, t.conn.Traits.MaxParams/(4*len(fields)+1))
	for start := 0; start < len(tuples); start += size {
		end := min(start+size, len(tuples))
		s := search{Table: t, columns: columns, tuples: tuples[start:end], matches: matches[start:end], tupleOf: map[string]int{}}
		if err := s.findKeys(condition); err != nil {
			return nil, err
		}
		if err := s.lockRows(); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// A search is LockMatches for as many tuples as fit in a statement.
type search struct {
	*Table
	columns []string
	tuples  [][]any
	matches []Match
	tupleOf map[string]int // by the key of a row that matched
}

// which is an expression for the index of the first tuple that a row holds, or -1.
func (s *search) which() dialect.SQL {
	return dialect.SQL{"CASE", dialect.Join(len(s.tuples), "", func(i int) dialect.SQL {
		return dialect.SQL{" WHEN ", dialect.Equal(s.columns, s.tuples[i]), " THEN ", strconv.Itoa(i)}
	}), " ELSE -1 END"}
}

// findKeys reads a bounded number of keys, however many rows hold a tuple. If that cuts the result short, it
// searches again without the tuples that are known to have too many.
func (s *search) findKeys(condition dialect.SQL) error {
	counts := make([]int, len(s.tuples))
	for {
		var open [][]any
		for i, tuple := range s.tuples {
			if !s.matches[i].More {
				open = append(open, tuple)
			}
		}
		if open == nil {
			return nil
		}
		at, results, crowded, limit := 0, 0, false, 2*len(open)+100
		q := Selection{From: dialect.SQL{s.SQL.Name}, Where: dialect.SQL{dialect.OneOf(s.columns, open), " AND ", condition}}
		if !s.filter.opaque { // a join may repeat rows
			q.Suffix = dialect.SQL{" LIMIT ", strconv.Itoa(limit)}
		}
		q.Suffix = append(q.Suffix, s.conn.LockClause(dialect.Latest))
		seen := map[string]bool{}
		err := s.SelectKeys(q, []ExtraColumn{{s.which(), &at}}, func(key string, _ []string) error {
			results++
			_, known := s.tupleOf[key]
			switch {
			case seen[key]:
				return s.CheckRepeated(key)
			case known:
				seen[key] = true
			case counts[at] < 2:
				seen[key], s.tupleOf[key] = true, at
				counts[at]++
			default:
				crowded, s.matches[at].More = crowded || !s.matches[at].More, true
			}
			return nil
		})
		if err != nil || results < limit || !crowded {
			return err
		}
	}
}

func (s *search) lockRows() error {
	var at int
	keys := slices.Sorted(maps.Keys(s.tupleOf))
	q := RowQuery{Extra: dialect.SQL{",", s.which()}, Dest: []any{&at}}
	q.Keep = func(row *model.Row) (bool, error) { return !row.Deleted && at == s.tupleOf[row.Key], nil }
	rows, err := s.readRows(keys, dialect.ForUpdate, q)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if match, row := &s.matches[s.tupleOf[key]], rows.Get(key); row != nil {
			match.Rows = append(match.Rows, row)
		}
	}
	return nil
}
