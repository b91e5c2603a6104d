package dialect

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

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

// Columns reports no trigger: here none can change a row after it is written.
func (mysql) Columns(tag int, table, mappings Name) SQL {
	const isMariaDB = "VERSION() LIKE '%MariaDB%'"
	indexes := SQL{"FROM information_schema.statistics s WHERE ", inCatalog(table)}
	hasEntry := SQL{"EXISTS (SELECT 1 FROM information_schema.tables WHERE ", inCatalog(table)}
	isView := SQL{hasEntry, " AND table_type = 'VIEW')"}
	// A connection that chooses another database takes the mapping table along, unless that has a full name.
	hasTwins := strconv.FormatBool(table.Schema == "" && mappings.Schema != "")
	return SQL{
		"SELECT ", strconv.Itoa(tag), `, ordinal_position, c.column_name, column_type, '', COALESCE(collation_name, ''),
		COALESCE((SELECT seq_in_index `, indexes, ` AND index_name = 'PRIMARY' AND s.column_name = c.column_name), 0),
		COALESCE((SELECT index_name `, indexes, ` AND seq_in_index = 1 AND index_type = 'BTREE' AND s.column_name = c.column_name
			/*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */ ORDER BY index_name <> 'PRIMARY' LIMIT 1), ''),
		column_key = 'UNI', is_nullable = 'YES',
		IF(` + isMariaDB + ` AND column_default <> 'NULL', column_default, ''),
		extra LIKE '%auto_increment%' AND 0 = (SELECT COUNT(*) FROM information_schema.triggers
			WHERE event_object_schema = `, schemaOf(table), " AND event_object_table = ", Arg{table.Table}, `
			AND event_manipulation = 'INSERT' AND action_timing = 'BEFORE'
			AND COALESCE(LOCATE(LOWER(CONCAT('new.', c.column_name)), LOWER(REPLACE(action_statement, '` + "`" + `', ''))), 1) > 0),
		extra LIKE '%on update%',
		table_schema, 0, EXISTS (SELECT 1 `, indexes, ` AND non_unique = 0 AND index_name <> 'PRIMARY'), false,
		`, isView, ", ", isView, ", ", hasTwins, `,
		IF(` + isMariaDB + `, @@sql_mode LIKE '%TIME_ROUND_FRACTIONAL%', @@sql_mode NOT LIKE '%TIME_TRUNCATE_FRACTIONAL%'),
		`, hasEntry, ` AND engine IN ('MyISAM', 'MRG_MyISAM', 'Aria', 'MEMORY', 'CSV', 'ARCHIVE'))
		FROM information_schema.columns c WHERE `, inCatalog(table),
	}
}

func (mysql) Locate(table Name) SQL {
	if strings.ContainsFunc(table.String(), func(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }) {
		table = Name{} // no table has such a name, and the catalog cannot even compare it
	}
	return SQL{"SELECT table_schema, table_name FROM information_schema.tables WHERE ", inCatalog(table)}
}

func (mysql) Unaltered(table Name, columns []Column) SQL {
	if table.Schema != "" {
		return SQL{"true"}
	}
	return SQL{"DATABASE() = ", Arg{columns[0].Table.Schema}}
}

func (mysql) LeadsTo(_ Name, schema string) SQL { return SQL{"DATABASE() = ", Arg{schema}} }

func (mysql) ShapeTag([]Column) string { return "" }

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

func (mysql) Tables(schema string) SQL {
	return SQL{"SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = ", schemaOf(Name{Schema: schema})}
}

// InAnySchema knows that tenants can share the mapping table only if that has a full name.
func (mysql) InAnySchema(table string, mappings Name) SQL {
	if mappings.Schema == "" {
		return nil
	}
	return SQL{"SELECT true FROM information_schema.tables WHERE table_name = ", Arg{table}, " LIMIT 1"}
}

func (mysql) CanName(table Name) bool {
	const lastInNames = 0xffff
	return !strings.ContainsFunc(table.String(), func(r rune) bool { return r > lastInNames })
}
