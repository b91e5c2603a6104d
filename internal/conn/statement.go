package conn

import (
	"cmp"
	"database/sql"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ChunkSize is the most IDs, keys or rows in a statement. From 1,000, MariaDB turns an IN list into a join,
// which no longer locks in key order.
const ChunkSize = 500

// Query runs a statement that returns rows. For each, it scans into dest and calls each.
func (c *Conn) Query(query dialect.SQL, each func() error, dest ...any) error {
	db := c.Statement()
	query.Build(db.Statement)
	return Execute(db.Callback().Query(), db, &Step{Name: StepQuery, Run: func(db *gorm.DB) error {
		return c.ScanAll(db, each, dest...)
	}})
}

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(statement dialect.SQL) (affected int64, err error) {
	err = c.Raw(statement, func(db *gorm.DB) error {
		_, err := c.Send(db)
		affected = db.RowsAffected
		return err
	})
	return affected, err
}

// Raw builds a statement, and has run send it in place of GORM's callback for raw SQL.
func (c *Conn) Raw(statement dialect.SQL, run func(db *gorm.DB) error) error {
	db := c.Statement()
	statement.Build(db.Statement)
	return Execute(db.Callback().Raw(), db, &Step{Name: stepRaw, Run: run})
}

// Send executes the SQL that db has built.
func (c *Conn) Send(db *gorm.DB) (sql.Result, error) {
	stmt := db.Statement
	query, args := c.inline(stmt)
	var result sql.Result
	var err error
	if prepared := c.prepared(db); prepared != nil { //nolint:sqlclosecheck // The cache or the transaction owns it.
		result, err = prepared.ExecContext(stmt.Context, args...)
	} else {
		result, err = unprepared(stmt.ConnPool).ExecContext(stmt.Context, query, args...)
	}
	if err != nil {
		return nil, err
	}
	db.RowsAffected, err = result.RowsAffected()
	return result, err
}

// Fetch executes the query that db has built, and calls each on every row. With textual false, the
// results must not travel as text, in which MySQL rounds a FLOAT to six digits.
func (c *Conn) Fetch(db *gorm.DB, textual bool, each func(*sql.Rows) error) error {
	return c.FetchTyped(db, textual, nil, each)
}

// FetchTyped is Fetch that first shows the result, even an empty one, to inspect.
func (c *Conn) FetchTyped(db *gorm.DB, textual bool, inspect, each func(*sql.Rows) error) (err error) {
	stmt := db.Statement
	query, args := stmt.SQL.String(), stmt.Vars
	if textual {
		query, args = c.inline(stmt)
	}
	var rows *sql.Rows
	if prepared := c.prepared(db); prepared != nil { //nolint:sqlclosecheck // The cache or the transaction owns it.
		rows, err = prepared.QueryContext(stmt.Context, args...)
	} else {
		rows, err = unprepared(stmt.ConnPool).QueryContext(stmt.Context, query, args...)
	}
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Close()) }()
	if inspect != nil {
		if err := inspect(rows); err != nil {
			return err
		}
	}
	for db.RowsAffected = 0; rows.Next(); db.RowsAffected++ {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// ScanAll is Fetch for plain columns, which it scans into dest.
func (c *Conn) ScanAll(db *gorm.DB, each func() error, dest ...any) error {
	return c.Fetch(db, true, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil || each == nil {
			return err
		}
		return each()
	})
}

// inline leaves the statement itself as it is, so that loggers still see arguments as arguments.
func (c *Conn) inline(stmt *gorm.Statement) (query string, args []any) {
	if inlined, ok := c.Dialect.Inline(stmt.SQL.String(), stmt.Vars); ok {
		return inlined, nil
	}
	return stmt.SQL.String(), stmt.Vars
}

// unprepared goes around GORM's PrepareStmt cache, which has no bound by default and would keep a statement
// on the server for every size of batch.
func unprepared(pool gorm.ConnPool) gorm.ConnPool {
	switch prepared := pool.(type) {
	case *gorm.PreparedStmtDB:
		return unprepared(prepared.ConnPool)
	case *gorm.PreparedStmtTX:
		return unprepared(prepared.Tx)
	}
	return pool
}
