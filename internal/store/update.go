package store

import (
	"database/sql"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Update writes the drafts to their rows, with their hooks and without their associations. A column that
// is not listed is written only for the rows in which a hook changed it.
func (s *Session) Update(t *Table, writes []*Write, listed []*model.Field) error {
	schema := t.Model.Schema
	for writes := range slices.Chunk(writes, ChunkSize) {
		db := s.statementFor(t, writes)
		for _, f := range listed { // Statement.Changed sees a change to zero only in a selected field
			db.Statement.Selects = append(db.Statement.Selects, f.DBName)
		}
		err := execute(db.Callback().Update(), db,
			&step{name: stepUpdate, run: func(db *gorm.DB) error { return s.update(db, t, writes, listed) }},
			hooks(stepBeforeUpdate, schema.BeforeSave || schema.BeforeUpdate, writes, t.beforeUpdate),
			hooks(stepAfterUpdate, schema.AfterSave || schema.AfterUpdate, writes, afterUpdate))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) update(db *gorm.DB, t *Table, writes []*Write, listed []*model.Field) error {
	if !db.Statement.SkipHooks {
		if err := s.touch(t, writes, listed); err != nil {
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
		chunks, err := s.chunks(t, g, func(w *Write, f *model.Field) (any, error) { return s.updateValue(t, w, f) })
		if err != nil {
			return err
		}
		for _, c := range chunks {
			if key, set := c.columns[:len(t.Key)], c.columns[len(t.Key):]; len(set) > 0 {
				statements = append(statements, dialect.Update(s.Dialect, &t.Table, key, set)...)
			} else if s.Traits.Latest == "" {
				// A rival with an older snapshot learns that an equal row was adopted only if it is written.
				at := slices.IndexFunc(t.Model.Fields, func(f *model.Field) bool { return !f.PrimaryKey && (f.Creatable || f.Updatable) })
				statements = append(statements, dialect.Rewrite(&t.Table, key, t.column(t.Model.Fields[at])))
			}
		}
	}
	return s.sendUpdates(db, t, statements, writes)
}

func (s *Session) sendUpdates(db *gorm.DB, t *Table, statements []dialect.SQL, writes []*Write) error {
	if !s.Traits.UpdateReturns || t.returning == "" {
		return s.sendAll(db, statements, func(db *gorm.DB, _ int) error {
			_, err := s.send(db)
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
	scanner := t.Model.NewScanner(s.Ctx)
	return s.sendAll(db, statements, func(db *gorm.DB, _ int) error {
		return s.fetch(db, true, func(rows *sql.Rows) error {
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
	return slices.Contains(w.Fields, f) || f.Updatable && !f.Same(w.Draft, w.Row.Value)
}

// touch sets UpdatedAt, unless the caller syncs it or a hook has set it.
func (s *Session) touch(t *Table, writes []*Write, listed []*model.Field) error {
	var now any = s.base.NowFunc()
	for _, f := range t.Model.Fields {
		if f.AutoUpdateTime == 0 || slices.Contains(listed, f) {
			continue
		}
		for _, w := range writes {
			if f.Same(w.Draft, w.Row.Value) {
				if err := f.Set(s.Ctx, w.Draft, now); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Session) updateValue(t *Table, w *Write, f *model.Field) (any, error) {
	switch {
	case f.PrimaryKey: // the stored one, whatever a hook did to the draft's
		return f.Value(s.Ctx, w.Row.Value)
	case f == t.Model.SoftDelete && f.IsZero(w.Draft):
		return t.Model.LiveValue, nil
	}
	return f.BindValue(s.Ctx, w.Draft)
}
