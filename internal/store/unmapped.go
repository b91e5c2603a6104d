package store

import (
	"slices"
	"strconv"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// LockUnmapped is unmapped, with the rows locked. It searches without locks, since on InnoDB a locking
// search of an unindexed column waits for every row, and then checks that what it found still holds.
func (s *Session) LockUnmapped(t *Table, integrationID uint64, fields []*model.Field, tuples [][]any) ([][]*model.Row, error) {
	matches, err := s.unmapped(t, integrationID, fields, tuples)
	if err != nil {
		return nil, err
	}
	keys := model.Keys(slices.Concat(matches...))
	locked, err := s.LockRows(t, keys)
	if err != nil {
		return nil, err
	}
	taken, err := s.ExternalIDs(Scope{integrationID, t.Type}, keys, true)
	if err != nil {
		return nil, err
	}
	for i, rows := range matches {
		matches[i] = nil
		for _, seen := range rows {
			row := locked[seen.Key]
			if row != nil && !row.Deleted && taken[row.Key] == nil &&
				!slices.ContainsFunc(fields, func(f *model.Field) bool { return !f.Same(seen.Value, row.Value) }) {
				matches[i] = append(matches[i], row)
				delete(locked, row.Key)
			}
		}
	}
	return matches, nil
}

// unmapped returns, for each of the tuples, the live rows that hold it in fields and that the integration
// has not mapped. A row that the database finds equal to several tuples goes to the first.
func (s *Session) unmapped(t *Table, integrationID uint64, fields []*model.Field, tuples [][]any) ([][]*model.Row, error) {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = t.Alias + "." + t.column(f).Quoted
	}
	matches := make([][]*model.Row, len(tuples))
	size := min(ChunkSize, s.Traits.MaxParams/(2*len(fields)+1))
	for start := 0; start < len(tuples); start += size {
		chunk := tuples[start:min(start+size, len(tuples))]
		var at int
		which := dialect.Join(len(chunk), "", func(i int) dialect.SQL {
			return dialect.SQL{" WHEN ", dialect.Equal(columns, chunk[i]), " THEN ", strconv.Itoa(start + i)}
		})
		err := s.selectRows(t, rowQuery{
			selection: selection{
				from:  dialect.SQL{t.Name},
				where: dialect.SQL{dialect.OneOf(columns, chunk), " AND ", s.notMapped(t, integrationID)},
			},
			extra: dialect.SQL{",CASE", which, " END"},
			dest:  []any{&at},
			keep: func(row *model.Row) (bool, error) {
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
