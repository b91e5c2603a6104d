package model

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
)

// A Row is a row as it was read from its table.
type Row struct {
	Value   reflect.Value
	Key     string
	Deleted bool // softly
	// CreatedAt is the creation time in microseconds, or 0 if there is none.
	// One before 1970, such as the zero time, is none.
	CreatedAt int64

	raw   reflect.Value // Value before any AfterFind hook, if it was kept
	nulls []*Field      // the columns that were NULL, which a plain Go field cannot show
}

// Keys returns the key of each row.
func Keys(rows []*Row) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	return keys
}

// Snapshot keeps a row's columns for comparing, before an AfterFind hook can change them. It does not if
// a Before hook may change them back, as with a column that is stored encrypted.
func (m *Model) Snapshot(r *Row) {
	if hooks := m.Schema; hooks.AfterFind && !hooks.BeforeSave && !hooks.BeforeUpdate {
		r.raw = m.Draft(r.Value, reflect.Value{}, nil)
	}
}

// IsNull reports whether a column was NULL.
func (r *Row) IsNull(f *Field) bool { return slices.Contains(r.nulls, f) }

// A Scanner reads a result's rows into structs. Unlike GORM's it sets most fields directly, notes
// NULLs, and lets the result carry columns that are not the model's.
type Scanner struct {
	ctx   context.Context //nolint:containedctx // A Scanner lives for one query.
	model *Model
	cells []cell
	dests []any
	row   reflect.Value
	nulls []*Field // of the current row
	last  []*Field // of the row before, to share when they are the same

	// CreatedAt is what the driver gave for the model's creation time in the current row, if the result has it.
	CreatedAt any
}

// NewScanner prepares for a result whose last columns go to extra. Any other column that the model does
// not know is dropped.
func (m *Model) NewScanner(ctx context.Context, extra ...any) *Scanner {
	return &Scanner{ctx: ctx, model: m, dests: extra}
}

func (s *Scanner) matchColumns(rows *sql.Rows) error {
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	fields, extra := s.model.Fields, s.dests
	s.cells, s.dests = make([]cell, len(columns)-len(extra)), make([]any, len(columns))
	for i := range s.cells {
		s.cells[i].scanner, s.dests[i] = s, &s.cells[i]
		if i < len(fields) && fields[i].DBName == columns[i] && fields[i].Readable {
			s.cells[i].field = fields[i]
		} else if f := s.model.Field(columns[i]); f != nil && f.Readable {
			s.cells[i].field = f
		}
	}
	copy(s.dests[len(s.cells):], extra)
	return nil
}

// Scan reads the current row into the struct value. It returns nil if the key is NULL, as it is where an
// outer join found nothing.
func (s *Scanner) Scan(rows *sql.Rows, value reflect.Value) (*Row, error) {
	if s.cells == nil {
		if err := s.matchColumns(rows); err != nil {
			return nil, err
		}
	}
	s.row, s.nulls = value, s.nulls[:0]
	if err := rows.Scan(s.dests...); err != nil || slices.Contains(s.nulls, s.model.Key[0]) {
		return nil, err
	}
	if err := s.scanDeferred(rows); err != nil {
		return nil, err
	}
	if !slices.Equal(s.nulls, s.last) {
		s.last = slices.Clone(s.nulls)
	}
	key, err := s.model.KeyOf(s.ctx, value)
	return &Row{Value: value, Key: key, nulls: s.last}, err
}

// scanDeferred reads the current row again, for the cells that need database/sql's and GORM's conversions.
func (s *Scanner) scanDeferred(rows *sql.Rows) error {
	if !slices.ContainsFunc(s.cells, func(c cell) bool { return c.deferred }) {
		return nil
	}
	dests := make([]any, len(s.dests))
	for i := range dests {
		if dests[i] = (discard{}); i < len(s.cells) && s.cells[i].deferred {
			dests[i] = s.cells[i].field.NewValuePool.Get()
		}
	}
	if err := rows.Scan(dests...); err != nil {
		return err
	}
	for i, c := range s.cells {
		if c.deferred {
			if err := c.field.Set(s.ctx, s.row, dests[i]); err != nil {
				return fmt.Errorf("reading %s: %w", c.field.Name, err)
			}
			c.field.NewValuePool.Put(dests[i])
		}
	}
	return nil
}

type discard struct{}

func (discard) Scan(any) error { return nil }

// A cell receives one column.
type cell struct {
	scanner  *Scanner
	field    *Field
	deferred bool
}

// Scan implements [sql.Scanner].
func (c *cell) Scan(src any) error {
	f := c.field
	c.deferred = false
	if f != nil && f == c.scanner.model.CreatedAt {
		c.scanner.CreatedAt = src
	}
	switch {
	case f == nil:
	case src == nil:
		c.scanner.nulls = append(c.scanner.nulls, f)
		c.deferred = f.Serializer != nil
		f.Put(c.scanner.row, reflect.Zero(f.FieldType))
	case f.Serializer != nil || f.indirect:
		c.deferred = true
	default:
		dst := f.Get(c.scanner.row)
		if dst.Kind() == reflect.Pointer {
			dst.Set(reflect.New(dst.Type().Elem()))
			dst = dst.Elem()
		}
		if f.scans {
			dst.SetZero()
			scanner, _ := reflect.TypeAssert[sql.Scanner](dst.Addr())
			return scanner.Scan(src)
		}
		c.deferred = !assign(dst, src)
	}
	return nil
}

// assign sets dst, and reports true, if src needs no conversion that could fail.
func assign(dst reflect.Value, src any) bool {
	kind := dst.Kind()
	switch v := src.(type) {
	case int64:
		return assignInteger(dst, v)
	case string:
		if kind == reflect.String {
			dst.SetString(v)
			return true
		}
	case []byte:
		if kind == reflect.String {
			dst.SetString(string(v))
			return true
		}
	default:
		if value := reflect.ValueOf(src); value.Type() == dst.Type() {
			dst.Set(value)
			return true
		}
	}
	return false
}

func assignInteger(dst reflect.Value, n int64) bool {
	switch {
	case dst.CanInt() && !dst.OverflowInt(n):
		dst.SetInt(n)
	case dst.CanUint() && n >= 0 && !dst.OverflowUint(uint64(n)):
		dst.SetUint(uint64(n))
	case dst.Kind() == reflect.Bool && (n == 0 || n == 1):
		dst.SetBool(n == 1)
	default:
		return false
	}
	return true
}
