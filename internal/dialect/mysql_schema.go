package dialect

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

func (mysql) Types(collation string) Types {
	return Types{
		// Even utf8mb4_bin takes "a" and "a " for the same.
		ExternalID:   "varbinary(2000)",
		InternalType: "varbinary(255)",
		InternalID:   "varchar(255) COLLATE " + cmp.Or(collation, "utf8mb4_bin"),
		Name:         "varchar(255) COLLATE utf8mb4_bin",
		Time:         "datetime(6)",
		Word:         "varchar(16) COLLATE utf8mb4_bin",
		JSON:         "longtext COLLATE utf8mb4_bin",
	}
}

func (mysql) ExactIDs(c Column) bool { return strings.HasPrefix(c.Type, "varbinary") }

func (mysql) MigrationLock() (acquire, release []string) {
	const name, aYear = "LEFT(CONCAT('gorm-integrations.', DATABASE()), 64)", "31536000"
	return []string{"DO GET_LOCK(" + name + ", " + aYear + ")"}, []string{"DO RELEASE_LOCK(" + name + ")", restoreZone}
}

func (mysql) Objects(table Name) SQL {
	return SQL{
		"SELECT IF(index_name = 'PRIMARY', '" + PrimaryKey + "', '" + Index + `'), index_name,
			COALESCE(GROUP_CONCAT(column_name ORDER BY seq_in_index), '')
		FROM information_schema.statistics WHERE `, inCatalog(table), ` GROUP BY index_name
		UNION SELECT '` + ForeignKey + `', constraint_name, referenced_table_name FROM information_schema.key_column_usage
		WHERE referenced_table_name IS NOT NULL AND `, inCatalog(table), `
		UNION SELECT '` + Referrer + `', table_name, '' FROM information_schema.referential_constraints
		WHERE constraint_schema = `, schemaOf(table), " AND referenced_table_name = ", Arg{table.Table},
	}
}

// Convert makes its changes in one ALTER TABLE, which InnoDB applies whole or not at all.
func (d mysql) Convert(c Conversion) []string {
	var recode, changes []string
	for _, object := range c.Drop {
		switch object.Kind {
		case PrimaryKey:
			changes = append(changes, "DROP PRIMARY KEY")
		case ForeignKey:
			changes = append(changes, "DROP FOREIGN KEY "+d.Quote(object.Name))
		default:
			changes = append(changes, "DROP INDEX "+d.Quote(object.Name))
		}
	}
	for _, r := range c.Retype {
		switch {
		case r.missing():
			changes = append(changes, "ADD COLUMN "+r.definition())
		case d.hasType(r.Column, r.Type):
		default:
			changes = append(changes, "MODIFY "+r.definition())
			// Becoming binary keeps a column's bytes, which must therefore be UTF-8 first.
			if strings.HasPrefix(r.Type, "varbinary") && r.Column.Collation != "" && !strings.HasPrefix(r.Column.Collation, "utf8") {
				r.Type = r.Column.Type + " COLLATE utf8mb4_bin"
				recode = append(recode, "MODIFY "+r.definition())
			}
		}
	}
	if c.Rekey {
		id := c.Columns[slices.IndexFunc(c.Columns, func(c Column) bool { return c.Name == "id" })]
		changes = append(changes, "MODIFY id "+id.Type+" NULL", "ADD "+mappingKey)
	}
	var statements []string
	for _, group := range [][]string{recode, changes} {
		if len(group) > 0 {
			statements = append(statements, "ALTER TABLE "+c.Table.Quoted(d)+" "+strings.Join(group, ", "))
		}
	}
	if slices.ContainsFunc(c.Retype, func(r Retype) bool { return strings.HasPrefix(r.Column.Type, "timestamp") }) {
		return slices.Concat([]string{d.setDriverZone()}, statements, []string{restoreZone})
	}
	return statements
}

const restoreZone = "SET time_zone = COALESCE(@integrations_zone, @@time_zone), @integrations_zone = NULL"

// setDriverZone puts the connection in the zone in which the driver reads a DATETIME. A TIMESTAMP that becomes
// one keeps what the connection's clock showed.
func (d mysql) setDriverZone() string {
	zone := cmp.Or(d.zone, time.UTC)
	value := "'" + time.Now().In(zone).Format("-07:00") + "'"
	if name := zone.String(); strings.Contains(name, "/") && !strings.ContainsAny(name, `'\`) { // the server may know its rules
		value = "IF(CONVERT_TZ(NOW(), '+00:00', '" + name + "') IS NULL, " + value + ", '" + name + "')"
	}
	return "SET @integrations_zone = @@time_zone, time_zone = " + value
}

func (mysql) hasType(c Column, want string) bool {
	has := strings.Replace(c.Type, "bigint(20)", "bigint", 1)
	if c.Collation != "" {
		has += " collate " + c.Collation
	}
	alias := strings.NewReplacer("utf8_", "utf8mb3_", "varchar(255) collate binary", "varbinary(255)")
	return alias.Replace(has) == alias.Replace(strings.ToLower(want))
}
