// Package migrate makes the schema changes that AutoMigrate cannot, and moves existing data onto the plugin.
//
// [Up] creates the plugin's tables, applies a changed collation, and converts the tables of the Laravel
// package. [Backfill] maps a table's own external-ID column, [RenameType] follows a renamed table, and
// [Register] accepts a model that has changed.
// The database must have the plugin registered.
package migrate

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ErrRefused means that going on would lose data or need a guess. Nothing was changed.
var ErrRefused = errors.New("integrations: refused, and changed nothing")

// A Step is one statement of a migration.
type Step struct {
	Reason string
	SQL    string // with no closing semicolon
}

// Plan returns the steps that [Up] would run, which are none if the schema is current. It only reads.
func Plan(ctx context.Context, db *gorm.DB) ([]Step, error) {
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return nil, err
	}
	return plan(c)
}

// Up brings the plugin's tables to the stored format, keeping every row and every column's values. If it
// cannot, it returns [ErrRefused] before it changes anything.
//
// It converts the tables of the Laravel package. If its table_prefix gave them other names, such as connectors and
// connector_mappings, Up renames them too.
//
// Any number of processes may call it at once. On PostgreSQL and SQLite it is atomic. On MySQL and MariaDB
// each step is, and calling Up again goes on from where it stopped.
func Up(ctx context.Context, db *gorm.DB) error {
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return err
	}
	if c.InTransaction() {
		return fmt.Errorf("%w: Up cannot run in a transaction, which DDL may commit; run the steps of Plan there instead", integrations.ErrInvalidDB)
	}
	defer c.NoteSchemaChange()
	acquire, release := c.Dialect.MigrationLock()
	return c.Tx(dialect.ReadCommitted, func() (err error) {
		defer func() { err = errors.Join(err, c.CleanUp(release...)) }()
		for _, statement := range acquire {
			if _, err := c.Exec(dialect.SQL{statement}); err != nil {
				return err
			}
		}
		steps, err := plan(c)
		if err != nil {
			return err
		}
		for _, step := range steps {
			if _, err := c.Exec(dialect.SQL{step.SQL}); err != nil {
				return fmt.Errorf("integrations: could not %s: %w", step.Reason, err)
			}
		}
		return nil
	})
}
