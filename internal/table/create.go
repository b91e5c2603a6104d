package table

import (
	"database/sql"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// create inserts the drafts. GORM's own INSERT would put a default in place of a listed zero, and on MySQL can
// hand out the wrong keys.
func (b *batch) create(watch Watch) error {
	schema, db := b.Model.Schema, b.statement()
	insert := func(db *gorm.DB) error {
		err := b.insert(db, watch.Condition)
		if err != nil || !b.runsUsersCode(db) {
			return err
		}
		for _, w := range b.writes {
			watch.Made(w.key)
		}
		return watch.report(b.writes)
	}
	return b.execute(db.Callback().Create(), db, &conn.Step{Name: conn.StepCreate, Run: insert},
		b.hooks(conn.StepBeforeCreate, schema.BeforeSave || schema.BeforeCreate, b.beforeCreate),
		b.hooks(conn.StepAfterCreate, schema.AfterSave || schema.AfterCreate, afterCreate))
}

func (b *batch) insert(db *gorm.DB, watch dialect.SQL) error {
	// An optional column is left to the database wherever the draft has nothing for it.
	var always, optional []*model.Field
	for _, f := range b.Model.Fields {
		switch {
		case !f.Creatable:
		case f.HasDefaultValue && f.DefaultValueInterface == nil && (f.IsTimestamp() || f.PrimaryKey || !slices.Contains(b.listed, f)):
			optional = append(optional, f)
		default:
			always = append(always, f)
		}
	}
	if err := b.fillDefaults(always); err != nil {
		return err
	}
	if err := b.generateKeys(optional); err != nil {
		return err
	}
	groups := groupBy(b.writes, always, func(w *Write, fields []*model.Field) []*model.Field {
		for _, f := range optional {
			if !f.IsZero(w.Draft) || len(always) == 0 && !f.PrimaryKey {
				fields = append(fields, f)
			}
		}
		return fields
	})
	var inserts []*insertion
	var statements []dialect.SQL
	for _, g := range groups {
		if len(g.fields) == 0 {
			return fmt.Errorf("%w: %s has no column that a create may write", model.ErrInvalidModel, b.Model.Schema.Name)
		}
		counter, most := b.keyCounter(g.fields)
		chunks, err := b.chunks(g, most, b.valueToWrite)
		if err != nil {
			return err
		}
		for _, c := range chunks {
			in := b.newInsertion(c.writes, counter, watch)
			inserts = append(inserts, in)
			statements = append(statements, dialect.SQL{dialect.Insert(b.conn.Dialect, b.SQL.Name, c.columns), in.returning})
		}
	}
	return b.sendAll(db, statements, func(db *gorm.DB, i int) error { return inserts[i].send(db) })
}

// fillDefaults gives zero fields what GORM would: the value in a default tag, or the time.
func (b *batch) fillDefaults(fields []*model.Field) error {
	var now any = b.conn.Config().NowFunc()
	for _, f := range fields {
		value := f.DefaultValueInterface
		switch {
		case value != nil && !slices.Contains(b.listed, f):
		case f.IsTimestamp():
			value = now
		default:
			continue
		}
		for _, w := range b.writes {
			if f.IsZero(w.Draft) {
				if err := f.Set(b.conn.Ctx, w.Draft, value); err != nil {
					return b.fieldError(f, err)
				}
			}
		}
	}
	return nil
}

// generateKeys evaluates a key's default expression, such as (uuid()), before the INSERT. Without RETURNING
// the key could not be known otherwise, and with it, the order of the rows cannot be relied on.
func (b *batch) generateKeys(optional []*model.Field) error {
	for _, f := range optional {
		column := b.ColumnOf(f)
		expression := column.Default
		if !b.conn.Traits.InsertReturns {
			expression = f.DefaultValue
		} else if len(b.writes) == 1 {
			continue
		}
		if !f.PrimaryKey || column.Counter || expression == "" {
			continue
		}
		keyless := slices.DeleteFunc(slices.Clone(b.writes), func(w *Write) bool { return !f.IsZero(w.Draft) })
		if len(keyless) == 0 {
			continue
		}
		db, scanner := b.conn.Statement(), b.Model.NewScanner(b.conn.Ctx)
		b.conn.Dialect.Repeat(expression, column.Quoted, len(keyless)).Build(db.Statement)
		err := conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error {
			return b.conn.Fetch(db, true, func(rows *sql.Rows) error {
				_, err := scanner.Scan(rows, keyless[db.RowsAffected].Draft)
				return err
			})
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// keyCounter returns the part of the key that an INSERT of some fields leaves to a counter, or nil, and the
// most rows that the INSERT can have if each is to be told by its key.
func (t *Table) keyCounter(inserted []*model.Field) (counter *model.Field, most int) {
	most = conn.ChunkSize
	for _, f := range t.Model.Key {
		switch {
		case slices.Contains(inserted, f):
		case t.ColumnOf(f).Counter:
			counter = f
		default:
			most = 1
		}
	}
	return counter, most
}
