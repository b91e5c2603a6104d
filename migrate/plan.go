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
	conn    *conn.Conn
	store   *mapping.Store
	name    dialect.Name
	model   any
	schema  *schema.Schema
	columns table.Columns
	objects []dialect.Object
}

// plan starts with the mappings: their step is the likeliest to fail, and not every database can undo one.
func plan(c *conn.Conn) ([]Step, error) {
	s := mapping.StoreOf(c.Config())
	shapes, err := table.ReadColumns(c, s.Mappings, s.Integrations)
	if err != nil {
		return nil, err
	}
	var steps []Step
	for _, t := range []*ownTable{
		{conn: c, store: s, name: s.Mappings, model: &integrations.IntegrationMapping{}, columns: shapes[0]},
		{conn: c, store: s, name: s.Integrations, model: &integrations.Integration{}, columns: shapes[1]},
	} {
		more, err := t.plan()
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	return steps, nil
}

func (t *ownTable) plan() ([]Step, error) {
	if len(t.columns) == 0 {
		// Asking GORM whether the table exists lets the plugin undo what a polymorphic association did to its model.
		t.conn.Statement().Migrator().HasTable(t.model)
		return t.record("create "+t.name.String(), func(m gorm.Migrator) error { return m.CreateTable(t.model) })
	}
	if err := t.inspect(); err != nil {
		return nil, err
	}
	c := t.conversion()
	statements := t.conn.Dialect.Convert(c)
	index := t.schema.ParseIndexes()[0].Name
	indexed := slices.ContainsFunc(t.objects, func(o dialect.Object) bool { return o.Kind == dialect.Index && o.Name == index })
	if len(statements) == 0 && indexed {
		return nil, nil
	}
	if err := t.checkConvertible(c); err != nil {
		return nil, err
	}
	reason := "give " + t.name.String() + " the columns, types and collation of the stored format"
	if c.Rekey {
		reason = "convert " + t.name.String() + " from the Laravel package's format"
	}
	var steps []Step
	for _, statement := range statements {
		steps = append(steps, Step{reason, statement})
	}
	if indexed {
		return steps, nil
	}
	more, err := t.record("index "+t.name.String(), func(m gorm.Migrator) error { return m.CreateIndex(t.model, index) })
	return append(steps, more...), err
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
				"give GORM a table prefix to keep the two apart", ErrRefused, t.name, name)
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
	c.Rekey = t.name == t.store.Mappings && !mapping.HasPrimaryKey(t.columns)
	db := t.conn.Statement()
	for _, f := range t.schema.Fields {
		if column, _ := t.columns.Find(f.DBName); !f.AutoIncrement {
			c.Retype = append(c.Retype, dialect.Retype{Name: f.DBName, Column: column, Type: cmp.Or(f.TagSettings["TYPE"], db.DataTypeOf(f)), NotNull: f.NotNull})
		}
	}
	for _, kind := range []string{dialect.ForeignKey, dialect.Index, dialect.PrimaryKey} {
		for _, o := range t.objects {
			replaced := o.Kind == dialect.PrimaryKey || o.Kind == dialect.ForeignKey && o.Definition == t.store.Integrations.Table ||
				o.Kind == dialect.Index && slices.Contains(laravelIndexes, o.Definition)
			if c.Rekey && o.Kind == kind && replaced {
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
