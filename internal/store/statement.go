package store

import (
	"database/sql"
	"errors"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ChunkSize is the most IDs, keys or rows in a statement. From 1,000, MariaDB turns an IN list into a join,
// which no longer locks in key order.
const ChunkSize = 500

// Query runs a statement that returns rows. For each, it scans into dest and calls each.
func (s *Session) Query(query dialect.SQL, each func() error, dest ...any) error {
	db := s.DB()
	query.Build(db.Statement)
	return execute(db.Callback().Query(), db, &step{name: stepQuery, run: func(db *gorm.DB) error {
		return s.scanAll(db, each, dest...)
	}})
}

// Exec runs a statement that returns no rows.
func (s *Session) Exec(statement dialect.SQL) (affected int64, err error) {
	err = s.raw(statement, func(db *gorm.DB) error {
		_, err := s.send(db)
		affected = db.RowsAffected
		return err
	})
	return affected, err
}

// raw builds a statement, and has run send it in place of GORM's callback for raw SQL.
func (s *Session) raw(statement dialect.SQL, run func(db *gorm.DB) error) error {
	db := s.DB()
	statement.Build(db.Statement)
	return execute(db.Callback().Raw(), db, &step{name: stepRaw, run: run})
}

// send executes the SQL that db has built.
func (s *Session) send(db *gorm.DB) (sql.Result, error) {
	stmt := db.Statement
	query, args := s.inline(stmt)
	var result sql.Result
	var err error
	if prepared := s.prepared(db); prepared != nil { //nolint:sqlclosecheck // The cache or the transaction owns it.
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

// fetch executes the query that db has built, and calls each on every row. With textual false, the
// results must not travel as text, in which MySQL rounds a FLOAT to six digits.
func (s *Session) fetch(db *gorm.DB, textual bool, each func(*sql.Rows) error) (err error) {
	stmt := db.Statement
	query, args := stmt.SQL.String(), stmt.Vars
	if textual {
		query, args = s.inline(stmt)
	}
	var rows *sql.Rows
	if prepared := s.prepared(db); prepared != nil { //nolint:sqlclosecheck // The cache or the transaction owns it.
		rows, err = prepared.QueryContext(stmt.Context, args...)
	} else {
		rows, err = unprepared(stmt.ConnPool).QueryContext(stmt.Context, query, args...)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for db.RowsAffected = 0; rows.Next(); db.RowsAffected++ {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *Session) scanAll(db *gorm.DB, each func() error, dest ...any) error {
	return s.fetch(db, true, func(rows *sql.Rows) error {
		if err := rows.Scan(dest...); err != nil || each == nil {
			return err
		}
		return each()
	})
}

// inline leaves the statement itself as it is, so that loggers still see arguments as arguments.
func (s *Session) inline(stmt *gorm.Statement) (query string, args []any) {
	if inlined, ok := s.Dialect.Inline(stmt.SQL.String(), stmt.Vars); ok {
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
