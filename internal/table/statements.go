package table

import (
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// maxStatementBytes keeps a statement well inside MariaDB's default packet limit of 16 MB.
const maxStatementBytes = 4 << 20

// A group is the rows that write the same columns, and so can share a statement.
type group struct {
	fields []*model.Field
	writes []*Write
}

// groupBy groups writes by the fields that each adds to common, and by those that its hooks omit.
func groupBy(writes []*Write, common []*model.Field, own func(w *Write, into []*model.Field) []*model.Field) []*group {
	var (
		groups    []*group
		fields    []*model.Field
		signature []byte
		known     = map[string]*group{}
	)
	for _, w := range writes {
		fields = own(w, fields[:0])
		signature = appendFields(appendFields(signature[:0], fields), w.omitted)
		g := known[string(signature)]
		if g == nil {
			g = &group{fields: slices.DeleteFunc(slices.Concat(common, fields), func(f *model.Field) bool { return slices.Contains(w.omitted, f) })}
			known[string(signature)], groups = g, append(groups, g)
		}
		g.writes = append(g.writes, w)
	}
	return groups
}

func appendFields(signature []byte, fields []*model.Field) []byte {
	for _, f := range fields {
		signature = append(strconv.AppendInt(signature, int64(f.Index), 10), ',')
	}
	return append(signature, ';')
}

// A chunk is as many rows of a group as fit in one statement, column by column.
type chunk struct {
	writes  []*Write
	columns []dialect.Values
}

// chunks splits a group by the number of parameters and by their size, into at most the given number of rows.
func (t *Table) chunks(g *group, most int, value func(w *Write, f *model.Field) (any, error)) ([]chunk, error) {
	var all []chunk
	row := make([]any, len(g.fields))
	limit := min(most, max(1, t.conn.Traits.MaxParams/(len(g.fields)+1)))
	size := 0
	for i, w := range g.writes {
		rowSize := 0
		for c, f := range g.fields {
			var err error
			if row[c], err = value(w, f); err != nil {
				return nil, err
			}
			if v := reflect.ValueOf(row[c]); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
				rowSize += v.Len()
			} else if _, isSQL := row[c].(gorm.Valuer); isSQL { // it may bind several parameters
				limit = min(limit, max(1, t.conn.Traits.MaxParams/(8*len(g.fields))))
			}
		}
		if rowSize > maxStatementBytes {
			row[len(row)-1] = t.conn.Dialect.SendInPieces(row[len(row)-1])
		}
		if i == 0 || len(all[len(all)-1].writes) >= limit || size+rowSize > maxStatementBytes {
			all, size = append(all, t.newChunk(g.fields, min(limit, len(g.writes)-i))), 0
		}
		last := &all[len(all)-1]
		last.writes, size = append(last.writes, w), size+rowSize
		for c := range row {
			last.columns[c].Each = append(last.columns[c].Each, row[c])
		}
	}
	return all, nil
}

func (t *Table) newChunk(fields []*model.Field, rows int) chunk {
	c := chunk{writes: make([]*Write, 0, rows), columns: make([]dialect.Values, len(fields))}
	for i, f := range fields {
		c.columns[i] = dialect.Values{Column: *t.ColumnOf(f), Each: make([]any, 0, rows)}
	}
	return c
}

// sendAll runs statements from within a step. The last runs as db's own, for loggers and tracers to find
// there, and each of the others as a raw statement.
func (t *Table) sendAll(db *gorm.DB, statements []dialect.SQL, send func(db *gorm.DB, i int) error) error {
	for i, statement := range statements {
		statement = append(statement, t.tag)
		if i == len(statements)-1 {
			statement.Build(db.Statement)
			return send(db, i)
		}
		if err := t.conn.Raw(statement, func(db *gorm.DB) error { return send(db, i) }); err != nil {
			return err
		}
	}
	return nil
}
