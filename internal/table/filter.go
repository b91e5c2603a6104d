package table

import (
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A filter is what the caller and other plugins' callbacks added to a statement.
type filter struct {
	where clause.Expression // in parentheses, so that an Or cannot widen a match; or nil
	// opaque means that joins, a lock or the model's own clauses narrow a query in ways that where does not show.
	opaque bool
}

// takeWhere removes a statement's condition and returns it, or nil if there is none.
func takeWhere(stmt *gorm.Statement) clause.Expression {
	c, ok := stmt.Clauses["WHERE"]
	if !ok {
		return nil
	}
	delete(stmt.Clauses, "WHERE")
	if where, ok := c.Expression.(clause.Where); ok {
		if len(where.Exprs) == 0 {
			return nil
		}
		// Goroutines may share the caller's chain, and GORM reorders a condition in place as it builds it.
		c.Expression = clause.Where{Exprs: slices.Clone(where.Exprs)}
	}
	return condition{c.Expression, stmt.Table, stmt.Schema}
}

// A condition can be built into any statement, although it refers to the table of the one that it came from.
type condition struct {
	clause.Expression
	table  string
	schema *schema.Schema
}

func (c condition) Build(b clause.Builder) {
	if stmt, ok := b.(*gorm.Statement); ok {
		table, expression, parsed := stmt.Table, stmt.TableExpr, stmt.Schema
		stmt.Table, stmt.TableExpr, stmt.Schema = c.table, nil, c.schema
		defer func() { stmt.Table, stmt.TableExpr, stmt.Schema = table, expression, parsed }()
	}
	dialect.SQL{"(", c.Expression, ")"}.Build(b)
}

// and joins the conditions that are not nil. It returns nil if there are none.
func and(conditions ...clause.Expression) clause.Expression {
	conditions = slices.DeleteFunc(conditions, func(c clause.Expression) bool { return c == nil })
	if len(conditions) == 0 {
		return nil
	}
	return dialect.Join(len(conditions), " AND ", func(i int) dialect.SQL { return dialect.SQL{conditions[i]} })
}

// checkTable refuses a statement that has been pointed at another table, whose keys mean other rows.
func (t *Table) checkTable(stmt *gorm.Statement) error {
	name := dialect.ParseQuotedName(stmt.Table)
	sameExpression := stmt.TableExpr == nil || stmt.TableExpr.SQL == stmt.Quote(t.name.String())
	if sameExpression && (stmt.Table == t.name.Table || name.Table == t.name.Table && (name.Schema == "" || name == t.name)) {
		return nil
	}
	return fmt.Errorf("%w: Table, a scope or a callback sends the statements of %s to another table, which mappings cannot follow; "+
		"give each table a model of its own, or each tenant a schema", conn.ErrInvalidDB, t.Type)
}

// checkWrite refuses a write to which a callback has added what the plugin's own statement would drop.
func (t *Table) checkWrite(stmt *gorm.Statement) error {
	for _, name := range stmt.BuildClauses {
		if stmt.Clauses[name].Expression != nil && name != "WHERE" && name != "RETURNING" {
			return fmt.Errorf("%w: a callback adds the clause %s to a write of %s, which the plugin cannot apply", conn.ErrInvalidDB, name, t.Type)
		}
	}
	if stmt.SQL.Len() > 0 {
		return fmt.Errorf("%w: a callback builds its own statement for a write of %s, which the plugin cannot apply", conn.ErrInvalidDB, t.Type)
	}
	return t.checkTable(stmt)
}

// narrowWrite returns the condition, or nil, that an UPDATE or DELETE of some locked rows needs besides their
// keys. It makes sure that the statement then reaches those rows, and no others.
func (t *Table) narrowWrite(stmt *gorm.Statement, writes []*Write) (clause.Expression, error) {
	where := takeWhere(stmt)
	if !t.UniqueKey { // the filter is what told the locked rows from their namesakes
		where = and(where, t.filter.where)
	} else if where == nil {
		return nil, nil //nolint:nilnil // No condition is needed.
	}
	keys := make([]string, len(writes))
	for i, w := range writes {
		keys[i] = w.Row.Key
	}
	reached, err := t.countByKey(keys, where)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		switch {
		case reached[key] == 0:
			return nil, conn.Blame(fmt.Errorf("%w: a condition from a hook or callback spares the row %q of %s", ErrRowHidden, key, t.Type))
		case reached[key] > 1:
			return nil, t.sharedKeyError(key)
		}
	}
	return where, nil
}

func (t *Table) sharedKeyError(key string) error {
	return fmt.Errorf("%w: several rows of %s have the key %q; give the model the table's whole key, or narrow db to one tenant",
		model.ErrInvalidModel, t.name, key)
}

// Filter returns the condition that the caller and other plugins put on queries of the table, or nil. It
// sends no statement.
func (t *Table) Filter() (clause.Expression, error) {
	db := t.keyStatement()
	db.Statement.Dest = new([]string)
	err := conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
		db.Statement.Preloads, db.Statement.SkipHooks = nil, true // there are no structs for them
		return t.noteFilter(db.Statement)
	}})
	return t.filter.where, err
}

// CheckNotRedirected returns an error if a callback sends the table's queries to another table.
func (t *Table) CheckNotRedirected() error {
	_, err := (&Table{Shape: t.Shape, conn: t.conn, IgnoresConditions: true}).Filter()
	return err
}

// noteFilter checks a query once the caller's scopes and other plugins' callbacks have run, and takes its condition.
func (t *Table) noteFilter(stmt *gorm.Statement) error {
	_, limited := stmt.Clauses["LIMIT"]
	_, grouped := stmt.Clauses["GROUP BY"]
	_, locks := stmt.Clauses["FOR"]
	if limited || grouped || stmt.SQL.Len() > 0 {
		return fmt.Errorf("%w: Limit, Offset, Group and Raw do not apply to look-ups, scans or writes", conn.ErrInvalidDB)
	}
	if t.conn.IsWriting() && len(stmt.Selects)+len(stmt.Omits) > 0 {
		return fmt.Errorf("%w: a scope or callback adds Select or Omit to the queries of %s, and a write needs whole rows", conn.ErrInvalidDB, t.Type)
	}
	t.filter = filter{where: takeWhere(stmt), opaque: locks || len(stmt.Joins) > 0 || t.Model != nil && t.Model.HasOwnFilter}
	return t.checkTable(stmt)
}
