package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// An ownTable is one of the plugin's two, as it is and as it should be.
type ownTable struct {
	conn  *conn.Conn
	store *mapping.Store
	name  dialect.Name // as it is, which for a Laravel table_prefix is not as it will be
	model any
	// parent is, for the mapping table, the table of integrations.
	parent  *ownTable
	schema  *schema.Schema
	columns table.Columns
	objects []dialect.Object
}

func (t *ownTable) isMappings() bool { return t.parent != nil }

// plan starts with the mappings: their step is the likeliest to fail, and not every database can undo one.
// Tables are renamed once they are converted, so that they never have the plugin's names and another's format.
func plan(c *conn.Conn) ([]Step, error) {
	s := mapping.StoreOf(c.Config())
	parent := &ownTable{conn: c, store: s, name: s.Integrations, model: &integrations.Integration{}}
	mappings := &ownTable{conn: c, store: s, name: s.Mappings, model: &integrations.IntegrationMapping{}, parent: parent}
	if err := mappings.readColumns(); err != nil {
		return nil, err
	}
	laravel, takeOver, err := findTakeover(c, mappings.columns, parent.columns)
	if err != nil {
		return nil, err
	}
	var changes, renames, indexes []Step
	if takeOver {
		mappings.name, parent.name, renames = laravel.Mappings, laravel.Integrations, renameSteps(c, laravel)
		if err := mappings.readColumns(); err != nil {
			return nil, err
		}
	}
	for _, t := range []*ownTable{mappings, parent} {
		change, index, err := t.plan()
		if err != nil {
			return nil, err
		}
		changes, indexes = append(changes, change...), append(indexes, index...)
	}
	return slices.Concat(changes, renames, indexes), nil
}

// readColumns reads those of the mapping table and of its parent.
func (t *ownTable) readColumns() error {
	shapes, err := table.ReadColumns(t.conn, t.name, t.parent.name)
	t.columns, t.parent.columns = shapes[0], shapes[1]
	return err
}

// plan returns the steps that change the table under the name that it has, and those that index it under the plugin's.
func (t *ownTable) plan() (changes, indexes []Step, err error) {
	if len(t.columns) == 0 {
		// Asking GORM whether the table exists lets the plugin undo what a polymorphic association did to its model.
		t.conn.Statement().Migrator().HasTable(t.model)
		changes, err = t.record("create "+t.name.String(), func(m gorm.Migrator) error { return m.CreateTable(t.model) })
		return changes, nil, err
	}
	if err := t.inspect(); err != nil {
		return nil, nil, err
	}
	c := t.conversion()
	statements := t.conn.Dialect.Convert(c)
	index := t.schema.ParseIndexes()[0].Name
	indexed := slices.ContainsFunc(t.objects, func(o dialect.Object) bool { return o.Kind == dialect.Index && o.Name == index })
	if len(statements) == 0 && indexed {
		return nil, nil, nil
	}
	if err := t.checkConvertible(c); err != nil {
		return nil, nil, err
	}
	reason := "give " + t.name.String() + " the columns, types and collation of the stored format"
	if c.Rekey {
		reason = "convert " + t.name.String() + " from the Laravel package's format"
	}
	for _, statement := range statements {
		changes = append(changes, Step{reason, statement})
	}
	if !indexed {
		indexes, err = t.record("index "+t.schema.Table, func(m gorm.Migrator) error { return m.CreateIndex(t.model, index) })
	}
	return changes, indexes, err
}

func (t *ownTable) inspect() error {
	m, err := t.store.ModelOf(t.conn, t.model)
	if err != nil {
		return err
	}
	t.schema = m.Schema
	for _, name := range t.schema.DBNames {
		if _, ok := t.columns.Find(name); !ok && t.schema.FieldsByDBName[name].NotNull {
			return fmt.Errorf("%w: %s has no column %s, so it is not this plugin's table or the Laravel package's; "+
				"set a table prefix to keep the two apart", ErrRefused, t.name, name)
		}
	}
	var o dialect.Object
	return t.conn.Query(t.conn.Dialect.Objects(t.name), func() error {
		t.objects = append(t.objects, o)
		return nil
	}, &o.Kind, &o.Name, &o.Definition)
}

// laravelIndexes are the columns of the indexes that the primary key and the plugin's own index replace.
var laravelIndexes = []string{"integration_id,external_id,internal_type", "internal_type,internal_id", "integration_id"}

func (t *ownTable) conversion() dialect.Conversion {
	c := dialect.Conversion{Table: t.name, Columns: t.columns, Objects: t.objects}
	c.Rekey = t.isMappings() && !mapping.HasPrimaryKey(t.columns)
	db := t.conn.Statement()
	for _, f := range t.schema.Fields {
		if column, _ := t.columns.Find(f.DBName); !f.AutoIncrement {
			columnType := cmp.Or(f.TagSettings["TYPE"], db.DataTypeOf(f))
			c.Retype = append(c.Retype, dialect.Retype{Name: f.DBName, Column: column, Type: columnType, NotNull: f.NotNull})
		}
	}
	if !c.Rekey {
		return c
	}
	for _, kind := range []string{dialect.ForeignKey, dialect.Index, dialect.PrimaryKey} {
		for _, o := range t.objects {
			replaced := o.Kind == dialect.PrimaryKey || o.Kind == dialect.ForeignKey && o.Definition == t.parent.name.Table ||
				o.Kind == dialect.Index && slices.Contains(laravelIndexes, o.Definition)
			if o.Kind == kind && replaced {
				c.Drop = append(c.Drop, o)
			}
		}
	}
	return c
}

// record returns the statements that GORM's migrator would run, so that Up and AutoMigrate make one schema.
func (t *ownTable) record(reason string, migrate func(gorm.Migrator) error) ([]Step, error) {
	r := &recorder{Interface: logger.Discard, reason: reason}
	err := migrate(t.conn.Statement().Session(&gorm.Session{DryRun: true, Logger: r}).Migrator())
	return r.steps, err
}

type recorder struct {
	logger.Interface
	reason string
	steps  []Step
}

func (r *recorder) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	sql, _ := statement()
	r.steps = append(r.steps, Step{r.reason, sql})
}
