package table

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// create inserts drafts that list the same columns. GORM's own INSERT would put a default in place of a
// listed zero, and on MySQL can hand out the wrong keys.
func (t *Table) create(writes []*Write) error {
	schema, db := t.Model.Schema, t.statementFor(writes)
	return conn.Execute(db.Callback().Create(), db,
		&conn.Step{Name: conn.StepCreate, Run: func(db *gorm.DB) error { return t.insert(db, writes, writes[0].Listed) }},
		hooks(conn.StepBeforeCreate, schema.BeforeSave || schema.BeforeCreate, writes, t.beforeCreate),
		hooks(conn.StepAfterCreate, schema.AfterSave || schema.AfterCreate, writes, afterCreate))
}

func (t *Table) insert(db *gorm.DB, writes []*Write, listed []*model.Field) error {
	// An optional column is left to the database wherever the draft has nothing for it.
	var always, optional []*model.Field
	for _, f := range t.Model.Fields {
		switch {
		case !f.Creatable:
		case f.HasDefaultValue && f.DefaultValueInterface == nil && (f.IsTimestamp() || !slices.Contains(listed, f)):
			optional = append(optional, f)
		default:
			always = append(always, f)
		}
	}
	if err := t.fillDefaults(writes, always, listed); err != nil {
		return err
	}
	if err := t.generateKeys(writes, optional); err != nil {
		return err
	}
	groups := groupBy(writes, always, func(w *Write, fields []*model.Field) []*model.Field {
		for _, f := range optional {
			if !f.IsZero(w.Draft) || len(always) == 0 && !f.PrimaryKey {
				fields = append(fields, f)
			}
		}
		return fields
	})
	var all []chunk
	var statements []dialect.SQL
	for _, g := range groups {
		if len(g.fields) == 0 {
			return fmt.Errorf("%w: %s has no column that a create may write", model.ErrInvalidModel, t.Model.Schema.Name)
		}
		chunks, err := t.chunks(g, func(w *Write, f *model.Field) (any, error) { return f.BindValue(t.conn.Ctx, w.Draft) })
		if err != nil {
			return err
		}
		for _, c := range chunks {
			all, statements = append(all, c), append(statements, dialect.SQL{dialect.Insert(t.conn.Dialect, t.SQL.Name, c.columns), t.returningClause()})
		}
	}
	return t.sendAll(db, statements, func(db *gorm.DB, i int) error { return t.insertChunk(db, all[i].writes) })
}

// fillDefaults gives zero fields what GORM would: the value in a default tag, or the time.
func (t *Table) fillDefaults(writes []*Write, fields, listed []*model.Field) error {
	var now any = t.conn.Config().NowFunc()
	for _, f := range fields {
		value := f.DefaultValueInterface
		switch {
		case value != nil && !slices.Contains(listed, f):
		case f.IsTimestamp():
			value = now
		default:
			continue
		}
		for _, w := range writes {
			if f.IsZero(w.Draft) {
				if err := f.Set(t.conn.Ctx, w.Draft, value); err != nil {
					return fmt.Errorf("integrations: %s.%s: %w", t.Model.Schema.Name, f.Name, err)
				}
			}
		}
	}
	return nil
}

// generateKeys evaluates a key's default expression, such as (uuid()), where an INSERT cannot return it.
func (t *Table) generateKeys(writes []*Write, optional []*model.Field) error {
	for _, f := range optional {
		if t.conn.Traits.InsertReturns || !f.PrimaryKey || f.AutoIncrement || f.DefaultValue == "" {
			continue
		}
		keyless := slices.DeleteFunc(slices.Clone(writes), func(w *Write) bool { return !f.IsZero(w.Draft) })
		if len(keyless) == 0 {
			continue
		}
		db := t.conn.Statement()
		dialect.Join(len(keyless), " UNION ALL ", func(int) dialect.SQL {
			return dialect.SQL{"SELECT ", f.DefaultValue, " AS ", t.column(f).Quoted}
		}).Build(db.Statement)
		err := conn.Execute(db.Callback().Query(), db, &conn.Step{Name: conn.StepQuery, Run: func(db *gorm.DB) error { return t.scanInto(db, keyless) }})
		if err != nil {
			return err
		}
	}
	return nil
}

// returning asks for what the database makes or may respell, which After hooks expect to find in the draft.
func (t *Table) returningClause() string {
	if !t.conn.Traits.InsertReturns {
		return ""
	}
	if t.returning != "" {
		return t.returning
	}
	var columns []string
	for _, f := range t.Model.Fields {
		if f.PrimaryKey || f.Readable && f.HasDefaultValue && f.DefaultValueInterface == nil {
			columns = append(columns, t.column(f).Quoted)
		}
	}
	return " RETURNING " + strings.Join(columns, ",")
}

func (t *Table) insertChunk(db *gorm.DB, writes []*Write) (err error) {
	if t.conn.Traits.InsertReturns {
		err = t.scanInto(db, writes)
	} else {
		err = t.countKeys(db, writes)
	}
	for _, w := range writes {
		if err == nil {
			w.key, err = t.Model.SavedKey(t.conn.Ctx, w.Draft)
			w.returned = t.conn.Traits.InsertReturns && t.returnsState(w)
		}
	}
	return err
}

// scanInto runs db's statement, and reads one row of its result into each draft.
func (t *Table) scanInto(db *gorm.DB, writes []*Write) error {
	scanner := t.Model.NewScanner(t.conn.Ctx)
	err := t.conn.Fetch(db, !t.hasFloat32, func(rows *sql.Rows) (err error) {
		w := writes[min(int(db.RowsAffected), len(writes)-1)]
		w.Row, err = scanner.Scan(rows, w.Draft)
		return err
	})
	if err == nil && db.RowsAffected != int64(len(writes)) {
		return fmt.Errorf("integrations: %s took %d of %d rows; a trigger or rule may have dropped some", t.Type, db.RowsAffected, len(writes))
	}
	return err
}

// countKeys runs db's INSERT and works out the keys that it generated. The server reports the first, and
// spaces the rest evenly, since no row of the statement brings its own.
func (t *Table) countKeys(db *gorm.DB, writes []*Write) error {
	result, err := t.conn.Send(db)
	at := slices.IndexFunc(t.Model.Fields, func(f *model.Field) bool { return f.AutoIncrement && f.IsZero(writes[0].Draft) })
	if err != nil || at < 0 {
		return err
	}
	next, err := result.LastInsertId()
	var step int64
	if err == nil && len(writes) > 1 {
		err = t.conn.Query(t.conn.Dialect.KeyStep(), nil, &step)
	}
	for i, w := range writes {
		if err == nil && next != 0 {
			err = t.Model.Fields[at].Set(t.conn.Ctx, w.Draft, next+int64(i)*step)
		}
	}
	return err
}
