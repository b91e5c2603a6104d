package table

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Selection is a query on a user's table. GORM builds it, so the caller's conditions, the model's
// soft-delete scope and other plugins' filters all apply.
type Selection struct {
	From    dialect.SQL
	Where   dialect.SQL
	Suffix  dialect.SQL
	Deleted bool // soft-deleted rows are wanted too
}

// build writes the query, once the caller's scopes have run.
func (q *Selection) build(db *gorm.DB, t *Table) error {
	stmt := db.Statement
	_, limited := stmt.Clauses["LIMIT"]
	_, grouped := stmt.Clauses["GROUP BY"]
	if limited || grouped || stmt.SQL.Len() > 0 || stmt.TableExpr != nil && stmt.TableExpr.SQL != stmt.Quote(t.name.String()) {
		return fmt.Errorf("%w: Limit, Offset, Group, Table and Raw do not apply to look-ups or scans", conn.ErrInvalidDB)
	}
	if c, ok := stmt.Clauses["WHERE"]; ok { // in parentheses, so that an Or cannot widen the match
		stmt.Clauses["WHERE"] = clause.Clause{Name: "WHERE", Expression: clause.Where{Exprs: []clause.Expression{
			dialect.SQL{"(", cloneWhere(c.Expression), ")"},
		}}}
	}
	if q.Where != nil {
		stmt.AddClause(clause.Where{Exprs: []clause.Expression{q.Where}})
	}
	table, unscoped := stmt.TableExpr, stmt.Unscoped
	stmt.TableExpr, stmt.Unscoped = &clause.Expr{SQL: "?", Vars: []any{q.From}}, unscoped || q.Deleted
	callbacks.BuildQuerySQL(db)
	stmt.TableExpr, stmt.Unscoped = table, unscoped
	q.Suffix.Build(stmt)
	return db.Error
}

// cloneWhere guards a chain that goroutines share: GORM reorders a condition in place as it builds it.
func cloneWhere(condition clause.Expression) clause.Expression {
	if where, ok := condition.(clause.Where); ok {
		return clause.Where{Exprs: slices.Clone(where.Exprs)}
	}
	return condition
}

// A RowQuery is a selection of whole rows, each with some columns that are not the model's.
type RowQuery struct {
	Selection
	Extra dialect.SQL
	Dest  []any
	// Keep is called for each result, with nil if an outer join found no row. A row that it keeps goes on
	// to the preloads and AfterFind hooks.
	Keep func(row *model.Row) (bool, error)
}

// SelectRows runs a query for whole rows.
func (t *Table) SelectRows(q RowQuery) error {
	found := reflect.New(reflect.SliceOf(reflect.PointerTo(t.Model.Schema.ModelType)))
	db := t.conn.FilteredStatement()
	db.Statement.Model, db.Statement.Dest = found.Interface(), found.Interface()
	deleted := false
	if q.Deleted && t.live != nil {
		q.Extra, q.Dest = append(q.Extra, ",CASE WHEN ", t.live, " THEN 0 ELSE 1 END"), append(q.Dest, &deleted)
	}
	return conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
		t.selectColumns(db.Statement, q.Extra)
		if err := q.build(db, t); err != nil {
			return err
		}
		scanner, list := t.Model.NewScanner(db.Statement.Context, q.Dest...), found.Elem()
		err := t.conn.Fetch(db, !t.hasFloat32, func(rows *sql.Rows) error {
			row, err := scanner.Scan(rows, t.Model.New())
			if err != nil {
				return err
			}
			if row != nil {
				row.Deleted = deleted
				scanJoins(db, rows, row)
				if q.Deleted { // as in every read for a write
					t.Model.Snapshot(row)
				}
			}
			kept, err := q.Keep(row)
			if kept && row != nil {
				list.Grow(1)
				list.SetLen(list.Len() + 1)
				list.Index(list.Len() - 1).Set(row.Value.Addr())
			}
			return err
		})
		db.RowsAffected = int64(list.Len())
		return err
	}})
}

// selectColumns sets the SELECT list: the caller's or the model's, then the key, then extra.
func (t *Table) selectColumns(stmt *gorm.Statement, extra dialect.SQL) {
	c := stmt.Clauses["SELECT"]
	if c.Expression == nil && len(stmt.Selects)+len(stmt.Omits)+len(stmt.Joins) == 0 {
		c = clause.Clause{Name: "SELECT", Expression: dialect.SQL{t.selectList, extra}}
	} else {
		c.AfterExpression = dialect.SQL{",", strings.Join(t.SQL.KeySQL, ","), extra}
	}
	stmt.Clauses["SELECT"] = c
}

// scanJoins has GORM read the associations that the caller joined.
func scanJoins(db *gorm.DB, rows *sql.Rows, row *model.Row) {
	if stmt := db.Statement; len(stmt.Joins) > 0 {
		list, count := stmt.ReflectValue, db.RowsAffected
		stmt.ReflectValue = row.Value
		gorm.Scan(rows, db, gorm.ScanInitialized)
		stmt.ReflectValue, db.RowsAffected = list, count
	}
}

// An ExtraColumn is selected beside a key.
type ExtraColumn struct {
	SQL  string
	Dest any
}

// selectKeys runs a selection for the text of each row's key, and of the key's parts.
func (t *Table) selectKeys(q Selection, extra *ExtraColumn, each func(key string, parts []string)) error {
	db := t.conn.FilteredStatement()
	if t.Model != nil {
		db.Statement.Model = t.Model.New().Addr().Interface()
	} else {
		db.Statement.Table = t.name.Table
	}
	parts, dest := t.keyParts()
	list := slices.Clone(t.SQL.PartTexts)
	if extra != nil {
		list, dest = append(list, extra.SQL), append(dest, extra.Dest)
	}
	db.Statement.Dest = &parts
	return conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
		stmt := db.Statement
		stmt.Clauses["SELECT"] = clause.Clause{Name: "SELECT", Expression: dialect.SQL{strings.Join(list, ",")}}
		delete(stmt.Clauses, "ORDER BY")
		delete(stmt.Clauses, "FOR")
		stmt.Preloads, stmt.SkipHooks = nil, true // there are no structs for them
		if t.live != nil && !stmt.Unscoped && !q.Deleted {
			q.Where, q.Deleted = dialect.SQL{dialect.Unestimated(t.live), " AND ", q.Where}, true
		}
		if err := q.build(db, t); err != nil {
			return err
		}
		return t.conn.ScanAll(db, func() error {
			each(keytext.Join(parts), parts)
			return nil
		}, dest...)
	}})
}

// keyParts returns room for the texts of a key's parts, and the pointers to scan them through.
func (t *Table) keyParts() (parts []string, dest []any) {
	parts = make([]string, len(t.SQL.Key))
	for i := range parts {
		dest = append(dest, &parts[i])
	}
	return parts, dest
}
