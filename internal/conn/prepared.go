package conn

import (
	"context"
	"database/sql"
	"strings"
	"sync"

	"gorm.io/gorm"
)

const (
	maxCachedStatements = 512
	// A statement with more parameters than this is a batch's, and its text varies with the batch's size.
	maxCachedParams = 16
)

// A statementCache keeps the first statements that it is asked for, and no more. They close with their pool.
type statementCache struct {
	mu     sync.Mutex
	byText map[statementKey]*sql.Stmt // nil while a statement is wanted
	wanted []statementKey
}

type statementKey struct {
	pool  *sql.DB
	query string
}

// prepared returns a prepared form of db's statement, or nil if it is to run as text.
//
// Preparing takes a connection, which a transaction must not wait for. So a transaction only asks for its
// statements, and the next call outside one prepares them.
func (c *Conn) prepared(db *gorm.DB) *sql.Stmt {
	stmt := db.Statement
	if !c.Traits.CacheStatements || len(stmt.Vars) > maxCachedParams || strings.Contains(stmt.SQL.String(), savepointPrefix) {
		return nil
	}
	switch pool := unprepared(stmt.ConnPool).(type) {
	case *sql.DB:
		key := statementKey{pool, stmt.SQL.String()}
		prepared, pending := c.statements.find(key)
		if pending {
			c.statements.prepareWanted(stmt.Context, pool)
			prepared, _ = c.statements.find(key)
		}
		return prepared
	case *sql.Tx:
		if owner, err := db.DB(); err == nil {
			if prepared, _ := c.statements.find(statementKey{owner, stmt.SQL.String()}); prepared != nil {
				return pool.StmtContext(stmt.Context, prepared)
			}
		}
	}
	return nil
}

// find returns a statement if it is prepared, and otherwise notes that it is wanted. It also reports
// whether any is wanted.
func (c *statementCache) find(key statementKey) (prepared *sql.Stmt, pending bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	prepared, known := c.byText[key]
	if !known && len(c.byText) < maxCachedStatements {
		c.byText[key], c.wanted = nil, append(c.wanted, key)
	}
	return prepared, len(c.wanted) > 0
}

func (c *statementCache) prepareWanted(ctx context.Context, pool *sql.DB) {
	c.mu.Lock()
	wanted := c.wanted
	c.wanted = nil
	c.mu.Unlock()
	for _, key := range wanted {
		var prepared *sql.Stmt
		if key.pool == pool {
			prepared, _ = pool.PrepareContext(ctx, key.query) // running it as text will report an error
		}
		c.mu.Lock()
		c.byText[key] = prepared
		if prepared == nil {
			delete(c.byText, key)
		}
		c.mu.Unlock()
	}
}
