package table

import (
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Delete deletes locked rows through GORM, with their hooks, and softly if their model does so. It is an error
// if a row is spared.
func (t *Table) Delete(writes []*Write) error {
	for b := range t.batches(writes) {
		schema, db := t.Model.Schema, b.statement()
		send := &conn.Step{Name: conn.StepDelete}
		send.Run = func(db *gorm.DB) error { return b.sendDelete(db, send.Usual) }
		err := b.execute(db.Callback().Delete(), db, send,
			b.hooks(conn.StepBeforeDelete, schema.BeforeDelete, beforeDelete), b.hooks(conn.StepAfterDelete, schema.AfterDelete, afterDelete))
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) sendDelete(db *gorm.DB, gormDelete func(*gorm.DB)) error {
	where, err := b.narrowWrite(db.Statement, b.writes)
	if err != nil {
		return err
	}
	rows := make([]*model.Row, len(b.writes))
	for i, w := range b.writes {
		rows[i] = w.Row
	}
	if b.Model.SoftDelete == nil || db.Statement.Unscoped {
		if err := b.deleteLinks(rows); err != nil {
			return err
		}
	}
	// GORM's own condition leaves out a key that is zero, and on SQLite scans the table for a composite one.
	keys, err := b.tuples(b.Model.Key, rows)
	if err != nil {
		return err
	}
	ours := dialect.OneOf(b.SQL.KeySQL, keys)
	if len(keys) > 1 && len(b.SQL.KeySQL) == 1 {
		// GORM's list leads to the index. Given two lists, PostgreSQL would search it for every pair, or scan the table.
		ours = dialect.Unestimated(ours)
	}
	db.Statement.AddClause(clause.Where{Exprs: []clause.Expression{and(ours, where)}})
	gormDelete(db)
	if db.Error != nil || db.RowsAffected == int64(len(rows)) {
		return db.Error
	}
	return b.checkDeleted(model.Keys(rows)) // one row may have taken another along, by a cascade
}

func (t *Table) checkDeleted(keys []string) error {
	left, err := t.ReadRows(keys, dialect.Latest)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if row := left.Get(key); row != nil && !row.Deleted {
			return conn.Blame(fmt.Errorf("%w: the delete spared the row %q of %s; a hook, trigger or policy keeps it", ErrRowHidden, key, t.Type))
		}
	}
	return nil
}

// tuples returns, for each row, what to bind for some of its fields.
func (t *Table) tuples(fields []*model.Field, rows []*model.Row) (tuples [][]any, err error) {
	tuples = make([][]any, len(rows))
	for i, row := range rows {
		if tuples[i], err = t.Values(fields, row.Value); err != nil {
			return nil, err
		}
	}
	return tuples, nil
}
