package table

import (
	"slices"
	"strconv"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// LockMatches finds and locks, for each of the tuples, the live rows that hold it in fields and that meet a
// condition. It searches without locks, since on InnoDB a locking search of an unindexed column waits for
// every row, and then checks that the rows still hold those values.
func (t *Table) LockMatches(fields []*model.Field, tuples [][]any, condition dialect.SQL) ([][]*model.Row, error) {
	matches, err := t.matches(fields, tuples, condition)
	if err != nil {
		return nil, err
	}
	locked, err := t.LockRows(model.Keys(slices.Concat(matches...)))
	if err != nil {
		return nil, err
	}
	for i, rows := range matches {
		matches[i] = nil
		for _, seen := range rows {
			row := locked[seen.Key]
			if row != nil && !row.Deleted && !slices.ContainsFunc(fields, func(f *model.Field) bool { return !f.Same(seen.Value, row.Value) }) {
				matches[i] = append(matches[i], row)
				delete(locked, row.Key)
			}
		}
	}
	return matches, nil
}

// matches is the search of LockMatches. A row that the database finds equal to several tuples goes to the first.
func (t *Table) matches(fields []*model.Field, tuples [][]any, condition dialect.SQL) ([][]*model.Row, error) {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = t.SQL.Alias + "." + t.column(f).Quoted
	}
	matches := make([][]*model.Row, len(tuples))
	size := min(conn.ChunkSize, t.conn.Traits.MaxParams/(2*len(fields)+1))
	for start := 0; start < len(tuples); start += size {
		chunk := tuples[start:min(start+size, len(tuples))]
		var at int
		which := dialect.Join(len(chunk), "", func(i int) dialect.SQL {
			return dialect.SQL{" WHEN ", dialect.Equal(columns, chunk[i]), " THEN ", strconv.Itoa(start + i)}
		})
		err := t.SelectRows(RowQuery{
			Selection: Selection{
				From:  dialect.SQL{t.SQL.Name},
				Where: dialect.SQL{dialect.OneOf(columns, chunk), " AND ", condition},
			},
			Extra: dialect.SQL{",CASE", which, " END"},
			Dest:  []any{&at},
			Keep: func(row *model.Row) (bool, error) {
				if row != nil {
					matches[at] = append(matches[at], row)
				}
				return true, nil
			},
		})
		if err != nil {
			return nil, err
		}
	}
	return matches, nil
}
