package table

import (
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/model"
)

// hooks returns a step that calls a hook on each draft by itself, and stops at the first error. The hook
// then finds the statement as it would be for one row; Statement.Changed panics on a slice.
func (b *batch) hooks(name string, defined bool, call func(db *gorm.DB, w *Write)) *conn.Step {
	return &conn.Step{Name: name, Run: func(db *gorm.DB) error {
		stmt := db.Statement
		if !defined || stmt.SkipHooks {
			return nil
		}
		b.inHook = true
		dest, value := stmt.Dest, stmt.ReflectValue
		for _, w := range b.writes {
			stmt.Model, stmt.Dest, stmt.ReflectValue = w.Draft.Addr().Interface(), w.Draft.Addr().Interface(), w.Draft
			call(db, w)
			if db.Error != nil {
				break
			}
		}
		stmt.Model, stmt.Dest, stmt.ReflectValue = dest, dest, value
		b.inHook = false
		db.Error = conn.Blame(db.Error)
		return db.Error
	}}
}

func afterCreate(db *gorm.DB, _ *Write) { callbacks.AfterCreate(db) }

func afterUpdate(db *gorm.DB, _ *Write) { callbacks.AfterUpdate(db) }

func beforeDelete(db *gorm.DB, _ *Write) { callbacks.BeforeDelete(db) }

func afterDelete(db *gorm.DB, _ *Write) { callbacks.AfterDelete(db) }

func (t *Table) beforeCreate(db *gorm.DB, w *Write) {
	t.runBeforeHooks(db, w, func() { callbacks.BeforeCreate(db) })
}

// beforeUpdate makes the stored row the statement's model. GORM's own callback makes one struct both model
// and destination, so that a hook gets either the new values or a working Statement.Changed.
func (t *Table) beforeUpdate(db *gorm.DB, w *Write) {
	stmt, tx := db.Statement, db.Session(&gorm.Session{NewDB: true})
	stmt.ReflectValue = t.Model.Draft(w.Row.Value, reflect.Value{}, nil) // a copy, as SetColumn sets it too
	stmt.Model = stmt.ReflectValue.Addr().Interface()
	t.runBeforeHooks(db, w, func() {
		if hook, ok := stmt.Dest.(callbacks.BeforeSaveInterface); ok {
			_ = db.AddError(hook.BeforeSave(tx))
		}
		if hook, ok := stmt.Dest.(callbacks.BeforeUpdateInterface); ok && db.Error == nil {
			_ = db.AddError(hook.BeforeUpdate(tx))
		}
	})
}

// runBeforeHooks runs a row's Before hooks, and applies their Select or Omit to that row alone. It refuses a clause,
// which could leave the row unwritten under a mapping that says otherwise.
func (t *Table) runBeforeHooks(db *gorm.DB, w *Write, run func()) {
	stmt := db.Statement
	selects, omits, clauses := stmt.Selects, stmt.Omits, countClauses(stmt)
	run()
	if countClauses(stmt) != clauses {
		_ = db.AddError(fmt.Errorf("%w: a hook of %s adds a clause such as WHERE or ON CONFLICT, which an upsert cannot apply",
			model.ErrInvalidModel, t.Model.Schema.Name))
	}
	w.omitted = append(w.omitted, t.newlyOmitted(stmt, selects, omits)...)
	stmt.Selects, stmt.Omits = selects, omits
}

// newlyOmitted returns the fields that a statement leaves out, if its Select or Omit is no longer the given one.
func (t *Table) newlyOmitted(stmt *gorm.Statement, selects, omits []string) (omitted []*model.Field) {
	selected := !slices.Equal(stmt.Selects, selects)
	if !selected && slices.Equal(stmt.Omits, omits) {
		return nil
	}
	written, restricted := stmt.SelectAndOmitColumns(false, false)
	for _, f := range t.Model.Fields {
		wanted, named := written[f.DBName]
		if !f.PrimaryKey && !wanted && (named || selected && restricted && !f.IsTimestamp()) {
			omitted = append(omitted, f)
		}
	}
	return omitted
}

func countClauses(stmt *gorm.Statement) int {
	where, _ := stmt.Clauses["WHERE"].Expression.(clause.Where)
	return len(stmt.Clauses) + len(where.Exprs)
}
