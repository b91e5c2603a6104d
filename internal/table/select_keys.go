package table

import (
	"database/sql"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// An ExtraColumn is selected beside a key.
type ExtraColumn struct {
	SQL  any // text, or a [clause.Expression]
	Dest any
}

// keyStatement returns a query that callbacks take for one on the table, but that fills no struct.
func (t *Table) keyStatement() *gorm.DB {
	db := t.queryStatement()
	if t.Model != nil {
		db.Statement.Model = t.Model.New().Addr().Interface()
	} else {
		db.Statement.Table = t.name.Table
	}
	return db
}

// SelectKeys runs a selection for the text of each row's key, and of the key's parts.
func (t *Table) SelectKeys(q Selection, extra []ExtraColumn, each func(key string, parts []string) error) error {
	db := t.keyStatement()
	parts, dest := t.keyParts()
	list := dialect.SQL{strings.Join(t.SQL.PartTexts, ",")}
	for _, column := range extra {
		list, dest = append(list, ",", column.SQL), append(dest, column.Dest)
	}
	db.Statement.Dest = &parts
	return conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
		stmt := db.Statement
		stmt.Clauses["SELECT"] = clause.Clause{Name: "SELECT", Expression: list}
		delete(stmt.Clauses, "ORDER BY")
		delete(stmt.Clauses, "FOR")
		stmt.Preloads, stmt.SkipHooks = nil, true // there are no structs for them
		if t.live != nil && (!stmt.Unscoped || t.conn.IsWriting()) && !q.Deleted {
			q.Where, q.Deleted = dialect.SQL{dialect.Unestimated(t.live), " AND ", q.Where}, true
		}
		if err := t.build(db, &q); err != nil {
			return err
		}
		return t.conn.ScanAll(db, func() error { return each(keytext.Join(parts), parts) }, dest...)
	}})
}

// selectBareRows is SelectRows for a table with no model, and with no outer join or extra columns.
func (t *Table) selectBareRows(q RowQuery) error {
	var createdAt sql.NullInt64
	var extra []ExtraColumn
	if t.Creation.Micros != "" {
		extra = []ExtraColumn{{t.Creation.Micros, &createdAt}}
	}
	return t.SelectKeys(q.Selection, extra, func(key string, _ []string) error {
		_, err := q.Keep(&model.Row{Key: key, CreatedAt: createdAt.Int64})
		return err
	})
}

// keyParts returns room for the texts of a key's parts, and the pointers to scan them through.
func (t *Table) keyParts() (parts []string, dest []any) {
	parts = make([]string, len(t.SQL.Key))
	for i := range parts {
		dest = append(dest, &parts[i])
	}
	return parts, dest
}
