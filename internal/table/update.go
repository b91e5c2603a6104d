package table

import (
	"database/sql"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// update writes the drafts to their rows. A column that is not listed is written only for the rows in which a
// hook or callback changed it.
func (b *batch) update() error {
	schema, db := b.Model.Schema, b.statement()
	for _, f := range b.listed { // Statement.Changed sees a change to zero only in a selected field
		db.Statement.Selects = append(db.Statement.Selects, f.DBName)
	}
	return b.execute(db.Callback().Update(), db,
		&conn.Step{Name: conn.StepUpdate, Run: b.sendUpdate},
		b.hooks(conn.StepBeforeUpdate, schema.BeforeSave || schema.BeforeUpdate, b.beforeUpdate),
		b.hooks(conn.StepAfterUpdate, schema.AfterSave || schema.AfterUpdate, afterUpdate))
}

func (b *batch) sendUpdate(db *gorm.DB) error {
	where, err := b.narrowWrite(db.Statement, b.writes)
	if err != nil {
		return err
	}
	if !db.Statement.SkipHooks {
		if err := b.touch(); err != nil {
			return err
		}
	}
	var statements []dialect.SQL
	for _, g := range b.groupByColumns() {
		chunks, err := b.chunks(g, conn.ChunkSize, b.updateValue)
		if err != nil {
			return err
		}
		for _, c := range chunks {
			if key, set := c.columns[:len(b.SQL.Key)], c.columns[len(b.SQL.Key):]; len(set) > 0 {
				statements = append(statements, dialect.Update(b.conn.Dialect, &b.SQL, key, set)...)
			} else if mark := b.markWritten(key); mark != nil {
				statements = append(statements, mark)
			}
		}
	}
	if where != nil { // each statement ends in its condition
		for i := range statements {
			statements[i] = append(statements[i], " AND ", where)
		}
	}
	if b.conn.Traits.UpdateReturns && b.returnsRows() {
		return b.sendReturning(db, statements)
	}
	return b.sendAll(db, statements, func(db *gorm.DB, _ int) error {
		_, err := b.conn.Send(db)
		return err
	})
}

// groupByColumns groups the writes by what they must set. A listed column is set for all rows if any needs it,
// which keeps them in one statement.
func (b *batch) groupByColumns() []*group {
	common := slices.Clone(b.Model.Key)
	var others []*model.Field
	for _, f := range b.Model.Fields {
		switch {
		case f.PrimaryKey:
		case !slices.Contains(b.listed, f), f.IsTimestamp(): // a zero timestamp leaves the column alone
			others = append(others, f)
		case slices.ContainsFunc(b.writes, func(w *Write) bool { return w.needs(f) }):
			common = append(common, f)
		}
	}
	return groupBy(b.writes, common, func(w *Write, fields []*model.Field) []*model.Field {
		w.key = w.Row.Key
		for _, f := range others {
			if w.needs(f) {
				fields = append(fields, f)
			}
		}
		return fields
	})
}

// MarkWritten writes to locked rows without changing them, so that a rival with an older snapshot cannot lock them.
func (t *Table) MarkWritten(rows []*model.Row) error {
	if !t.UniqueKey || t.Facts.IsView {
		return nil
	}
	g := &group{fields: t.Model.Key}
	for _, row := range rows {
		g.writes = append(g.writes, &Write{Row: row})
	}
	chunks, err := t.chunks(g, conn.ChunkSize, t.updateValue)
	for _, c := range chunks {
		if mark := t.markWritten(c.columns); err == nil && mark != nil {
			_, err = t.conn.Exec(mark)
		}
	}
	return err
}

// markWritten lets a rival with an older snapshot learn that a row was adopted, although no value changed.
func (t *Table) markWritten(key []dialect.Values) dialect.SQL {
	at := slices.IndexFunc(t.Model.Fields, func(f *model.Field) bool { return !f.PrimaryKey && (f.Creatable || f.Updatable) })
	if at < 0 {
		return nil
	}
	return t.conn.Dialect.MarkWritten(&t.SQL, key, *t.ColumnOf(t.Model.Fields[at]))
}

// sendReturning sends UPDATEs that return their rows, which saves reading them back.
func (b *batch) sendReturning(db *gorm.DB, statements []dialect.SQL) error {
	byKey := make(map[string]*Write, len(b.writes))
	for _, w := range b.writes {
		byKey[w.key] = w
	}
	state := b.newState(true, true)
	for i := range statements {
		statements[i] = append(statements[i], " RETURNING ", b.returning, state.columns)
	}
	scanner := b.Model.NewScanner(b.conn.Ctx, state.dest...)
	return b.sendAll(db, statements, func(db *gorm.DB, _ int) error {
		return b.fetchRows(db, len(state.dest), func(rows *sql.Rows) error {
			row, err := scanner.Scan(rows, b.Model.New())
			if row != nil && byKey[row.Key] != nil {
				state.fill(row, scanner)
				w := byKey[row.Key]
				b.Model.Load(w.Draft, row.Value)
				w.Row, w.returned = row, true
			}
			return err
		})
	})
}

func (w *Write) needs(f *model.Field) bool {
	return slices.Contains(w.Changed, f) || f.Updatable && !f.Same(w.Draft, w.Row.Value)
}

// touch sets UpdatedAt, unless the caller syncs it or a hook has set it.
func (b *batch) touch() error {
	var now any = b.conn.Config().NowFunc()
	for _, f := range b.Model.Fields {
		if f.AutoUpdateTime == 0 || slices.Contains(b.listed, f) {
			continue
		}
		for _, w := range b.writes {
			if f.Same(w.Draft, w.Row.Value) {
				if err := f.Set(b.conn.Ctx, w.Draft, now); err != nil {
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
	return t.valueToWrite(w, f)
}
