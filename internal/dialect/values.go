package dialect

import (
	"reflect"
	"strconv"
	"time"

	"gorm.io/gorm/clause"
)

// Values are one column's values for a number of rows.
type Values struct {
	Column Column
	Each   []any
}

// uniform reports whether every row has the same value, which then needs to be sent only once.
func (v Values) uniform() bool {
	switch first := v.Each[0].(type) {
	case nil, string, int64, uint64, bool, time.Time:
		for _, value := range v.Each[1:] {
			if value != first {
				return false
			}
		}
		return true
	}
	return false
}

func row(columns []Values, i int) []any {
	values := make([]any, len(columns))
	for c, column := range columns {
		values[c] = column.Each[i]
	}
	return values
}

func valuesList(columns []Values) SQL {
	return SQL{"VALUES (", list{len(columns[0].Each), "),(", func(b clause.Builder, i int) {
		for c, column := range columns {
			if c > 0 {
				_ = b.WriteByte(',')
			}
			b.AddVar(b, column.Each[i])
		}
	}}, ")"}
}

// A relation is a set of rows sent as a table. The columns that vary are named column1, column2 and so
// on, and each uniform one is bound once.
type relation struct {
	varying []Values
	fields  []any // for each column, a string that names it or the Arg that replaces it
}

// newRelation keeps the first keys columns whole. A planner that saw a constant for part of a key might
// search by that part alone.
func newRelation(columns []Values, keys int) relation {
	r := relation{fields: make([]any, len(columns))}
	for c, column := range columns {
		// One column must stay, to give the rows their number.
		if c >= keys && column.uniform() && (len(r.varying) > 0 || c < len(columns)-1) {
			r.fields[c] = Arg{column.Each[0]}
			continue
		}
		r.varying = append(r.varying, column)
		r.fields[c] = sourceAlias + ".column" + strconv.Itoa(len(r.varying))
	}
	return r
}

func (r relation) selectFrom(source SQL) SQL {
	return SQL{"SELECT ", Join(len(r.fields), ",", func(c int) SQL { return SQL{r.fields[c]} }), " FROM ", source}
}

// hasKey is the condition that a row of t has the key in the relation's first columns.
func (r relation) hasKey(t *Table) clause.Expression {
	return Join(len(t.Key), " AND ", func(c int) SQL { return SQL{t.KeySQL[c], " = ", r.fields[c]} })
}

// updateFrom is UPDATE ... FROM, for a relation made of the key's columns and then those to set.
func (r relation) updateFrom(t *Table, set []Values, source SQL) SQL {
	return SQL{
		"UPDATE ", t.Name, " SET ", assign(set, func(c int) any { return r.fields[len(t.Key)+c] }),
		" FROM ", source, " WHERE ", r.hasKey(t),
	}
}

// A keySet is the keys of some rows, with the columns that they all agree on set apart.
type keySet struct {
	shared  SQL // conditions, each ending in AND
	columns []string
	tuples  [][]any
}

func newKeySet(t *Table, key []Values) keySet {
	var s keySet
	var varying []Values
	for c, column := range key {
		if column.uniform() && (len(varying) > 0 || c < len(key)-1) {
			s.shared = append(s.shared, t.KeySQL[c], " = ", Arg{column.Each[0]}, " AND ")
		} else {
			s.columns, varying = append(s.columns, t.KeySQL[c]), append(varying, column)
		}
	}
	for i := range key[0].Each {
		s.tuples = append(s.tuples, row(varying, i))
	}
	return s
}

func (s keySet) condition() SQL { return SQL{s.shared, OneOf(s.columns, s.tuples)} }

// Plain reduces a value of a named or sized type to an int64, uint64, float64, bool, string or []byte.
// It returns any other value as it is.
func Plain(value any) any {
	switch value.(type) {
	case nil, int64, float64, bool, string, []byte, time.Time:
		return value
	}
	v := reflect.ValueOf(value)
	switch kind := v.Kind(); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return v.Float()
	case kind == reflect.Bool:
		return v.Bool()
	case kind == reflect.String:
		return v.String()
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return v.Bytes()
	case kind == reflect.Array && v.Type().Elem() == reflect.TypeFor[byte]():
		b := make([]byte, v.Len())
		reflect.Copy(reflect.ValueOf(b), v)
		return b
	}
	return value
}

// Bindable returns the value to bind for a column. In some modes pgx sends every time as UTC, which would
// change one that is stored without its zone.
func (c *Column) Bindable(value any) any {
	if t, ok := value.(time.Time); ok && (c.Family == WallClock || c.Family == WallDate) {
		return WallTime(t)
	}
	return value
}

// WallTime returns the time in UTC at which a clock shows what t does.
func WallTime(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}
