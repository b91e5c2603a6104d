package table

import (
	"database/sql"
	"reflect"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Selection is a query on a user's table. GORM builds it, so the caller's conditions, the model's
// soft-delete scope and other plugins' filters all apply.
type Selection struct {
	From    dialect.SQL
	Where   dialect.SQL
	Suffix  dialect.SQL
	Deleted bool // soft-deleted rows are wanted too
	// Outer means that From joins the table to something that may have no row in it. Such results are kept
	// unless [Table.DropsEmptyResults].
	Outer bool
	// InnerFrom, if set, replaces an Outer From when the caller locks the rows, which an outer join forbids.
	InnerFrom dialect.SQL
}

// DropsEmptyResults reports whether the last query may have dropped the results of an outer join that had no row.
func (t *Table) DropsEmptyResults() bool {
	return t.filter.opaque || t.Model != nil && t.Model.LiveValue != nil
}

// build writes the query, once the caller's scopes have run.
func (t *Table) build(db *gorm.DB, q *Selection) error {
	stmt := db.Statement
	if err := t.noteFilter(stmt); err != nil {
		return err
	}
	from, where := q.From, t.filter.where
	if _, locks := stmt.Clauses["FOR"]; locks && q.InnerFrom != nil {
		from = q.InnerFrom
	}
	if where != nil && q.Outer {
		where = dialect.SQL{"(", where, " OR ", t.SQL.KeySQL[0], " IS NULL)"}
	}
	if q.Where != nil {
		where = and(where, q.Where)
	}
	if where != nil {
		stmt.AddClause(clause.Where{Exprs: []clause.Expression{where}})
	}
	table, unscoped := stmt.TableExpr, stmt.Unscoped
	stmt.TableExpr, stmt.Unscoped = &clause.Expr{SQL: "?", Vars: []any{from}}, unscoped || q.Deleted
	callbacks.BuildQuerySQL(db)
	stmt.TableExpr, stmt.Unscoped = table, unscoped
	q.Suffix.Build(stmt)
	_, _ = stmt.WriteString(t.tag)
	return db.Error
}

func (t *Table) queryStatement() *gorm.DB {
	if t.IgnoresConditions {
		return t.conn.Statement()
	}
	return t.conn.FilteredStatement()
}

// A RowQuery is a selection of whole rows, each with some columns that are not the model's.
type RowQuery struct {
	Selection
	Extra dialect.SQL // each column starts with a comma
	Dest  []any
	// Keep is called for each result, with nil if an outer join found no row. A row that it keeps goes on
	// to the preloads and AfterFind hooks.
	Keep func(row *model.Row) (bool, error)
}

// SelectRows runs a query for whole rows. Of a table with no model, a row has only its key and creation time.
func (t *Table) SelectRows(q RowQuery) error {
	if t.Model == nil {
		return t.selectBareRows(q)
	}
	found := reflect.New(reflect.SliceOf(reflect.PointerTo(t.Model.Schema.ModelType)))
	db := t.queryStatement()
	db.Statement.Model, db.Statement.Dest = found.Interface(), found.Interface()
	return conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
		state := t.newState(q.Deleted, t.selectsEveryField(db.Statement))
		t.selectColumns(db.Statement, dialect.SQL{q.Extra, state.columns})
		if err := t.build(db, &q.Selection); err != nil {
			return err
		}
		extra := slices.Concat(q.Dest, state.dest)
		scanner, list := t.Model.NewScanner(db.Statement.Context, extra...), found.Elem()
		each := func(rows *sql.Rows) error {
			row, err := scanner.Scan(rows, t.Model.New())
			if err != nil {
				return err
			}
			if row != nil {
				state.fill(row, scanner)
				scanJoins(db, rows, row)
				if t.conn.IsWriting() {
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
		}
		defer func() { db.RowsAffected = int64(list.Len()) }()
		if t.conn.IsWriting() {
			return t.fetchRows(db, len(extra), each)
		}
		return t.conn.Fetch(db, !t.hasFloat32, each)
	}})
}

// A state is the columns that say whether a row is soft-deleted and when it was made, and room to scan them.
type state struct {
	columns   dialect.SQL
	dest      []any
	deleted   bool
	createdAt sql.NullInt64
	creation  *Creation // if the time comes from the model's own column
}

// newState returns the columns for a result. hasFields says that it has every field of the model.
func (t *Table) newState(withDeleted, hasFields bool) *state {
	s := &state{}
	if withDeleted && t.live != nil {
		s.columns, s.dest = append(s.columns, ",CASE WHEN ", t.live, " THEN 0 ELSE 1 END"), append(s.dest, &s.deleted)
	}
	if hasFields && t.Creation.readable && t.Model.CreatedAt.Readable {
		s.creation = &t.Creation
	} else if t.Creation.Micros != "" {
		s.columns, s.dest = append(s.columns, ",", t.Creation.Micros), append(s.dest, &s.createdAt)
	}
	return s
}

func (s *state) fill(row *model.Row, scanner *model.Scanner) {
	if s.creation != nil {
		s.createdAt.Int64 = s.creation.microsOf(scanner.CreatedAt)
	}
	row.Deleted, row.CreatedAt = s.deleted, max(0, s.createdAt.Int64)
}

func (t *Table) selectsEveryField(stmt *gorm.Statement) bool {
	return stmt.Clauses["SELECT"].Expression == nil && len(stmt.Selects)+len(stmt.Omits) == 0 && (len(stmt.Joins) == 0 || t.conn.IsWriting())
}

// selectColumns sets the SELECT list: the caller's or the model's, then the key, then extra.
func (t *Table) selectColumns(stmt *gorm.Statement, extra dialect.SQL) {
	c := stmt.Clauses["SELECT"]
	if t.selectsEveryField(stmt) {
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
