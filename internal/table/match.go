package table

import (
	"strconv"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Match is the live rows that hold some values.
type Match struct {
	Count int
	Rows  []*model.Row // the first two, locked
}

// LockMatches finds, for each of the tuples, the live rows that hold it in fields and that meet a condition.
// A row that the database finds equal to several tuples goes to the first.
//
// It searches without locks, since on InnoDB a locking search of an unindexed column waits for every row, and
// then checks under their locks that the rows still match.
func (t *Table) LockMatches(fields []*model.Field, tuples [][]any, condition dialect.SQL) ([]Match, error) {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = t.qualified(t.ColumnOf(f))
	}
	matches := make([]Match, len(tuples))
	size := min(conn.ChunkSize, t.conn.Traits.MaxParams/(4*len(fields)+1))
	for start := 0; start < len(tuples); start += size {
		end := min(start+size, len(tuples))
		if err := t.lockMatches(columns, tuples[start:end], condition, matches[start:end]); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func (t *Table) lockMatches(columns []string, tuples [][]any, condition dialect.SQL, matches []Match) error {
	which := dialect.SQL{"CASE", dialect.Join(len(tuples), "", func(i int) dialect.SQL {
		return dialect.SQL{" WHEN ", dialect.Equal(columns, tuples[i]), " THEN ", strconv.Itoa(i)}
	}), " ELSE -1 END"}
	var at int
	var keys []string
	tupleOf := map[string]int{}
	search := Selection{From: dialect.SQL{t.SQL.Name}, Where: dialect.SQL{dialect.OneOf(columns, tuples), " AND ", condition}}
	err := t.SelectKeys(search, []ExtraColumn{{which, &at}}, func(key string, _ []string) error {
		if _, repeated := tupleOf[key]; repeated {
			return t.CheckRepeated(key)
		}
		matches[at].Count++
		if matches[at].Count <= 2 {
			keys, tupleOf[key] = append(keys, key), at
		}
		return nil
	})
	if err != nil {
		return err
	}
	rows, err := t.readRows(keys, dialect.ForUpdate, RowQuery{Extra: dialect.SQL{",", which}, Dest: []any{&at}, Keep: func(row *model.Row) (bool, error) {
		return !row.Deleted && at == tupleOf[row.Key], nil
	}})
	if err != nil {
		return err
	}
	for _, key := range keys {
		if match, row := &matches[tupleOf[key]], rows.Get(key); row != nil {
			match.Rows = append(match.Rows, row)
		} else {
			match.Count--
		}
	}
	return nil
}
