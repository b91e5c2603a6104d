package dialect

import (
	"strings"

	"gorm.io/gorm/clause"
)

// Reads writes the look-ups. Each must use an index whatever the planner's statistics say.
type Reads interface {
	// Find is a query for mappings.
	Find(p Probe) SQL
	// JoinRows is a FROM list: each row of source, a query with the column [KeyAlias], then its row of t.
	// With outer, one that has no row gets NULLs.
	JoinRows(source SQL, t *Table, outer bool, lock string) (from SQL, suffix string)
	// RowsByKey is a FROM list and a condition for the rows of t with the given keys, which are sorted.
	RowsByKey(t *Table, keys []string, lock string) (from, where SQL, suffix string)
	// Exists is a condition that runs a subquery once for each outer row, by index. Left to themselves,
	// planners with poor statistics read the whole inner table for each row or each page.
	Exists(q Subquery) SQL
	// UseIndex follows a table in a FROM list, to keep the planner on one of its indexes. name may be empty.
	UseIndex(name string) string
	// Page ends a query for its first rows, in the order of an index.
	Page(size int) string
	// BindUnplanned binds a value that the planner is not to look at, lest it plan again for each value.
	BindUnplanned(value any) SQL
	// Duplicates is a query for the values of an expression that more than one of some rows has.
	Duplicates(text string, from SQL) SQL
}

// A Probe asks for the mappings in which Column is one of Values. They are locked in the order given.
type Probe struct {
	Select, Table, Column string
	Values                []string
	Where                 SQL
	Index                 string // on InnoDB, the one to use, or ""
	Lock                  string // from [Locks.LockClause]
}

func (p Probe) query(hint string, match SQL) SQL {
	return SQL{"SELECT ", p.Select, " FROM ", p.Table, hint, " WHERE ", p.Column, match, " AND ", p.Where}
}

// A Subquery looks for a row that goes with a row of an outer query.
type Subquery struct {
	From   string
	Search Column // the first of the index to use
	Where  SQL
	Outer  string // a column of the outer row that is never NULL
	Lock   string // from [Locks.LockClause]
}

func (q Subquery) exists(hint, suffix string) SQL {
	return SQL{"EXISTS (SELECT 1 FROM ", q.From, hint, " WHERE ", q.Where, suffix, q.Lock, ")"}
}

// joinWord is the outer join, or else the dialect's inner one that keeps the order of its sides.
func joinWord(outer bool, inner string) string {
	if outer {
		return " LEFT JOIN "
	}
	return inner
}

// Writes writes the set-wise statements.
type Writes interface {
	// Rows is what follows the column list of an INSERT. The rows go in in order.
	Rows(columns []Values) SQL
	// Delete removes rows of t by key.
	Delete(t *Table, key []Values) SQL
	// Update sets columns of several rows of t, in as many statements as it needs.
	Update(t *Table, key, set []Values) []SQL
	// ClaimMappings turns an INSERT of mappings into one that locks those that exist, and leaves them as they are.
	ClaimMappings(insert SQL) SQL
	// InsertNewMappings turns an INSERT of mappings into one that leaves out those that exist, or else fails
	// as a [Duplicate].
	InsertNewMappings(insert SQL) SQL
	// Repeat is a query that evaluates an expression n times.
	Repeat(expression, alias string, n int) SQL
	// SendInPieces returns, for a value of a row that is too large for one packet, the one to bind in its place.
	SendInPieces(value any) any
	// DeferredViolations is a query that fails, or else has a row for each, if deferred constraints are broken.
	// It is nil if the database has none. Roll it back to a savepoint.
	DeferredViolations() SQL
	// KeyStep is a query for the distance between the keys that one INSERT generates, and for the first key
	// that the connection's last INSERT did generate.
	KeyStep() SQL
}

// Insert is an INSERT of several rows.
func Insert(d Dialect, table string, columns []Values) SQL {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Column.Quoted
	}
	return SQL{"INSERT INTO ", table, " (", strings.Join(names, ","), ") ", d.Rows(columns)}
}

// Update is as many UPDATEs as the dialect needs to set columns of some rows.
func Update(d Dialect, t *Table, key, set []Values) []SQL {
	if len(key[0].Each) == 1 {
		return []SQL{updateRow(t, key, set, 0)}
	}
	return d.Update(t, key, set)
}

func updateRow(t *Table, key, set []Values, i int) SQL {
	return SQL{
		"UPDATE ", t.Name, " SET ", assign(set, func(c int) any { return Arg{set[c].Each[i]} }),
		" WHERE ", Equal(t.KeySQL, row(key, i)),
	}
}

func assign(set []Values, value func(c int) any) clause.Expression {
	return Join(len(set), ", ", func(c int) SQL { return SQL{set[c].Column.Quoted, " = ", value(c)} })
}
