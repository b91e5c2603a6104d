package dialect

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/keytext"
)

// mysql is MySQL and MariaDB, on InnoDB.
type mysql struct {
	mariaDB bool
}

func newMySQL(db *gorm.DB) mysql {
	// GORM's dialector has asked the server for its version, and enables RETURNING only for MariaDB.
	return mysql{mariaDB: slices.Contains(db.Callback().Create().Clauses, "RETURNING")}
}

func (d mysql) Traits() Traits {
	traits := Traits{
		MaxParams: 65535,
		// At REPEATABLE READ, locking a row that is gone locks its gap, and inserts into the gap deadlock.
		Isolation:     sql.LevelReadCommitted,
		ForUpdate:     " FOR UPDATE",
		Latest:        " FOR UPDATE",
		InsertReturns: d.mariaDB,
		KeyStep:       "SELECT @@auto_increment_increment",
		StoreTime:     time.Time.Round,
	}
	if d.mariaDB {
		traits.StoreTime = time.Time.Truncate
	}
	return traits
}

func (mysql) Quote(name string) string { return quoteWith("`", name) }

func (mysql) Classify(err error) Failure {
	switch code, _ := errorCode(err, "Number"); code {
	case 1213, 1020: // deadlock, row changed since the snapshot
		return Contention
	case 1054, 1064, 1142, 1146, 1290: // no such column, syntax, denied, no such table, read only
		return BadStatement
	}
	return OtherFailure
}

func schemaOf(table Name) SQL {
	if table.Schema == "" {
		return SQL{"DATABASE()"}
	}
	return SQL{Arg{table.Schema}}
}

// inCatalog is the condition that a row of information_schema is about table.
func inCatalog(table Name) SQL {
	return SQL{"table_schema = ", schemaOf(table), " AND table_name = ", Arg{table.Table}}
}

func (mysql) Columns(tag int, table Name) SQL {
	return SQL{
		"SELECT ", strconv.Itoa(tag), `, ordinal_position, c.column_name, column_type, '', COALESCE(collation_name, ''),
		COALESCE((SELECT seq_in_index FROM information_schema.statistics s
			WHERE index_name = 'PRIMARY' AND s.column_name = c.column_name AND `, inCatalog(table), `), 0)
		FROM information_schema.columns c WHERE `, inCatalog(table),
	}
}

var mysqlFamilies = map[string]Family{
	"tinyint": Integer, "smallint": Integer, "mediumint": Integer, "int": Integer, "bigint": Integer,
	"decimal": Decimal, "float": Float32, "double": Float64, "char": PaddedText, "varchar": Text,
	"tinytext": Text, "text": Text, "mediumtext": Text, "longtext": Text, "uuid": UUID, "json": JSON,
	"binary": Bytes, "varbinary": Bytes, "tinyblob": Bytes, "blob": Bytes, "mediumblob": Bytes, "longblob": Bytes,
	"datetime": Instant, "timestamp": Instant, "date": LocalDate,
}

func (mysql) Describe(c *Column) {
	base, size := splitType(c.Type)
	c.Family, c.Scale = mysqlFamilies[base], max(size, 0)
}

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
	return "CONCAT('[', JSON_QUOTE(" + strings.Join(texts, "), ',', JSON_QUOTE(") + "), ']')"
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

func (mysql) Find(p Probe) SQL {
	return SQL{p.query(forcePrimary(p.Primary), SQL{" IN (", BindAll(p.Values), ")"}), p.Lock}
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

// Duplicates groups by digest, because the server may compare only the start of a long value.
func (mysql) Duplicates(text, table string) SQL {
	return SQL{"SELECT MIN(", text, ") FROM ", table, " GROUP BY UNHEX(SHA2(", text, ", 256)) HAVING COUNT(*) > 1"}
}

func (mysql) Rows(columns []Values) SQL { return valuesList(columns) }

func (mysql) KeepExisting() string { return " ON DUPLICATE KEY UPDATE internal_id = internal_id" }

func (mysql) Overwrite(assignments func(func(string) string) string) string {
	return " ON DUPLICATE KEY UPDATE " + assignments(func(column string) string { return "VALUES(" + column + ")" })
}

func (mysql) Delete(p Probe) SQL {
	return SQL{
		"DELETE ", p.Table, " FROM ", p.Table, forcePrimary(p.Primary),
		" WHERE ", p.Column, " IN (", BindAll(p.Values), ") AND ", p.Where,
	}
}

// caseRows bounds the rows in one CASE, whose cost is quadratic in their number.
const caseRows = 125

// Update uses CASE. ON DUPLICATE KEY UPDATE would need whole rows, and would fire insert triggers.
func (d mysql) Update(t *Table, key, set []Values) []SQL {
	keys := make([][]any, len(key[0].Each))
	for i := range keys {
		keys[i] = row(key, i)
	}
	var statements []SQL
	size := max(1, min(caseRows, d.Traits().MaxParams/((len(key)+1)*(len(set)+1))))
	for start := 0; start < len(keys); start += size {
		end := min(start+size, len(keys))
		cases := assign(set, func(c int) any { return caseOf(t, keys[start:end], Values{Each: set[c].Each[start:end]}) })
		statements = append(statements, SQL{
			"UPDATE ", t.Name, forcePrimary(t.Keyed), " SET ", cases, " WHERE ", OneOf(t.KeySQL, keys[start:end]),
		})
	}
	return statements
}

func caseOf(t *Table, keys [][]any, values Values) clause.Expression {
	switch {
	case values.uniform():
		return Arg{values.Each[0]}
	case len(t.Key) == 1:
		return SQL{"CASE ", t.KeySQL[0], " WHEN ", list{len(keys), " WHEN ", func(b clause.Builder, i int) {
			b.AddVar(b, keys[i][0])
			_, _ = b.WriteString(" THEN ")
			b.AddVar(b, values.Each[i])
		}}, " END"}
	}
	return SQL{"CASE", Join(len(keys), "", func(i int) SQL {
		return SQL{" WHEN ", Equal(t.KeySQL, keys[i]), " THEN ", Arg{values.Each[i]}}
	}), " END"}
}
