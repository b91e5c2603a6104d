package dialect

import (
	"database/sql"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/keytext"
)

// mysql is MySQL and MariaDB, on InnoDB.
type mysql struct {
	mariaDB, returning bool
	zone               *time.Location // that in which the driver sends times, or nil if that is not known
}

func (d mysql) Traits() Traits {
	return Traits{MaxParams: 65535, InsertReturns: d.returning, ReturningLocks: true}
}

func (mysql) LockClause(lock Lock) string {
	switch lock {
	case NoLock:
		return ""
	case ForUpdateNoWait, ForUpdateBriefly:
		return " FOR UPDATE NOWAIT"
	case SkipLocked:
		return " FOR UPDATE SKIP LOCKED"
	default:
		return " FOR UPDATE"
	}
}

func (mysql) Isolation(kind Isolation) sql.IsolationLevel {
	switch kind {
	case ReadCommitted:
		return sql.LevelReadCommitted
	case Snapshot:
		return sql.LevelRepeatableRead
	default:
		return sql.LevelDefault
	}
}

func (mysql) TakeWriteLock(string) SQL { return nil }

func (mysql) MarkWritten(*Table, []Values, Column) SQL { return nil }

// LimitLockWaits can only set whole seconds, and only for the connection.
func (mysql) LimitLockWaits() (limit, restore string) {
	return "SET @integrations_wait = @@innodb_lock_wait_timeout, innodb_lock_wait_timeout = 1", "SET innodb_lock_wait_timeout = @integrations_wait"
}

func (mysql) ContentionAdvice() string { return "" }

func (mysql) Page(size int) string { return " LIMIT " + strconv.Itoa(size) }

func (mysql) BindUnplanned(value any) SQL { return SQL{Arg{value}} }

func (mysql) ClaimMappings(insert SQL) SQL {
	return SQL{insert, " ON DUPLICATE KEY UPDATE internal_id = internal_id"}
}

func (mysql) InsertNewMappings(insert SQL) SQL { return insert }

func (mysql) KeyStep() SQL { return SQL{"SELECT @@auto_increment_increment, LAST_INSERT_ID()"} }

func (mysql) Quote(name string) string { return quoteWith("`", name) }

func (mysql) ToText(column string, part KeyPart) string {
	switch {
	case part.Hex:
		column = "LOWER(HEX(" + column + "))"
	case strings.Contains(part.Type, "zerofill"):
		column += " + 0"
	}
	return "CONVERT(" + column + " USING utf8mb4)"
}

func (d mysql) FromText(text string, part KeyPart) string {
	switch {
	case part.Family == Integer && strings.Contains(part.Type, "unsigned"):
		return "CAST(" + text + " AS UNSIGNED)"
	case part.Family == Integer:
		return "CAST(" + text + " AS SIGNED)"
	case part.Family == Decimal:
		return "CAST(" + text + " AS DECIMAL(65," + strconv.Itoa(part.Scale) + "))"
	case part.Hex:
		text = "UNHEX(" + text + ")"
	}
	return d.Collate(text, part.Column)
}

func (mysql) Pack(texts []string) string {
	packed := "CONCAT('[', JSON_QUOTE(" + strings.Join(texts, "), ',', JSON_QUOTE(") + "), ']')"
	// MariaDB spells a control character in upper-case hexadecimal. While those are respelled, a character that
	// JSON cannot hold stands in for each escaped backslash, which may be followed by the same letters.
	const backslash, standIn = "CHAR(92 USING utf8mb4)", "CHAR(1 USING utf8mb4)"
	const escapedBackslash = "CHAR(92, 92 USING utf8mb4)"
	respelled := "REPLACE(" + packed + ", " + escapedBackslash + ", " + standIn + ")"
	for _, code := range []string{"0B", "0E", "0F", "1A", "1B", "1C", "1D", "1E", "1F"} {
		escape := "CONCAT(" + backslash + ", 'u00"
		respelled = "REPLACE(" + respelled + ", " + escape + code + "'), " + escape + strings.ToLower(code) + "'))"
	}
	return "IF(LOCATE(" + backslash + ", " + packed + ") = 0, " + packed + ", REPLACE(" + respelled + ", " + standIn + ", " + escapedBackslash + "))"
}

func (mysql) Unpack(text string, i int) string {
	return "JSON_UNQUOTE(JSON_EXTRACT(IF(JSON_VALID(" + text + "), " + text + ", NULL), '$[" + strconv.Itoa(i) + "]'))"
}

func (d mysql) Collate(text string, like Column) string {
	switch {
	case like.Family == Bytes:
		return "CAST(" + text + " AS BINARY)"
	case like.Collation == "":
		return text
	}
	charset, _, _ := strings.Cut(like.Collation, "_")
	return "CONVERT(" + text + " USING " + charset + ") COLLATE " + like.Collation
}

func (mysql) Exact(text string) string { return "CAST(CONVERT(" + text + " USING utf8mb4) AS BINARY)" }

func (mysql) Length(text string, bytes bool) string { return measure(text, bytes) }

// forcePrimary keeps InnoDB from scanning, and so locking, rows that were not asked for.
func forcePrimary(possible bool) string {
	if possible {
		return " FORCE INDEX (PRIMARY)"
	}
	return ""
}

func (d mysql) UseIndex(name string) string {
	if name == "" {
		return ""
	}
	return " FORCE INDEX (" + d.Quote(name) + ")"
}

func (d mysql) Find(p Probe) SQL {
	return SQL{p.query(d.UseIndex(p.Index), SQL{" IN (", BindAll(p.Values), ")"}), p.Lock}
}

func (mysql) JoinRows(source SQL, t *Table, outer bool, lock string) (SQL, string) {
	return SQL{"(", source, ") AS ", sourceAlias, joinWord(outer, " STRAIGHT_JOIN "), t.Name, forcePrimary(t.Keyed), " ON ", t.Match}, lock
}

func (mysql) RowsByKey(t *Table, keys []string, lock string) (from, where SQL, suffix string) {
	tuples := make([][]any, len(keys))
	for i, key := range keys {
		tuples[i] = t.Args(keytext.Split(key, len(t.Key)))
	}
	return SQL{t.Name, forcePrimary(t.Keyed)}, OneOf(t.KeySQL, tuples), lock
}

// Exists ties the subquery to its row by more than an equality, which MariaDB cannot materialise.
func (d mysql) Exists(q Subquery) SQL {
	return q.exists(d.UseIndex(q.Search.Index), " AND "+q.Outer+" IS NOT NULL")
}

// Duplicates groups by digest, because the server may compare only the start of a long value.
func (mysql) Duplicates(text string, from SQL) SQL {
	return SQL{"SELECT MIN(", text, ") FROM ", from, " GROUP BY UNHEX(SHA2(", text, ", 256)) HAVING COUNT(*) > 1"}
}

func (mysql) Rows(columns []Values) SQL { return valuesList(columns) }

func (mysql) Delete(t *Table, key []Values) SQL {
	return SQL{"DELETE ", t.Name, " FROM ", t.Name, forcePrimary(t.Keyed), " WHERE ", newKeySet(t, key).condition()}
}

// caseRows is the most rows in an UPDATE of some columns. Each column's CASE costs the square of that number,
// which is weighed here against the cost of another statement.
func caseRows(columns int) int { return min(125, max(16, int(250/math.Sqrt(float64(columns))))) }

// Update uses CASE. ON DUPLICATE KEY UPDATE would need whole rows, and would fire insert triggers.
func (d mysql) Update(t *Table, key, set []Values) []SQL {
	var statements []SQL
	rows, size := len(key[0].Each), max(1, min(caseRows(len(set)), d.Traits().MaxParams/((len(key)+1)*(len(set)+1))))
	if !slices.ContainsFunc(set, func(v Values) bool { return !v.uniform() }) { // no CASE is needed
		size = rows
	}
	for start := 0; start < rows; start += size {
		end := min(start+size, rows)
		keys, set := newKeySet(t, sliceRows(key, start, end)), sliceRows(set, start, end)
		statements = append(statements, SQL{
			"UPDATE ", t.Name, forcePrimary(t.Keyed), " SET ", assign(set, func(c int) any { return keys.choose(set[c]) }),
			" WHERE ", keys.condition(),
		})
	}
	return statements
}

func sliceRows(columns []Values, start, end int) []Values {
	sliced := slices.Clone(columns)
	for c := range sliced {
		sliced[c].Each = sliced[c].Each[start:end]
	}
	return sliced
}

// choose is an expression that gives each row its value.
func (s keySet) choose(values Values) clause.Expression {
	switch {
	case values.uniform():
		return Arg{values.Each[0]}
	case len(s.columns) == 1:
		return SQL{"CASE ", s.columns[0], " WHEN ", list{len(s.tuples), " WHEN ", func(b clause.Builder, i int) {
			b.AddVar(b, s.tuples[i][0])
			_, _ = b.WriteString(" THEN ")
			b.AddVar(b, values.Each[i])
		}}, " END"}
	}
	return SQL{"CASE", Join(len(s.tuples), "", func(i int) SQL {
		return SQL{" WHEN ", Equal(s.columns, s.tuples[i]), " THEN ", Arg{values.Each[i]}}
	}), " END"}
}

func (mysql) Microseconds(column string, c Column) string {
	if strings.HasPrefix(c.Type, "timestamp") { // which reads in the connection's zone
		return "CAST(UNIX_TIMESTAMP(" + column + ") * 1000000 AS SIGNED)"
	}
	return "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', " + column + ")"
}

func (mysql) Repeat(expression, alias string, n int) SQL {
	return selectRepeatedly(expression, alias, n)
}

// SendInPieces adds parameters that do nothing. The driver gives each parameter an equal share of 64 MB, which
// is more than some servers take, and sends any that is over its share in packets of its own.
func (mysql) SendInPieces(value any) any {
	const padding = 1024
	return SQL{"IF(COALESCE(", BindAll(make([]any, padding)), ") IS NULL, ", Arg{value}, ", NULL)"}
}

func (mysql) DeferredViolations() SQL { return nil }

func (mysql) CountAsMicroseconds(column string, unit time.Duration) string {
	return scaleCount(column, unit, " DIV ")
}
