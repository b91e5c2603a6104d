package dialect

import (
	"slices"
	"strings"
)

// Types gives names the type that Laravel does. To GORM another spelling is a change, for which it would
// drop and remake the table.
func (sqlite) Types(string) Types {
	return Types{ExternalID: "text", InternalType: "text", InternalID: "text", Name: "varchar", Time: "datetime", Word: "text", JSON: "text"}
}

func (sqlite) ExactIDs(Column) bool { return true }

// MigrationLock needs none: of two transactions that write, one fails and is run again.
func (sqlite) MigrationLock() (acquire, release []string) { return nil, nil }

func (sqlite) Objects(table Name) SQL {
	return SQL{
		"WITH t(name) AS (SELECT ", Arg{table.Table}, `)
		SELECT '` + Index + `', i.name, coalesce((SELECT group_concat(name) FROM pragma_index_info(i.name)), '')
		FROM t, pragma_index_list(t.name) i WHERE i.origin <> 'pk'
		UNION ALL SELECT '` + Attached + `', s.name, sql FROM sqlite_master s, t
		WHERE tbl_name = t.name AND type <> 'table' AND sql IS NOT NULL
		UNION ALL SELECT '` + Referrer + `', s.name, '' FROM sqlite_master s, t, pragma_foreign_key_list(s.name) f
		WHERE s.type = 'table' AND f."table" = t.name`,
	}
}

// Convert adds what is missing. Types need no change, but a new primary key needs a new table.
func (d sqlite) Convert(c Conversion) []string {
	if c.Rekey {
		return d.rebuild(c)
	}
	var statements []string
	for _, r := range c.Retype {
		if r.missing() {
			statements = append(statements, "ALTER TABLE "+c.Table.Quoted(d)+" ADD COLUMN "+r.definition())
		}
	}
	return statements
}

// rebuild copies the rows out and back. Renaming a new table into place would break views of the old one.
func (d sqlite) rebuild(c Conversion) []string {
	var definitions, names []string
	for _, r := range c.Retype {
		r.Name = d.Quote(r.Name)
		definitions = append(definitions, r.definition())
	}
	for _, column := range c.Columns {
		names = append(names, column.Quoted)
		if !slices.ContainsFunc(c.Retype, func(r Retype) bool { return r.Name == column.Name }) {
			definitions = append(definitions, column.Quoted+" "+column.Type)
		}
	}
	table, spare, columns := c.Table.Quoted(d), d.Quote(c.Table.Table+"__converting"), strings.Join(names, ", ")
	statements := []string{
		"CREATE TABLE " + spare + " AS SELECT * FROM " + table,
		"DROP TABLE " + table,
		"CREATE TABLE " + table + " (" + strings.Join(append(definitions, mappingKey), ",") + ")",
		"INSERT INTO " + table + " (" + columns + ") SELECT " + columns + " FROM " + spare,
		"DROP TABLE " + spare,
	}
	for _, object := range c.Objects {
		if object.Kind == Attached && !slices.ContainsFunc(c.Drop, func(o Object) bool { return o.Name == object.Name }) {
			statements = append(statements, object.Definition)
		}
	}
	return statements
}
