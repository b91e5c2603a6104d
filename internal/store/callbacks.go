package store

import (
	"errors"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// The plugin's statements go through GORM's callback chains, so that loggers, tracers and other plugins see
// them as they see any other. Only the steps named here are done differently, and only for those statements.
const (
	stepQuery        = "gorm:query"
	stepRaw          = "gorm:raw"
	stepBeforeCreate = "gorm:before_create"
	stepCreate       = "gorm:create"
	stepAfterCreate  = "gorm:after_create"
	stepBeforeUpdate = "gorm:before_update"
	stepUpdate       = "gorm:update"
	stepAfterUpdate  = "gorm:after_update"
)

// Initialize implements [gorm.Plugin].
func (s *Store) Initialize(db *gorm.DB) error {
	c := db.Callback()
	var errs []error
	for name, chain := range map[string]callbackChain{
		stepQuery: c.Query(), stepRaw: c.Raw(),
		stepBeforeCreate: c.Create(), stepCreate: c.Create(), stepAfterCreate: c.Create(),
		stepBeforeUpdate: c.Update(), stepUpdate: c.Update(), stepAfterUpdate: c.Update(),
	} {
		if usual := chain.Get(name); usual != nil {
			if name == stepRaw {
				usual = s.noticingDDL(usual)
			}
			errs = append(errs, chain.Replace(name, overridable(name, usual)))
		}
	}
	return errors.Join(errs...)
}

type callbackChain interface {
	Get(name string) func(*gorm.DB)
	Replace(name string, fn func(*gorm.DB)) error
	Execute(db *gorm.DB) *gorm.DB
}

// A step takes the place of one of GORM's callbacks. It travels in the statement's clauses, under the
// callback's name.
type step struct {
	name string
	run  func(db *gorm.DB) error
	dest any // tells the statement from a copy that a hook has made for other work
	ran  bool
}

func (*step) Build(clause.Builder) {}

func overridable(name string, usual func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		s, ok := db.Statement.Clauses[name].Expression.(*step)
		if !ok || s.dest != db.Statement.Dest {
			usual(db)
			return
		}
		delete(db.Statement.Clauses, name)
		if s.ran = true; db.Error == nil {
			if err := s.run(db); db.Error == nil {
				_ = db.AddError(err)
			}
		}
	}
}

// execute runs a callback chain with some steps replaced. The first is the one that talks to the database.
func execute(chain callbackChain, db *gorm.DB, steps ...*step) error {
	for _, s := range steps {
		s.dest = db.Statement.Dest
		db.Statement.Clauses[s.name] = clause.Clause{Expression: s}
	}
	if err := chain.Execute(db).Error; err != nil || steps[0].ran {
		return err
	}
	return fmt.Errorf("%w: another plugin has replaced the callback %s; register that plugin first", ErrInvalidDB, steps[0].name)
}
