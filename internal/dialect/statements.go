package dialect

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/clause"
)

// Reads writes the look-ups. Each must use an index whatever the planner's statistics say.
type Reads interface {
	// Find is a query for mappings.
	Find(p Probe) SQL
	// JoinRows is a FROM list: each row of source, a query with the column [KeyAlias], then its row of t.
	// With outer, one that has no row gets NULLs.
	JoinRows(source SQL, t *Table, outer bool, lock string) (from SQL, suffix string)
	// RowsByKey is a FROM list and a condition for the rows of t with the given keys, which are sorted.
	RowsByKey(t *Table, keys []string, lock string) (from, where SQL, suffix string)
	// PerRow ends the WHERE of a subquery so that it runs once for each outer row, by index. Left to
	// themselves, planners with poor statistics read the whole inner table for each row or each page.
	PerRow(outerColumn string) string
	// Duplicates is a query for the values of an expression that more than one row of a table has.
	Duplicates(text, table string) SQL
}

// A Probe asks for the mappings in which Column is one of Values. They are locked in the order given.
type Probe struct {
	Select, Table, Column string
	Values                []string
	Where                 SQL
	Primary               bool   // Column and Where make up the primary key
	Lock                  string // empty, or a suffix from Traits
}

func (p Probe) query(hint string, match SQL) SQL {
	return SQL{"SELECT ", p.Select, " FROM ", p.Table, hint, " WHERE ", p.Column, match, " AND ", p.Where}
}

// joinWord is the outer join, or else the dialect's inner one that keeps the order of its sides.
func joinWord(outer bool, inner string) string {
	if outer {
		return " LEFT JOIN "
	}
	return inner
}

// Writes writes the set-wise statements.
type Writes interface {
	// Rows is what follows the column list of an INSERT. The rows go in in order.
	Rows(columns []Values) SQL
	// KeepExisting ends an INSERT of mappings so that one that exists is locked and left as it is.
	KeepExisting() string
	// Delete removes rows of t by key.
	Delete(t *Table, key []Values) SQL
	// Update sets columns of several rows of t, in as many statements as it needs.
	Update(t *Table, key, set []Values) []SQL
}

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

// Insert is an INSERT of several rows.
func Insert(d Dialect, table string, columns []Values) SQL {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Column.Quoted
	}
	return SQL{"INSERT INTO ", table, " (", strings.Join(names, ","), ") ", d.Rows(columns)}
}

// Update is as many UPDATEs as the dialect needs to set columns of some rows.
func Update(d Dialect, t *Table, key, set []Values) []SQL {
	if len(key[0].Each) == 1 {
		return []SQL{updateRow(t, key, set, 0)}
	}
	return d.Update(t, key, set)
}

func updateRow(t *Table, key, set []Values, i int) SQL {
	return SQL{
		"UPDATE ", t.Name, " SET ", assign(set, func(c int) any { return Arg{set[c].Each[i]} }),
		" WHERE ", Equal(t.KeySQL, row(key, i)),
	}
}

func assign(set []Values, value func(c int) any) clause.Expression {
	return Join(len(set), ", ", func(c int) SQL { return SQL{set[c].Column.Quoted, " = ", value(c)} })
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

// standard holds the SQL that PostgreSQL and SQLite share.
type standard struct{}

const onMappingConflict = " ON CONFLICT (integration_id, external_id, internal_type) DO "

func (standard) Quote(name string) string { return quoteWith(`"`, name) }

func (standard) Inline(string, []any) (string, bool) { return "", false }

func measure(text string, bytes bool) string {
	if bytes {
		return "OCTET_LENGTH(" + text + ")"
	}
	return "CHAR_LENGTH(" + text + ")"
}

func (standard) Duplicates(text, table string) SQL {
	return SQL{"SELECT ", text, " FROM ", table, " GROUP BY 1 HAVING COUNT(*) > 1"}
}
