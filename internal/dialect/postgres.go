package dialect

import (
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

type postgres struct{ standard }

func (postgres) Traits() Traits {
	return Traits{MaxParams: 65535, CountsInserts: true, InsertReturns: true, UpdateReturns: true, SeeksRowValues: true, StoreTime: roundMicroseconds}
}

func (postgres) LockClause(lock Lock) string {
	if lock == ForUpdate {
		return " FOR UPDATE"
	}
	return ""
}

func (postgres) Isolation(kind Isolation) sql.IsolationLevel {
	if kind == Snapshot {
		return sql.LevelRepeatableRead
	}
	return sql.LevelDefault
}

func (postgres) TakeWriteLock(string) SQL { return nil }

func (postgres) ContentionAdvice() string { return "" }

// Page hides its limit. The planner takes one that it cannot see for a tenth of the rows, and so walks the
// index. One that it can see may exceed its guess at a table that was never analysed, which it then sorts
// for each page.
func (postgres) Page(size int) string { return " LIMIT (SELECT " + strconv.Itoa(size) + ")" }

func (postgres) BindUnplanned(value any) SQL { return SQL{Arg{value}} }

// roundMicroseconds drops what the driver does not send, then rounds as the server does.
func roundMicroseconds(t time.Time, precision time.Duration) time.Time {
	return t.Truncate(time.Microsecond).Round(precision)
}

func (postgres) Classify(err error) Failure {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return OtherFailure
	}
	switch state := server.SQLState(); state {
	case "40001", "40P01":
		return Contention
	case "42601", "42703", "42P01", "25006": // syntax, no such column, no such table, read only
		return Blameless
	case "55P03", "57014": // lock timeout, statement timeout
		return Blameless
	}
	return OtherFailure
}

func (d postgres) Columns(tag int, table Name) SQL {
	return SQL{
		"SELECT ", strconv.Itoa(tag), `, a.attnum, a.attname::text,
		format_type(b.oid, greatest(a.atttypmod, t.typtypmod)), format_type(b.oid, -1),
		coalesce(nullif(a.attcollation, 0)::regcollation::text, ''),
		coalesce(array_position(i.indkey::int2[], a.attnum) + 1, 0),
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND NOT indisprimary),
		c.relkind <> 'r' OR c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal), ''
		FROM pg_attribute a
		JOIN pg_class c ON c.oid = a.attrelid
		JOIN pg_type t ON t.oid = a.atttypid
		JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
		LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
		WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid = to_regclass(`, Arg{table.Quoted(d)}, ")",
	}
}

var postgresFamilies = map[string]Family{
	"boolean": Bool, "smallint": Integer, "integer": Integer, "bigint": Integer, "numeric": Decimal,
	"real": Float32, "double precision": Float64, "text": Text, "character varying": Text, "citext": Text,
	"bpchar": PaddedText, "uuid": UUID, "bytea": Bytes, "json": JSON, "jsonb": JSON, "date": WallDate,
	"timestamp with time zone": Instant, "timestamp without time zone": WallClock,
}

func (postgres) Describe(c *Column) {
	c.Family = postgresFamilies[c.Cast]
	_, c.Scale = splitType(c.Type)
	if c.Scale < 0 && (c.Family == Instant || c.Family == WallClock) {
		c.Scale = 6
	}
}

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
		shaped := text + " LIKE '________-____-____-____-____________'"
		return when(shaped+" AND translate("+text+", '0123456789abcdef', '') = '----'", text+"::uuid")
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
	return d.Collate(text+"::"+part.Cast, part.Column)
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
