package dialect

import (
	"fmt"
	"hash/fnv"
	"strconv"
)

func (d postgres) Columns(tag int, table, mappings Name) SQL {
	const rowTrigger, beforeTrigger, insertTrigger = 1, 2, 4
	beforeInsert := strconv.Itoa(rowTrigger | beforeTrigger | insertTrigger)
	return SQL{
		"SELECT ", strconv.Itoa(tag), `, a.attnum, a.attname::text,
		format_type(b.oid, greatest(a.atttypmod, t.typtypmod)),
		CASE WHEN b.typtype = 'd' OR EXISTS (SELECT FROM pg_type WHERE oid = b.typelem AND typtype = 'd') THEN '' ELSE format_type(b.oid, -1) END,
		coalesce(nullif(a.attcollation, 0)::regcollation::text, ''),
		coalesce(array_position((i.indkey::int2[])[0:i.indnkeyatts - 1], a.attnum), 0), '',
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indnkeyatts = 1
			AND indkey[0] = a.attnum AND indpred IS NULL),
		NOT a.attnotnull,
		coalesce(CASE WHEN a.attgenerated = '' THEN '(' || pg_get_expr(f.adbin, f.adrelid) || ')::' || format_type(a.atttypid, NULL) END,
			CASE WHEN a.attidentity = 'd' THEN format('nextval(%L)', s.seqrelid::regclass) END, ''),
		coalesce(s.seqincrement > 0 AND NOT s.seqcycle AND c.relkind = 'r' AND NOT c.relhasrules
			AND (a.attidentity <> '' OR pg_get_expr(f.adbin, f.adrelid) = format('nextval(%L::regclass)', s.seqrelid::regclass))
			AND 0 = (SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & ` + beforeInsert + " = " + beforeInsert + `), false), false,
		n.nspname::text, c.oid::bigint,
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND NOT indisprimary),
		c.relkind <> 'r' OR c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
		c.relkind = 'v', c.relkind = 'v' OR row_security_active(c.oid), `, d.hasTwins(table, mappings), `, true, false
		FROM pg_attribute a
		JOIN pg_class c ON c.oid = a.attrelid
		JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_type t ON t.oid = a.atttypid
		JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
		LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
		LEFT JOIN pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
		LEFT JOIN pg_sequence s ON s.seqrelid = (SELECT min(objid) FROM pg_depend JOIN pg_sequence ON seqrelid = objid
			WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid AND refobjsubid = a.attnum)
		WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid = `, d.tableID(table),
	}
}

func (d postgres) tableID(table Name) SQL { return SQL{"to_regclass(", Arg{table.Quoted(d)}, ")"} }

// hasTwins looks for another schema with a table of the same name, and with no mapping table of its own.
func (d postgres) hasTwins(table, mappings Name) SQL {
	twin := SQL{"twin.relname = ", Arg{table.Table}, " AND twin.relkind IN ('r', 'p', 'v') AND twin.oid <> ", d.tableID(table)}
	if mappings.Schema == "" {
		twin = append(twin, " AND 0 = (SELECT count(*) FROM pg_class own WHERE own.relname = ", Arg{mappings.Table},
			" AND own.relnamespace = twin.relnamespace AND own.oid <> ", d.tableID(mappings), ")")
	}
	return SQL{"EXISTS (SELECT FROM pg_class twin WHERE ", twin, ")"}
}

func (d postgres) Locate(table Name) SQL {
	return SQL{"SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ", d.tableID(table)}
}

// Unaltered also checks each time column that rounds, since a result does not tell its precision.
func (d postgres) Unaltered(table Name, columns []Column) SQL {
	id := strconv.FormatInt(columns[0].Table.ID, 10)
	condition := SQL{d.tableID(table), "::oid = " + id}
	for _, c := range columns {
		if (c.Family == Instant || c.Family == WallClock) && c.Scale < 6 {
			condition = append(condition, " AND EXISTS (SELECT FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = "+id,
				" AND attname = ", Arg{c.Name}, " AND greatest(atttypmod, typtypmod) = "+strconv.Itoa(c.Scale)+")")
		}
	}
	return condition
}

func (d postgres) LeadsTo(table Name, schema string) SQL {
	return SQL{d.tableID(table), " = ", d.tableID(Name{schema, table.Table})}
}

// ShapeTag is a comment. A prepared statement keeps the types of its parameters, and would make 123 of
// "00123" on its way to a column that was once an integer.
func (postgres) ShapeTag(columns []Column) string {
	digest := fnv.New32a()
	for _, c := range columns {
		fmt.Fprintln(digest, c.Name, c.Type, c.Collation)
	}
	return fmt.Sprintf(" /* %08x */", digest.Sum32())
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

func (postgres) Tables(schema string) SQL {
	return SQL{
		"SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p')",
		" AND (nspname::text = ", Arg{schema}, " OR ", Arg{schema}, " = '' AND pg_table_is_visible(c.oid))",
	}
}

func (postgres) InAnySchema(table string, _ Name) SQL {
	return SQL{"SELECT true FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND relname::text = ", Arg{table}, " LIMIT 1"}
}
