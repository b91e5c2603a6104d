package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (d sqlite) Columns(tag int, table, _ Name) SQL {
	args := SQL{Arg{table.Table}}
	if table.Schema != "" {
		args = append(args, ", ", Arg{table.Schema})
	}
	has := func(kind string) SQL {
		master := Name{table.Schema, "sqlite_master"}.Quoted(d)
		return SQL{"EXISTS (SELECT 1 FROM ", master, " s WHERE s.type = '" + kind + "' AND tbl_name = ", Arg{table.Table}, " COLLATE NOCASE)"}
	}
	uniqueIndexes := SQL{"SELECT 1 FROM pragma_index_list(", args, ") i WHERE i.`unique`"}
	return SQL{
		"SELECT ", strconv.Itoa(tag), ", c.cid, c.name, c.type, '', coalesce((SELECT lower(x.coll) FROM pragma_index_list(", args,
		") i, pragma_index_xinfo(i.name) x WHERE i.origin = 'pk' AND x.key AND x.name = c.name), ''), c.pk, '', EXISTS (", uniqueIndexes,
		" AND NOT i.partial AND (SELECT group_concat(coalesce(name, '')) FROM pragma_index_info(i.name)) = c.name),",
		" NOT c.`notnull`, coalesce('(' || c.dflt_value || ')', ''), c.pk = 1 AND lower(c.type) = 'integer' AND (", uniqueIndexes,
		" AND i.origin = 'pk') IS NULL, false, ", Arg{cmp.Or(table.Schema, "main")}, ", 0, EXISTS (", uniqueIndexes, " AND i.origin <> 'pk'), ",
		has("trigger"), ", ", has("view"), ", ", has("view"), ", false, false, false FROM pragma_table_xinfo(", args, ") c",
	}
}

func (sqlite) Locate(table Name) SQL {
	return SQL{"SELECT schema, name FROM pragma_table_list(", Arg{table.Table}, ") WHERE ", Arg{table.Schema}, " IN ('', schema) LIMIT 1"}
}

func (sqlite) Unaltered(Name, []Column) SQL { return SQL{"true"} }

func (sqlite) LeadsTo(Name, string) SQL { return SQL{"true"} }

func (sqlite) ShapeTag([]Column) string { return "" }

// Describe goes by the words in the declared type, as SQLite does. No column rounds what it is given.
func (sqlite) Describe(c *Column) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(c.Type, word) })
	}
	c.Family, c.Scale = Other, -1
	switch {
	case has("int"):
		c.Family = Integer
	case has("char", "clob", "text", "uuid"):
		c.Family = Text
	case has("blob", "binary", "bytea"):
		c.Family = Bytes
	case has("real", "float", "double"):
		c.Family = Float64
	case has("json"):
		c.Family = JSON
	case has("date", "time"):
		c.Family = Instant
	case has("decimal", "numeric"):
		c.Family = Decimal
	}
}

func (d sqlite) Tables(schema string) SQL {
	return SQL{"SELECT name FROM ", Name{Schema: schema, Table: "sqlite_master"}.Quoted(d), " WHERE type = 'table'"}
}

func (sqlite) InAnySchema(string, Name) SQL { return nil }
