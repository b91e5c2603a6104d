// Package model reads and writes the structs of a user's GORM model: keys as text, field lists, copies,
// and whether two values would be stored alike.
package model

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
)

// The root package exports and documents these.
var (
	ErrInvalidModel = errors.New("integrations: invalid model")
	ErrInvalidField = errors.New("integrations: invalid field")
)

// A Model is what is worked out once for a Go type. A row, below, is an addressable struct of that type.
type Model struct {
	Schema *schema.Schema
	Type   string // internal_type
	Table  dialect.Name
	Key    []*Field
	Fields []*Field // every column, the key's too

	// SoftDelete is the field that marks a row as deleted, or nil. A live row holds LiveValue in it.
	SoftDelete *Field
	LiveValue  any
	// HasOwnFilter means that the type of some other field adds a condition to queries.
	HasOwnFilter bool
	// CreatedAt is the field that GORM sets to the time of a create, or nil.
	CreatedAt *Field
	// Unwritable is why the model cannot be upserted, or nil.
	Unwritable error

	extras     []*Field // associations and ignored fields
	unexported [][]int  // the paths of the fields that GORM does not see
	shared     []*Field // the columns that a shallow copy would share
	flat       bool     // every field of the struct is a readable column, and none is behind a pointer
}

// StructType returns the type behind a model given as a value or a pointer.
func StructType(model any) (reflect.Type, error) {
	t := reflect.TypeOf(model)
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%w: need a struct or a pointer to one, not %T", ErrInvalidModel, model)
	}
	return t, nil
}

// Deref returns the row that pointer points to.
func Deref(pointer any) (reflect.Value, error) {
	v := reflect.ValueOf(pointer)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return reflect.Value{}, fmt.Errorf("%w: need a non-nil pointer to a struct, not %T", ErrInvalidModel, pointer)
	}
	return v.Elem(), nil
}

// Parse describes a struct type.
func Parse(db *gorm.DB, t reflect.Type) (*Model, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%w: %s is not a struct", ErrInvalidModel, t)
	}
	zero := reflect.New(t).Interface()
	stmt := &gorm.Statement{DB: db, Clauses: map[string]clause.Clause{}}
	if err := stmt.Parse(zero); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrInvalidModel, t, err)
	}
	s := stmt.Schema
	// GORM lets TableName return a name that is already quoted.
	m := &Model{Schema: s, Type: s.Table, Table: dialect.ParseQuotedName(s.Table)}
	if typed, ok := zero.(interface{ MappingType() string }); ok {
		m.Type = typed.MappingType()
	}
	if err := CheckType(m.Type); err != nil {
		return nil, err
	}
	m.sortFields()
	if err := m.findKey(); err != nil {
		return nil, err
	}
	m.findSoftDelete(stmt)
	m.findClauses()
	return m, nil
}

// MaxTypeBytes is the size of internal_type.
const MaxTypeBytes = 255

// CheckType refuses a name that internal_type cannot hold.
func CheckType(name string) error {
	flaw := keytext.Flaw(name, MaxTypeBytes)
	if len(name) > MaxTypeBytes {
		flaw = fmt.Sprintf("is over %d bytes long", MaxTypeBytes)
	}
	if flaw != "" {
		return fmt.Errorf("%w: the mapping type %.60q %s", ErrInvalidModel, name, flaw)
	}
	return nil
}

func (m *Model) sortFields() {
	readable := 0
	for _, sf := range m.Schema.Fields {
		f := newField(sf, len(m.Fields))
		if sf.DBName == "" || m.Schema.FieldsByDBName[sf.DBName] != sf {
			m.extras = append(m.extras, f)
			continue
		}
		m.Fields = append(m.Fields, f)
		// One that is also set by updates says nothing of the create.
		if sf.AutoCreateTime > 0 && sf.AutoUpdateTime == 0 && m.CreatedAt == nil {
			m.CreatedAt = f
		}
		if f.indirect || holdsReferences(sf.FieldType) {
			m.shared = append(m.shared, f)
		}
		if sf.Readable && !f.indirect {
			readable++
		}
	}
	m.flat = readable == m.leaves(m.Schema.ModelType, nil)
}

// leaves counts the fields of a struct, looking inside those that GORM embeds, and notes the unexported.
func (m *Model) leaves(t reflect.Type, path []int) (n int) {
	for i := range t.NumField() {
		at := append(slices.Clone(path), i)
		embedded := slices.ContainsFunc(m.Fields, func(f *Field) bool {
			return !f.indirect && len(f.path) > len(at) && slices.Equal(f.path[:len(at)], at)
		})
		if embedded {
			n += m.leaves(t.Field(i).Type, at)
			continue
		}
		n++
		if !t.Field(i).IsExported() {
			m.unexported = append(m.unexported, at)
		}
	}
	return n
}

func (m *Model) findKey() error {
	for _, sf := range m.Schema.PrimaryFields {
		f := m.Field(sf.DBName)
		if f == nil || !sf.Readable || slices.Contains([]schema.DataType{schema.Time, schema.Float, schema.Bool}, sf.GORMDataType) {
			return fmt.Errorf("%w: the key %s.%s must be a readable integer, string or bytes", ErrInvalidModel, m.Schema.Name, sf.Name)
		}
		m.Key = append(m.Key, f)
	}
	if len(m.Key) == 0 {
		return fmt.Errorf("%w: %s has no primary key", ErrInvalidModel, m.Schema.ModelType)
	}
	return nil
}

// findSoftDelete learns how the model deletes from the condition that it adds to queries, which covers
// gorm.DeletedAt and the types of GORM's soft_delete plugin alike.
func (m *Model) findSoftDelete(stmt *gorm.Statement) {
	if len(m.Schema.DeleteClauses) == 0 {
		return
	}
	for _, c := range m.Schema.QueryClauses {
		stmt.AddClause(c)
	}
	where, _ := stmt.Clauses["WHERE"].Expression.(clause.Where)
	for _, condition := range where.Exprs {
		eq, _ := condition.(clause.Eq)
		column, _ := eq.Column.(clause.Column)
		if f := m.Field(column.Name); f != nil {
			m.SoftDelete = f
			m.LiveValue, _ = driverValue(eq.Value)
		}
	}
}

// findClauses looks for a field, such as an optimistic lock's, whose type rewrites GORM's INSERT or UPDATE.
// The plugin writes its own, which would silently do without that.
func (m *Model) findClauses() {
	for _, f := range m.Fields {
		if _, filters := reflect.TypeAssert[schema.QueryClausesInterface](reflect.New(f.IndirectFieldType)); filters && f != m.SoftDelete {
			m.HasOwnFilter = true
		}
		switch reflect.New(f.IndirectFieldType).Interface().(type) {
		case schema.CreateClausesInterface, schema.UpdateClausesInterface:
			if f != m.SoftDelete {
				m.Unwritable = fmt.Errorf("%w: the type of %s.%s adds clauses to writes, which an upsert cannot apply", ErrInvalidModel, m.Schema.Name, f.Name)
			}
		}
	}
}

// Field returns the column with the given column name or Go name, or nil.
func (m *Model) Field(name string) *Field {
	sf := m.Schema.LookUpField(name)
	for _, f := range m.Fields {
		if f.Field == sf {
			return f
		}
	}
	return nil
}

// FieldList resolves names to columns outside the key, dropping repeats.
func (m *Model) FieldList(names []string, usable func(*Field) bool) ([]*Field, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: the field list is empty; name the fields to sync", ErrInvalidField)
	}
	fields := make([]*Field, 0, len(names))
	for _, name := range names {
		f := m.Field(name)
		var flaw string
		switch {
		case f == nil && m.relation(name) != nil:
			flaw = "is an association; give its records in Related, or list its foreign key"
		case f == nil:
			flaw = "is not a column of the model"
		case f.PrimaryKey:
			flaw = "is part of the primary key"
		case !usable(f):
			flaw = "does not allow this, by the permissions in its gorm tag"
		case !slices.Contains(fields, f):
			fields = append(fields, f)
		}
		if flaw != "" {
			return nil, fmt.Errorf("%w: %q of %s %s", ErrInvalidField, name, m.Schema.Name, flaw)
		}
	}
	return fields, nil
}

// KeyOf returns the text of a row's primary key.
func (m *Model) KeyOf(ctx context.Context, row reflect.Value) (string, error) {
	return m.TextOf(ctx, m.Key, row)
}

// TextOf returns some fields of a row as text, in the form of a key.
func (m *Model) TextOf(ctx context.Context, fields []*Field, row reflect.Value) (string, error) {
	parts := make([]string, 0, 4)
	for _, f := range fields {
		value, err := f.Value(ctx, row)
		var part string
		if err == nil {
			part, err = keytext.Part(dialect.Plain(value))
		}
		if err != nil {
			return "", fmt.Errorf("%w: %s.%s: %w", ErrInvalidModel, m.Schema.Name, f.Name, err)
		}
		parts = append(parts, part)
	}
	return keytext.Join(parts), nil
}

// AwaitsKey reports whether the database will make a row's key, or part of it.
func (m *Model) AwaitsKey(row reflect.Value) bool {
	return slices.ContainsFunc(m.Key, func(f *Field) bool { return f.HasDefaultValue && f.DefaultValueInterface == nil && f.IsZero(row) })
}

// SavedKey is KeyOf for a row that a mapping is to point at. It refuses a key that is zero, or that
// internal_id cannot hold.
func (m *Model) SavedKey(ctx context.Context, row reflect.Value) (string, error) {
	if !slices.ContainsFunc(m.Key, func(f *Field) bool { return !f.IsZero(row) }) {
		return "", fmt.Errorf("%w: the %s has a zero primary key; it must be saved, or given a key", ErrInvalidModel, m.Schema.Name)
	}
	key, err := m.KeyOf(ctx, row)
	if err != nil {
		return "", err
	}
	if flaw := keytext.Flaw(key, keytext.MaxLength); flaw != "" {
		return "", fmt.Errorf("%w: the primary key %.60q of %s %s", ErrInvalidModel, key, m.Schema.Name, flaw)
	}
	return key, nil
}
