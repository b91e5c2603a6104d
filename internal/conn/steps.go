package conn

import (
	"errors"
	"fmt"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// The plugin's statements go through GORM's callback chains, so that loggers, tracers and other plugins see
// them as they see any other. Only the callbacks named here can be done differently, and only for those statements.
const (
	StepQuery        = "gorm:query"
	StepBeforeCreate = "gorm:before_create"
	StepCreate       = "gorm:create"
	StepAfterCreate  = "gorm:after_create"
	StepBeforeUpdate = "gorm:before_update"
	StepUpdate       = "gorm:update"
	StepAfterUpdate  = "gorm:after_update"
	StepBeforeDelete = "gorm:before_delete"
	StepDelete       = "gorm:delete"
	StepAfterDelete  = "gorm:after_delete"
	stepRaw          = "gorm:raw"
)

// Initialize implements [gorm.Plugin].
func (d *Database) Initialize(db *gorm.DB) error {
	c := db.Callback()
	var errs []error
	for name, chain := range map[string]Chain{
		StepQuery: c.Query(), stepRaw: c.Raw(),
		StepBeforeCreate: c.Create(), StepCreate: c.Create(), StepAfterCreate: c.Create(),
		StepBeforeUpdate: c.Update(), StepUpdate: c.Update(), StepAfterUpdate: c.Update(),
		StepBeforeDelete: c.Delete(), StepDelete: c.Delete(), StepAfterDelete: c.Delete(),
	} {
		usual := chain.Get(name)
		if usual == nil {
			continue
		}
		if name == stepRaw {
			usual = d.countingSchemaChanges(usual)
		}
		errs = append(errs, chain.Replace(name, overridable(name, usual)))
	}
	return errors.Join(errs...)
}

// countingSchemaChanges wraps GORM's callback for raw SQL.
func (d *Database) countingSchemaChanges(usual func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		usual(db)
		verb, _, _ := strings.Cut(strings.TrimSpace(db.Statement.SQL.String()), " ")
		if strings.EqualFold(verb, "ALTER") || strings.EqualFold(verb, "CREATE") || strings.EqualFold(verb, "DROP") {
			d.NoteSchemaChange()
		}
	}
}

// A Chain is one of GORM's callback chains, such as db.Callback().Query().
type Chain interface {
	Get(name string) func(*gorm.DB)
	Replace(name string, fn func(*gorm.DB)) error
	Execute(db *gorm.DB) *gorm.DB
}

// A Step takes the place of one of GORM's callbacks. It travels in the statement's clauses, under the
// callback's name.
type Step struct {
	Name string
	Run  func(db *gorm.DB) error
	// Usual is the callback itself, for Run to call if it wants.
	Usual func(db *gorm.DB)

	dest any // tells the statement from a copy that a hook has made for other work
	ran  bool
}

// Build implements [clause.Expression].
func (*Step) Build(clause.Builder) {}

func overridable(name string, usual func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		step, ok := db.Statement.Clauses[name].Expression.(*Step)
		if !ok || step.dest != db.Statement.Dest {
			usual(db)
			return
		}
		delete(db.Statement.Clauses, name)
		step.ran, step.Usual = true, usual
		if db.Error != nil {
			return
		}
		err := step.Run(db)
		if db.Error == nil {
			_ = db.AddError(err)
		}
	}
}

// Execute runs a callback chain with some steps replaced. The first is the one that talks to the database.
func Execute(chain Chain, db *gorm.DB, steps ...*Step) error {
	for _, step := range steps {
		step.dest = db.Statement.Dest
		db.Statement.Clauses[step.Name] = clause.Clause{Expression: step}
	}
	if err := chain.Execute(db).Error; err != nil || steps[0].ran {
		return err
	}
	return fmt.Errorf("%w: another plugin has replaced the callback %s; register that plugin first", ErrInvalidDB, steps[0].Name)
}
