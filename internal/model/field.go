package model

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A Field is a field of a model.
type Field struct {
	*schema.Field
	Index int // in Model.Fields

	path       []int
	indirect   bool // reached through an embedded pointer
	json       bool // by its tag or type
	zeroIsNull bool // by the tag default:null
	scans      bool // is, or points to, an sql.Scanner
	// kind is that of the field, or of what it points to, if that is a number, bool or string that needs no
	// code of the user's, or reflect.Struct for time.Time. Such a field takes the fast paths. Otherwise it
	// is reflect.Invalid.
	kind  reflect.Kind
	named bool // the type of that kind is not a built-in one
}

var timeType = reflect.TypeFor[time.Time]()

func newField(sf *schema.Field, index int) *Field {
	f := &Field{Field: sf, Index: index, json: declaresJSON(sf)}
	f.zeroIsNull = !sf.PrimaryKey && sf.DefaultValueInterface == nil && strings.EqualFold(sf.DefaultValue, "null")
	for _, i := range sf.StructField.Index {
		if i < 0 { // GORM's mark for an embedded pointer
			i, f.indirect = -i-1, true
		}
		f.path = append(f.path, i)
	}
	t := sf.FieldType
	f.scans = (t == sf.IndirectFieldType || t.Elem() == sf.IndirectFieldType) &&
		reflect.PointerTo(sf.IndirectFieldType).Implements(reflect.TypeFor[sql.Scanner]())
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	basic := t.Kind() == reflect.String || t.Kind() <= reflect.Float64 && t.Kind() != reflect.Uintptr
	if !f.indirect && sf.Serializer == nil && (t == timeType || basic && reflect.PointerTo(t).NumMethod() == 0) {
		f.kind, f.named = t.Kind(), t.PkgPath() != ""
	}
	return f
}

// Get returns the field of row, or its zero value if it lies behind a nil pointer.
func (f *Field) Get(row reflect.Value) reflect.Value {
	if len(f.path) == 1 {
		return row.Field(f.path[0])
	}
	v, err := row.FieldByIndexErr(f.path)
	if err != nil {
		return reflect.Zero(f.FieldType)
	}
	return v
}

// IsZero reports whether the field of row is zero.
func (f *Field) IsZero(row reflect.Value) bool { return f.Get(row).IsZero() }

// IsBlank is IsZero, and also true of a pointer or Valuer that holds a zero value.
func (f *Field) IsBlank(ctx context.Context, row reflect.Value) bool {
	if f.IsZero(row) {
		return true
	}
	value, err := f.Value(ctx, row)
	v := reflect.ValueOf(value)
	return err == nil && (value == nil || v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0)
}

// Put sets the field of row. It fills a nil embedded pointer only for a value that is not zero.
func (f *Field) Put(row, value reflect.Value) {
	if dst := f.Get(row); dst.CanSet() {
		dst.Set(value)
	} else if !value.IsZero() {
		f.ReflectValueOf(context.Background(), row).Set(value)
	}
}

// IsTimestamp reports whether GORM fills the field with the time.
func (f *Field) IsTimestamp() bool { return f.AutoCreateTime > 0 || f.AutoUpdateTime > 0 }

// TimeUnit is what a timestamp counts, if its column is a number.
func (f *Field) TimeUnit() time.Duration {
	switch f.AutoCreateTime {
	case schema.UnixNanosecond:
		return time.Nanosecond
	case schema.UnixMillisecond:
		return time.Millisecond
	default:
		return time.Second
	}
}

// Value returns what the driver gets for the field of row, after any serializer or Valuer.
func (f *Field) Value(ctx context.Context, row reflect.Value) (any, error) {
	if f.zeroIsNull && f.IsZero(row) {
		return nil, nil //nolint:nilnil // NULL is a value.
	}
	if f.kind != reflect.Invalid && !f.named {
		switch v := reflect.Indirect(f.Get(row)); {
		case !v.IsValid():
			return nil, nil //nolint:nilnil // NULL is a value.
		case v.CanInt():
			return v.Int(), nil
		case v.CanUint():
			return v.Uint(), nil
		default:
			return v.Interface(), nil
		}
	}
	value, _ := f.ValueOf(ctx, row)
	if _, ok := value.(driver.Valuer); !ok && f.Get(row).CanAddr() {
		if valuer, ok := reflect.TypeAssert[driver.Valuer](f.Get(row).Addr()); ok {
			value = valuer
		}
	}
	return driverValue(value)
}

// BindValue is Value, except that a type that writes its own SQL is left for GORM to bind.
func (f *Field) BindValue(ctx context.Context, row reflect.Value) (any, error) {
	if f.kind == reflect.Invalid && f.Serializer == nil {
		if expression, ok := reflect.TypeAssert[gorm.Valuer](f.Get(row)); ok {
			return expression, nil
		}
	}
	return f.Value(ctx, row)
}

func driverValue(value any) (any, error) {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, nil //nolint:nilnil // NULL is a value.
	}
	if valuer, ok := value.(driver.Valuer); ok {
		return valuer.Value()
	}
	if v.Kind() == reflect.Pointer {
		return driverValue(v.Elem().Interface())
	}
	return value, nil
}

// HoldsBytes reports whether the driver gets bytes for the field. If its type does not tell, the column does.
func (f *Field) HoldsBytes(column dialect.Column) bool {
	sample, _ := driverValue(reflect.New(f.IndirectFieldType).Interface())
	if sample == nil {
		return column.Family == dialect.Bytes
	}
	_, ok := dialect.Plain(sample).([]byte)
	return ok
}

// Same reports whether two rows hold the same Go value in the field.
func (f *Field) Same(a, b reflect.Value) bool {
	x, y := f.Get(a), f.Get(b)
	if f.kind == reflect.Invalid {
		return x.IsZero() && y.IsZero() || reflect.DeepEqual(x.Interface(), y.Interface())
	}
	switch x, y = reflect.Indirect(x), reflect.Indirect(y); {
	case !x.IsValid() || !y.IsValid():
		return x.IsValid() == y.IsValid()
	case f.kind == reflect.Struct:
		a, b := timeOf(x), timeOf(y) // a column without a zone tells equal instants apart
		return a.Equal(b) && (a.Location() == b.Location() || dialect.WallTime(a).Equal(dialect.WallTime(b)))
	default:
		return x.Equal(y)
	}
}

func timeOf(v reflect.Value) time.Time {
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}
