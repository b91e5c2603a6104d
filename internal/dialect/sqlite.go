package dialect

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/gorm-integrations/integrations/internal/keytext"
)

type sqlite struct{ standard }

func (sqlite) Traits() Traits {
	return Traits{
		MaxParams: 32766, SingleWriter: true, CacheStatements: true, InsertReturns: true, UpdateReturns: true, SeeksRowValues: true,
	}
}

func (sqlite) LockClause(Lock) string { return "" }

func (sqlite) Isolation(Isolation) sql.IsolationLevel { return sql.LevelDefault }

func (sqlite) TakeWriteLock(table string) SQL { return SQL{"DELETE FROM ", table, " WHERE false"} }

func (sqlite) LimitLockWaits() (limit, restore string) { return "", "" }

func (sqlite) ContentionAdvice() string {
	return " (open the database with _txlock=immediate, so that transactions wait for each other)"
}

func (sqlite) Page(size int) string { return " LIMIT " + strconv.Itoa(size) }

func (sqlite) BindUnplanned(value any) SQL { return SQL{"+", Arg{value}} }

// Quote uses backticks, because SQLite takes a double-quoted name that it does not know for a string.
func (sqlite) Quote(name string) string { return quoteWith("`", name) }

func (sqlite) ToText(column string, part KeyPart) string {
	if part.Hex {
		return "lower(hex(" + column + "))"
	}
	return "CAST(" + column + " AS TEXT)"
}

func (sqlite) FromText(text string, part KeyPart) string {
	switch {
	case part.Hex:
		return "unhex(" + text + ")"
	case part.Family == Integer:
		return "CAST(" + text + " AS INTEGER)"
	}
	return text
}

func (sqlite) Pack(texts []string) string { return "json_array(" + strings.Join(texts, ",") + ")" }

func (sqlite) Unpack(text string, i int) string {
	return "CASE WHEN json_valid(" + text + ") THEN json_extract(" + text + ", '$[" + strconv.Itoa(i) + "]') END"
}

func (d sqlite) Collate(text string, _ Column) string { return d.Exact(text) }

func (sqlite) Exact(text string) string { return text + " COLLATE BINARY" }

func (sqlite) Length(text string, bytes bool) string {
	if bytes {
		text = "CAST(" + text + " AS BLOB)"
	}
	return "length(" + text + ")"
}

// jsonEach is a query for texts, sent as one parameter so that the statement's text does not vary.
func jsonEach(texts []string, column string) SQL {
	if len(texts) == 1 {
		return SQL{"SELECT ", Arg{texts[0]}, " AS ", column}
	}
	return SQL{"SELECT value AS ", column, " FROM json_each(", Arg{keytext.Array(texts)}, ")"}
}

func isOneOf(texts []string) SQL {
	if len(texts) == 1 {
		return SQL{" = +", Arg{texts[0]}}
	}
	return SQL{" IN (", jsonEach(texts, "v"), ")"}
}

func (sqlite) Find(p Probe) SQL { return p.query("", isOneOf(p.Values)) }

func (sqlite) Exists(q Subquery) SQL { return q.exists("", "") }

func (sqlite) JoinRows(source SQL, t *Table, outer bool, _ string) (SQL, string) {
	return SQL{"(", source, ") AS ", sourceAlias, joinWord(outer, " CROSS JOIN "), t.Name, " ON ", t.Match}, ""
}

func (d sqlite) RowsByKey(t *Table, keys []string, _ string) (from, where SQL, suffix string) {
	from, _ = d.JoinRows(jsonEach(keys, KeyAlias), t, false, "")
	return from, nil, ""
}

func (sqlite) Rows(columns []Values) SQL {
	if len(columns[0].Each) == 1 {
		return valuesList(columns)
	}
	r := newRelation(columns, 0)
	// Without a WHERE, the ON of a following ON CONFLICT would start a join condition.
	return r.selectFrom(SQL{"(", valuesList(r.varying), ") AS ", sourceAlias, " WHERE true"})
}

func (sqlite) Delete(t *Table, key []Values) SQL {
	return SQL{"DELETE FROM ", t.Name, " WHERE ", newKeySet(t, key).condition()}
}

func (sqlite) Update(t *Table, key, set []Values) []SQL {
	r := newRelation(slices.Concat(key, set), len(key))
	return []SQL{r.updateFrom(t, set, SQL{"(", valuesList(r.varying), ") AS ", sourceAlias})}
}

// Microseconds reads the fraction from the text, since SQLite's own functions keep only milliseconds.
func (sqlite) Microseconds(column string, _ Column) string {
	return strings.ReplaceAll("(strftime('%s', substr(#, 1, 19) || ltrim(substr(#, 20), '.0123456789')) * 1000000 + "+
		"CASE substr(#, 20, 1) WHEN '.' THEN CAST(substr(#, 20, 7) * 1000000 + 0.5 AS INTEGER) ELSE 0 END)", "#", column)
}

func (sqlite) Repeat(expression, alias string, n int) SQL {
	return selectRepeatedly(expression, alias, n)
}

func (sqlite) DeferredViolations() SQL { return SQL{"PRAGMA foreign_key_check"} }
