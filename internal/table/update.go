package table

import (
	"database/sql"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// update writes drafts that list the same columns to their rows. A column that is not listed is written
// only for the rows in which a hook changed it.
func (t *Table) update(writes []*Write) error {
	schema, listed, db := t.Model.Schema, writes[0].Listed, t.statementFor(writes)
	for _, f := range listed { // Statement.Changed sees a change to zero only in a selected field
		db.Statement.Selects = append(db.Statement.Selects, f.DBName)
	}
	return conn.Execute(db.Callback().Update(), db,
		&conn.Step{Name: conn.StepUpdate, Run: func(db *gorm.DB) error { return t.sendUpdate(db, writes, listed) }},
		hooks(conn.StepBeforeUpdate, schema.BeforeSave || schema.BeforeUpdate, writes, t.beforeUpdate),
		hooks(conn.StepAfterUpdate, schema.AfterSave || schema.AfterUpdate, writes, afterUpdate))
}

func (t *Table) sendUpdate(db *gorm.DB, writes []*Write, listed []*model.Field) error {
	if !db.Statement.SkipHooks {
		if err := t.touch(writes, listed); err != nil {
			return err
		}
	}
	// A listed column is written for all rows if any needs it, which keeps them in one statement.
	common := slices.Clone(t.Model.Key)
	var others []*model.Field
	for _, f := range t.Model.Fields {
		switch {
		case f.PrimaryKey:
		case !slices.Contains(listed, f), f.IsTimestamp(): // a zero timestamp leaves the column alone
			others = append(others, f)
		case slices.ContainsFunc(writes, func(w *Write) bool { return w.needs(f) }):
			common = append(common, f)
		}
	}
	groups := groupBy(writes, common, func(w *Write, fields []*model.Field) []*model.Field {
		w.key = w.Row.Key
		for _, f := range others {
			if w.needs(f) {
				fields = append(fields, f)
			}
		}
		return fields
	})
	var statements []dialect.SQL
	for _, g := range groups {
		chunks, err := t.chunks(g, func(w *Write, f *model.Field) (any, error) { return t.updateValue(w, f) })
		if err != nil {
			return err
		}
		for _, c := range chunks {
			if key, set := c.columns[:len(t.SQL.Key)], c.columns[len(t.SQL.Key):]; len(set) > 0 {
				statements = append(statements, dialect.Update(t.conn.Dialect, &t.SQL, key, set)...)
			} else if mark := t.markWritten(key); mark != nil {
				statements = append(statements, mark)
			}
		}
	}
	return t.sendUpdates(db, statements, writes)
}

// markWritten lets a rival with an older snapshot learn that a row was adopted, although no value changed.
func (t *Table) markWritten(key []dialect.Values) dialect.SQL {
	at := slices.IndexFunc(t.Model.Fields, func(f *model.Field) bool { return !f.PrimaryKey && (f.Creatable || f.Updatable) })
	return t.conn.Dialect.MarkWritten(&t.SQL, key, t.column(t.Model.Fields[at]))
}

func (t *Table) sendUpdates(db *gorm.DB, statements []dialect.SQL, writes []*Write) error {
	if !t.conn.Traits.UpdateReturns || t.returning == "" {
		return t.sendAll(db, statements, func(db *gorm.DB, _ int) error {
			_, err := t.conn.Send(db)
			return err
		})
	}
	byKey := make(map[string]*Write, len(writes))
	for _, w := range writes {
		byKey[w.key] = w
	}
	for i := range statements {
		statements[i] = append(statements[i], t.returning)
	}
	scanner := t.Model.NewScanner(t.conn.Ctx)
	return t.sendAll(db, statements, func(db *gorm.DB, _ int) error {
		return t.conn.Fetch(db, true, func(rows *sql.Rows) error {
			row, err := scanner.Scan(rows, t.Model.New())
			if row != nil && byKey[row.Key] != nil {
				w := byKey[row.Key]
				t.Model.Load(w.Draft, row.Value)
				row.Value, w.Row, w.returned = w.Draft, row, t.returnsState(w)
			}
			return err
		})
	})
}

func (w *Write) needs(f *model.Field) bool {
	return slices.Contains(w.Changed, f) || f.Updatable && !f.Same(w.Draft, w.Row.Value)
}

// touch sets UpdatedAt, unless the caller syncs it or a hook has set it.
func (t *Table) touch(writes []*Write, listed []*model.Field) error {
	var now any = t.conn.Config().NowFunc()
	for _, f := range t.Model.Fields {
		if f.AutoUpdateTime == 0 || slices.Contains(listed, f) {
			continue
		}
		for _, w := range writes {
			if f.Same(w.Draft, w.Row.Value) {
				if err := f.Set(t.conn.Ctx, w.Draft, now); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *Table) updateValue(w *Write, f *model.Field) (any, error) {
	switch {
	case f.PrimaryKey: // the stored one, whatever a hook did to the draft's
		return f.Value(t.conn.Ctx, w.Row.Value)
	case f == t.Model.SoftDelete && f.IsZero(w.Draft):
		return t.Model.LiveValue, nil
	}
	return f.BindValue(t.conn.Ctx, w.Draft)
}
