package dialect

import (
	"cmp"
	"database/sql"
	"slices"
	"strconv"
	"strings"
)

type postgres struct{ standard }

func (postgres) Traits() Traits {
	return Traits{MaxParams: 65535, HidesNewerRows: true, CountsInserts: true, InsertReturns: true, UpdateReturns: true, SeeksRowValues: true}
}

// LockClause takes the lock that an UPDATE does, which lets others insert rows that refer to the locked one.
func (postgres) LockClause(lock Lock) string {
	switch lock {
	case ForUpdate, ForUpdateBriefly:
		return " FOR NO KEY UPDATE"
	case ForUpdateNoWait:
		return " FOR NO KEY UPDATE NOWAIT"
	case SkipLocked:
		return " FOR NO KEY UPDATE SKIP LOCKED"
	default:
		return ""
	}
}

func (postgres) Isolation(kind Isolation) sql.IsolationLevel {
	if kind == Snapshot {
		return sql.LevelRepeatableRead
	}
	return sql.LevelReadCommitted
}

func (postgres) TakeWriteLock(string) SQL { return nil }

func (postgres) LimitLockWaits() (limit, restore string) {
	return "SET LOCAL lock_timeout = '25ms'", ""
}

func (postgres) ContentionAdvice() string { return "" }

// Page hides its limit. The planner takes one that it cannot see for a tenth of the rows, and so walks the
// index. One that it can see may exceed its guess at a table that was never analysed, which it then sorts
// for each page.
func (postgres) Page(size int) string { return " LIMIT (SELECT " + strconv.Itoa(size) + ")" }

func (postgres) BindUnplanned(value any) SQL { return SQL{Arg{value}} }

func (postgres) ToText(column string, part KeyPart) string {
	switch {
	case part.Family == Bytes && part.Hex:
		return "encode(" + column + ", 'hex')"
	case part.Family == Bytes:
		return "convert_from(" + column + ", 'UTF8')"
	case part.Family == UUID && part.Hex:
		return "replace(" + column + "::text, '-', '')"
	case part.Hex:
		return "encode(convert_to(" + column + ", 'UTF8'), 'hex')"
	case part.Family == PaddedText:
		return "concat(" + column + ")" // a cast would drop the padding, which the driver keeps
	}
	return column + "::text"
}

func (d postgres) FromText(text string, part KeyPart) string {
	when := func(guard, value string) string { return "CASE WHEN " + guard + " THEN " + value + " END" }
	matches := func(pattern string) string { return text + " ~ '^" + pattern + "$'" }
	switch {
	case part.Family == Integer:
		fits := "octet_length(" + text + ") < 19 OR " + text + "::numeric BETWEEN -9223372036854775808 AND 9223372036854775807"
		return when(matches("-{0,1}[0-9]+"), when(fits, text+"::bigint"))
	case part.Family == Decimal:
		return when(matches(`-{0,1}[0-9]+([.][0-9]+){0,1}`), text+"::numeric")
	case part.Family == UUID && part.Hex:
		return when(matches("[0-9a-f]{32}"), text+"::uuid")
	case part.Family == UUID:
		shaped := text + " LIKE '" + uuidShape + "'"
		return when(shaped+" AND translate("+text+", '0123456789abcdefABCDEF', '') = '----'", text+"::uuid")
	case part.Hex:
		bytes := when(matches("[0-9a-f]+")+" AND octet_length("+text+") % 2 = 0", "decode("+text+", 'hex')")
		if part.Family == Bytes {
			return bytes
		}
		text = "convert_from(" + bytes + ", 'UTF8')"
	case part.Family == Bytes:
		return "convert_to(" + text + ", 'UTF8')"
	case part.Family == Other:
		text = "nullif(" + text + ", '')" // an enum has no empty label
	}
	return d.Collate(text+"::"+cmp.Or(part.Cast, part.Type), part.Column)
}

func (d postgres) Pack(texts []string) string {
	exact := make([]string, len(texts))
	for i, text := range texts {
		exact[i] = d.Exact(text)
	}
	return "array_to_json(ARRAY[" + strings.Join(exact, ",") + "])::text"
}

func (postgres) Unpack(text string, i int) string {
	return "(CASE WHEN " + text + ` LIKE '["%"]' THEN ` + text + "::json ->> " + strconv.Itoa(i) + " END)"
}

func (postgres) Collate(text string, like Column) string {
	if like.Collation == "" {
		return text
	}
	return text + " COLLATE " + like.Collation
}

func (postgres) Exact(text string) string { return text + ` COLLATE "C"` }

func (postgres) Length(text string, bytes bool) string { return measure(text, bytes) }

// unnest is a relation of texts. The sub-select hides their number from the planner, so that one plan,
// made once, serves every batch.
func unnest(texts []string, column string) SQL {
	return SQL{"unnest((SELECT ", Arg{textArray(texts)}, "::text[])) AS ", sourceAlias, "_list(", column, ")"}
}

// Find probes once for each value. With "= ANY", a table that was never analysed gets a plan that reads
// the whole integration.
func (postgres) Find(p Probe) SQL {
	if len(p.Values) == 1 {
		return SQL{p.query("", SQL{" = ", Arg{p.Values[0]}}), p.Lock}
	}
	return SQL{"SELECT m.* FROM ", unnest(p.Values, "v"), ", LATERAL (", p.query("", SQL{" = v"}), " OFFSET 0", p.Lock, ") m"}
}

func (postgres) Exists(q Subquery) SQL { return q.exists("", " OFFSET 0") }

// rowOf is the row with the key in [KeyAlias]. OFFSET 0 keeps the planner from making a hash join of it.
func rowOf(t *Table, lock string) SQL {
	return SQL{"LATERAL (SELECT * FROM ", t.Name, " WHERE ", t.Match, " OFFSET 0", lock, ") AS ", t.Alias}
}

func (postgres) JoinRows(source SQL, t *Table, outer bool, lock string) (SQL, string) {
	return SQL{"(", source, ") AS ", sourceAlias, joinWord(outer, " JOIN "), rowOf(t, lock), " ON true"}, ""
}

func (postgres) RowsByKey(t *Table, keys []string, lock string) (from, where SQL, suffix string) {
	return SQL{unnest(keys, KeyAlias), " CROSS JOIN ", rowOf(t, lock)}, nil, ""
}

func (postgres) Rows(columns []Values) SQL {
	if len(columns[0].Each) > 1 {
		r := newRelation(columns, 0)
		if arrays, ok := unnestColumns(r.varying); ok {
			return r.selectFrom(SQL{"(", arrays, ") AS ", sourceAlias})
		}
	}
	return valuesList(columns)
}

// asOneRow makes the planner, which guesses a tenth for a LIMIT it cannot see, expect one row of query.
// It then joins by index, and not by a scan that was cheap while the table was new.
func asOneRow(query SQL) SQL { return SQL{"(", query, " LIMIT (SELECT NULL::int)) AS ", sourceAlias} }

func (postgres) Delete(t *Table, key []Values) SQL {
	arrays, _ := unnestColumns(key) // only mappings are deleted, and their keys always fit
	return SQL{"DELETE FROM ", t.Name, " USING ", asOneRow(arrays), " WHERE ", newRelation(key, len(key)).hasKey(t)}
}

func (postgres) Update(t *Table, key, set []Values) []SQL {
	r := newRelation(slices.Concat(key, set), len(key))
	if arrays, ok := unnestColumns(r.varying); ok {
		return []SQL{r.updateFrom(t, set, asOneRow(arrays))}
	}
	statements := make([]SQL, len(key[0].Each))
	for i := range statements {
		statements[i] = updateRow(t, key, set, i)
	}
	return statements
}

func (postgres) Microseconds(column string, _ Column) string {
	return "CASE WHEN isfinite(" + column + ") THEN (date_part('epoch', " + column + ") * 1000000)::bigint END"
}

func (postgres) Repeat(expression, alias string, n int) SQL {
	return SQL{"SELECT ", expression, " AS ", alias, " FROM generate_series(1, ", strconv.Itoa(n), ")"}
}

func (postgres) DeferredViolations() SQL { return SQL{"SET CONSTRAINTS ALL IMMEDIATE"} }
