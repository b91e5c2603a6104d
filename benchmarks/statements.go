package main

import (
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

// statements counts what each operation sends, besides BEGIN and COMMIT.
func statements(b *bench, r *report) {
	countStatements(b, r, "Statements, a model with no hooks", tickets)
	countStatements(b, r, "Statements, a model with hooks", articles)
}

func countStatements[T any](b *bench, r *report, title string, s shape[T]) {
	c, log := newContest(b, s), &dbtest.Log{}
	b.db = b.db.Session(&gorm.Session{Logger: log})
	for _, op := range c.operations() {
		calls := 1
		if op.records == singles {
			calls = singles
		}
		log.Statements()
		op.methods[0](op.input()(0))()
		r.add(title, op.name, float64(len(log.Statements())/calls))
	}
}
