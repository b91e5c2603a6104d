package dialect

import (
	"strings"

	"gorm.io/gorm/clause"
)

// SQL is a statement, or part of one, in pieces. A string is SQL text, a [clause.Expression] is built in
// place, and an [Arg] is bound. Text is never searched for placeholders, so a quoted name may hold "?".
type SQL []any

// Build implements [clause.Expression].
func (s SQL) Build(b clause.Builder) {
	for _, piece := range s {
		switch piece := piece.(type) {
		case string:
			_, _ = b.WriteString(piece)
		case clause.Expression:
			piece.Build(b)
		}
	}
}

// An Arg is a bind parameter.
type Arg struct{ Value any }

// Build implements [clause.Expression].
func (a Arg) Build(b clause.Builder) { b.AddVar(b, a.Value) }

// Bind returns value as a bind parameter.
func Bind(value any) Arg { return Arg{value} }

// list is n items with a separator between them, written only when the statement is built.
type list struct {
	n         int
	separator string
	item      func(b clause.Builder, i int)
}

func (l list) Build(b clause.Builder) {
	for i := range l.n {
		if i > 0 {
			_, _ = b.WriteString(l.separator)
		}
		l.item(b, i)
	}
}

// Join puts a separator between n pieces of SQL.
func Join(n int, separator string, item func(i int) SQL) clause.Expression {
	return list{n, separator, func(b clause.Builder, i int) { item(i).Build(b) }}
}

// BindAll binds values with commas between them.
func BindAll[T any](values []T) clause.Expression {
	return list{len(values), ",", func(b clause.Builder, i int) { b.AddVar(b, values[i]) }}
}

// Equal is the condition that each column holds its value.
func Equal(columns []string, values []any) clause.Expression {
	return Join(len(columns), " AND ", func(i int) SQL { return SQL{columns[i], " = ", Arg{values[i]}} })
}

// OneOf is the condition that the columns hold one of the tuples.
func OneOf(columns []string, tuples [][]any) SQL {
	if len(columns) == 1 {
		return SQL{columns[0], " IN (", list{len(tuples), ",", func(b clause.Builder, i int) { b.AddVar(b, tuples[i][0]) }}, ")"}
	}
	return SQL{"(", Join(len(tuples), " OR ", func(i int) SQL { return SQL{Equal(columns, tuples[i])} }), ")"}
}

// After is the condition that the columns sort after the values.
func After(d Dialect, columns []string, values []any) SQL {
	if len(columns) == 1 || d.Traits().SeeksRowValues {
		return SQL{"(", strings.Join(columns, ","), ") > (", BindAll(values), ")"}
	}
	return SQL{
		"(", columns[0], " > ", Arg{values[0]},
		" OR ", columns[0], " = ", Arg{values[0]}, " AND ", After(d, columns[1:], values[1:]), ")",
	}
}

func quoteWith(mark, name string) string {
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// Unestimated hides a filter from the planner. One that expects few rows to pass would read and sort the
// whole table for every page, and not walk the key's index.
func Unestimated(condition SQL) SQL {
	return SQL{"CASE WHEN ", condition, " THEN true ELSE false END"}
}

// selectRepeatedly is [Writes.Repeat] in standard SQL.
func selectRepeatedly(expression, alias string, n int) SQL {
	return SQL{Join(n, " UNION ALL ", func(int) SQL { return SQL{"SELECT ", expression, " AS ", alias} })}
}
