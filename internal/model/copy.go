package model

import (
	"reflect"
	"slices"
)

// New returns a zero row.
func (m *Model) New() reflect.Value { return reflect.New(m.Schema.ModelType).Elem() }

// Draft returns a copy of row that hooks may change without touching any column of the original.
// If stored is valid, the columns that are not listed come from it.
func (m *Model) Draft(row, stored reflect.Value, listed []*Field) reflect.Value {
	draft := m.New()
	draft.Set(row)
	m.detach(draft)
	if stored.IsValid() {
		m.Load(draft, stored)
		for _, f := range listed {
			if !f.IsTimestamp() || !f.IsZero(row) {
				f.Put(draft, f.Get(row))
			}
		}
		if m.Schema.AfterFind { // what the caller set outranks what Load brought
			m.overlay(draft, row)
		}
	}
	for _, f := range m.shared {
		switch v := f.Get(draft); {
		case v.IsZero():
		case f.kind != reflect.Invalid: // a pointer to a plain value
			v.Set(clonePointer(v))
		default:
			deepen(v, map[reference]reflect.Value{})
		}
	}
	return draft
}

// detach gives row its own copy of each struct that it embeds by pointer.
func (m *Model) detach(row reflect.Value) {
	for _, f := range m.shared {
		for depth := 1; f.indirect && depth < len(f.path); depth++ {
			if v, err := row.FieldByIndexErr(f.path[:depth]); err == nil && v.Kind() == reflect.Pointer && !v.IsNil() {
				v.Set(clonePointer(v))
			}
		}
	}
}

// clonePointer returns a pointer to a shallow copy of what v points to.
func clonePointer(v reflect.Value) reflect.Value {
	own := reflect.New(v.Type().Elem())
	own.Elem().Set(v.Elem())
	return own
}

// Load sets row's columns to those of stored. Its other fields, such as associations, stay as they are
// unless an AfterFind hook has filled them in stored.
func (m *Model) Load(row, stored reflect.Value) {
	if m.flat {
		row.Set(stored)
		return
	}
	m.detach(row) // other rows may embed the same struct
	for _, f := range m.Fields {
		f.Put(row, f.Get(stored))
	}
	if m.Schema.AfterFind {
		m.overlay(row, stored)
	}
}

// overlay copies the fields that are not columns, exported or not, wherever src has set them.
func (m *Model) overlay(dst, src reflect.Value) {
	for _, f := range m.extras {
		if !f.IsZero(src) {
			f.Put(dst, f.Get(src))
		}
	}
	for _, path := range m.unexported {
		if v := src.FieldByIndex(path); !v.IsZero() {
			exposed(dst.FieldByIndex(path)).Set(exposed(v))
		}
	}
}

func exposed(field reflect.Value) reflect.Value {
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func holdsReferences(t reflect.Type) bool {
	switch t.Kind() { //nolint:exhaustive // The other kinds are copied by assignment.
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	case reflect.Array:
		return holdsReferences(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool {
			return f.IsExported() && holdsReferences(f.Type)
		})
	}
	return false
}

// A reference is the identity of a pointer, map or slice.
type reference struct {
	t       reflect.Type
	address uintptr
	length  int
}

// deepen replaces all that v reaches through exported fields with copies. Cycles stay cycles.
func deepen(v reflect.Value, copies map[reference]reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() { //nolint:exhaustive // The other kinds share nothing.
	case reflect.Struct:
		for _, field := range v.Fields() {
			deepen(field, copies)
		}
	case reflect.Array:
		deepenElements(v, copies)
	case reflect.Interface:
		v.Set(deepCopy(v.Elem(), copies))
	case reflect.Pointer, reflect.Slice, reflect.Map:
		id := reference{t: v.Type(), address: v.Pointer()}
		if v.Kind() == reflect.Slice {
			id.length = v.Len()
		}
		if copies[id].IsValid() {
			v.Set(copies[id])
		} else {
			v.Set(copyReference(v, id, copies))
		}
	}
}

func copyReference(v reflect.Value, id reference, copies map[reference]reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Pointer:
		copies[id] = clonePointer(v)
		deepen(copies[id].Elem(), copies)
	case reflect.Slice:
		copies[id] = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(copies[id], v)
		deepenElements(copies[id], copies)
	default:
		copies[id] = reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			copies[id].SetMapIndex(key, deepCopy(value, copies))
		}
	}
	return copies[id]
}

func deepenElements(v reflect.Value, copies map[reference]reflect.Value) {
	if holdsReferences(v.Type().Elem()) {
		for i := range v.Len() {
			deepen(v.Index(i), copies)
		}
	}
}

func deepCopy(v reflect.Value, copies map[reference]reflect.Value) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	deepen(own, copies)
	return own
}
