package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Table is a user's table: what the database says of it, joined to its Go model if it has one.
type Table struct {
	dialect.Table
	Model *model.Model // nil for a table known only by name
	Type  string

	name       dialect.Name
	columns    Columns
	internalID dialect.Column
	doubt      error       // if the key may be spelled otherwise than the model does
	createdAt  string      // a column, qualified, or ""
	live       dialect.SQL // the condition that a row is not soft-deleted, or nil

	comparisons []model.Comparison // by field
	selectList  string
	// returning is a clause for the whole row, or "" if a hook or trigger may still change the row after that.
	returning  string
	hasFloat32 bool
	expires    time.Time
}

// catalogTTL is how long another process's change to a table can go unnoticed.
const catalogTTL = time.Minute

// Model describes a struct type, without asking the database.
func (s *Session) Model(t reflect.Type) (*model.Model, error) {
	if cached, ok := s.models.Load(t); ok {
		return cached.(*model.Model), nil //nolint:forcetypeassert // Only this function stores them.
	}
	m, err := model.Parse(s.DB(), t)
	if err != nil {
		return nil, err
	}
	cached, _ := s.models.LoadOrStore(t, m)
	return cached.(*model.Model), nil //nolint:forcetypeassert // As above.
}

// ModelOf is Model for any value of the type.
func (s *Session) ModelOf(value any) (*model.Model, error) {
	t, err := model.StructType(value)
	if err != nil {
		return nil, err
	}
	return s.Model(t)
}

// Table returns a model's table. It asks the database on first use, and then once a minute.
func (s *Session) Table(m *model.Model) (*Table, error) {
	cached, _ := s.tables.Load(m)
	if t, ok := cached.(*Table); ok && time.Now().Before(t.expires) {
		return t, nil
	}
	t, err := s.describe(m.Table, m.Type)
	if err != nil {
		return nil, err
	}
	t.Model = m
	var selected []string
	for _, f := range m.Fields {
		column, exists := t.columns.Find(f.DBName)
		if !exists {
			column = dialect.Column{Name: f.DBName, Quoted: s.Dialect.Quote(f.DBName)}
		}
		t.comparisons = append(t.comparisons, model.Comparison{Column: column, StoreTime: s.Traits.StoreTime})
		t.hasFloat32 = t.hasFloat32 || column.Family == dialect.Float32
		// A read-only field may be one that only some query of the user's fills.
		if f.Readable && (exists || f.Creatable || f.Updatable) {
			selected = append(selected, column.Quoted)
		}
	}
	key := make([]dialect.KeyPart, len(m.Key))
	for i, f := range m.Key {
		if key[i].Column, err = t.Column(f.DBName); err != nil {
			return nil, err
		}
		key[i].Hex = f.HoldsBytes(key[i].Column)
	}
	t.setKey(s.Dialect, key)
	t.selectList = t.Alias + "." + strings.Join(selected, ","+t.Alias+".")
	if hooks := m.Schema; !t.columns[0].Table.Triggers && !hooks.AfterCreate && !hooks.AfterUpdate && !hooks.AfterSave && !hooks.AfterFind {
		t.returning = " RETURNING " + strings.Join(selected, ",")
	}
	if at := slices.IndexFunc(m.Fields, func(f *model.Field) bool { return f.AutoCreateTime > 0 }); at >= 0 {
		t.createdAt = t.Alias + "." + t.column(m.Fields[at]).Quoted
	}
	if f := m.SoftDelete; f != nil {
		t.live = dialect.SQL{t.Alias + "." + t.column(f).Quoted + " IS NULL"}
		if m.LiveValue != nil {
			t.live = dialect.SQL{t.Alias + "." + t.column(f).Quoted + " = ", dialect.Bind(m.LiveValue)}
		}
	}
	s.tables.Store(m, t)
	return t, nil
}

// describe reads a table's columns and, in the same statement, checks the mapping table's.
func (s *Session) describe(name dialect.Name, mappingType string) (*Table, error) {
	shapes, err := s.Columns(s.Mappings, name)
	if err != nil {
		return nil, err
	}
	if err := s.checkFormat(shapes[0]); err != nil {
		return nil, err
	}
	if len(shapes[1]) == 0 {
		return nil, fmt.Errorf("%w: the table %q does not exist", model.ErrInvalidModel, name)
	}
	internalID, _ := shapes[0].Find("internal_id")
	return &Table{Type: mappingType, name: name, columns: shapes[1], internalID: internalID, expires: time.Now().Add(catalogTTL)}, nil
}

func (t *Table) setKey(d dialect.Dialect, key []dialect.KeyPart) {
	primary := t.columns.PrimaryKey()
	keyed := len(primary) == len(key) && !slices.ContainsFunc(key, func(p dialect.KeyPart) bool { return p.KeyOrder == 0 })
	t.Table = dialect.NewTable(d, t.name, key, keyed)
}

// Column returns a column by its name or its Go name, or an error that says that there is none.
func (t *Table) Column(name string) (dialect.Column, error) {
	column, ok := t.columns.Find(name)
	if !ok && t.Model != nil && t.Model.Field(name) != nil {
		column, ok = t.columns.Find(t.Model.Field(name).DBName)
	}
	if !ok {
		return column, fmt.Errorf("%w: the table %q has no column %q", model.ErrInvalidField, t.name, name)
	}
	return column, nil
}

func (t *Table) column(f *model.Field) dialect.Column { return t.comparisons[f.Index].Column }

// Inert reports whether creating a row with a generated key runs no code of the user's and waits for no
// other row, so that doing it and rolling it back goes unnoticed.
func (t *Table) Inert() bool {
	hooks := t.Model.Schema
	return t.returning != "" && !t.columns[0].Table.UniqueIndex && !hooks.BeforeCreate && !hooks.BeforeUpdate && !hooks.BeforeSave
}

// Changed returns those of the fields that, written from given, would change the stored row.
func (s *Session) Changed(t *Table, fields []*model.Field, given reflect.Value, stored *model.Row) []*model.Field {
	var changed []*model.Field
	for i, f := range fields {
		if t.comparisons[f.Index].Differs(s.Ctx, f, given, stored) {
			changed = append(slices.Grow(changed, len(fields)-i), f)
		}
	}
	return changed
}

// noticingDDL wraps GORM's callback for raw SQL, so that a migration on this handle need not wait for catalogTTL.
func (s *Store) noticingDDL(usual func(*gorm.DB)) func(*gorm.DB) {
	return func(db *gorm.DB) {
		usual(db)
		verb, _, _ := strings.Cut(strings.TrimSpace(db.Statement.SQL.String()), " ")
		if strings.EqualFold(verb, "ALTER") || strings.EqualFold(verb, "CREATE") || strings.EqualFold(verb, "DROP") {
			s.ForgetTables()
		}
	}
}

// ForgetTables makes the next use of each table read its columns again.
func (s *Store) ForgetTables() { s.tables.Clear() }
