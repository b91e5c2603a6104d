package integrations

import (
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// deleteWithMappings wraps GORM's delete callback. There is no foreign key to cascade, because on InnoDB
// one makes upserts deadlock with updates of the integration.
func deleteWithMappings(store *mapping.Store, usual func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		stmt := db.Statement
		if !isOnTable(stmt, store.Integrations.Table) || db.Error != nil || db.DryRun {
			usual(db)
			return
		}
		c, err := conn.Open(stmt.Context, db.Session(&gorm.Session{NewDB: true}))
		if err != nil {
			_ = db.AddError(err)
			return
		}
		pool, givenSQL := stmt.ConnPool, stmt.SQL.Len() > 0
		defer func() { stmt.ConnPool = pool }()
		lock := dialect.Latest
		if conn.OwnsTransaction(db) {
			lock = dialect.NoLock
		}
		db.Error = mapping.DeleteIntegrations(c, lock, func(tx gorm.ConnPool) error {
			if !givenSQL { // a retry builds the statement again
				stmt.SQL.Reset()
				stmt.Vars = nil
			}
			stmt.ConnPool, db.Error = tx, nil
			usual(db)
			return db.Error
		})
	}
}

// isOnTable reports whether a statement is on a table of some name, under an alias or not. If that is in
// another schema, no integration goes, and so no mapping does.
func isOnTable(stmt *gorm.Statement, table string) bool {
	text := stmt.Table
	if stmt.TableExpr != nil {
		text, _, _ = strings.Cut(strings.Join(strings.Fields(stmt.TableExpr.SQL), " "), " ")
	}
	return dialect.ParseQuotedName(text).Table == table
}
