package migrate

import (
	"cmp"
	"database/sql"
	"iter"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A columnValue is a row's key, and the text of one of its columns.
type columnValue struct {
	Key, Value string
	CreatedAt  int64 // see [model.Row]
}

// columnValues walks every row of a table, soft-deleted or not, for the text of a column.
func columnValues(t *table.Table, column dialect.Column) iter.Seq2[[]columnValue, error] {
	var value sql.NullString
	everyRow := table.Selection{Where: dialect.SQL{"1 = 1"}, Deleted: true}
	var createdAt sql.NullInt64
	extra := []table.ExtraColumn{{SQL: columnText(t, column), Dest: &value}, {SQL: cmp.Or(t.Creation.Micros, "NULL"), Dest: &createdAt}}
	return table.Walk(t, everyRow, extra, 4*conn.ChunkSize, func(key string) columnValue {
		return columnValue{key, value.String, max(0, createdAt.Int64)}
	})
}

// findDuplicates calls each with every text that more than one row has in a column.
func findDuplicates(t *table.Table, column dialect.Column, each func(string)) error {
	var value sql.NullString
	d, from := t.Conn().Dialect, dialect.SQL{t.SQL.Name}
	filter, err := t.Filter()
	if err != nil {
		return err
	}
	if filter != nil {
		from = append(from, " WHERE ", filter)
	}
	return t.Conn().Query(d.Duplicates(d.Exact(columnText(t, column)), from), func() error {
		each(value.String)
		return nil
	}, &value)
}

func columnText(t *table.Table, column dialect.Column) string {
	if column.Family == dialect.PaddedText {
		column.Family = dialect.Text // the padding is not part of an ID
	}
	return t.Conn().Dialect.ToText(t.SQL.Alias+"."+column.Quoted, dialect.KeyPart{Column: column})
}
