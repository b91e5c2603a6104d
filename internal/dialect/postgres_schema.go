package dialect

import "strings"

func (postgres) Types(string) Types {
	return Types{
		ExternalID:   `text COLLATE "C"`,
		InternalType: `varchar(255) COLLATE "C"`,
		InternalID:   `varchar(255) COLLATE "C"`,
		Name:         "varchar(255)",
		Time:         "timestamptz",
		Word:         "varchar(16)",
		JSON:         "text",
	}
}

func (postgres) ExactIDs(c Column) bool { return c.Family == Text && c.Cast != "citext" }

// MigrationLock takes a lock that ends with the transaction, which is the only kind safe behind PgBouncer.
// At a stricter level, the transaction would not see what was done while it waited.
func (postgres) MigrationLock() (acquire, release []string) {
	return []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "SELECT pg_advisory_xact_lock(hashtext('gorm-integrations'))"}, nil
}

func (d postgres) Objects(table Name) SQL {
	return SQL{
		"WITH t(oid) AS (SELECT to_regclass(", Arg{table.Quoted(d)}, `))
		SELECT CASE contype WHEN 'p' THEN '` + PrimaryKey + `' ELSE '` + ForeignKey + `' END, conname::text,
			coalesce((SELECT relname::text FROM pg_class WHERE pg_class.oid = confrelid), '')
		FROM pg_constraint, t WHERE conrelid = t.oid AND contype IN ('p', 'f')
		UNION ALL SELECT '` + Referrer + `', conrelid::regclass::text, '' FROM pg_constraint, t WHERE confrelid = t.oid
		UNION ALL SELECT '` + Index + `', relname::text, coalesce((
			SELECT string_agg(attname, ',' ORDER BY n) FROM unnest(indkey) WITH ORDINALITY k(num, n)
			JOIN pg_attribute ON attrelid = indrelid AND attnum = num), '')
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid, t WHERE indrelid = t.oid AND NOT indisprimary`,
	}
}

func (d postgres) Convert(c Conversion) []string {
	var changes, after []string
	for _, object := range c.Drop {
		changes = append(changes, "DROP CONSTRAINT IF EXISTS "+d.Quote(object.Name))
		if object.Kind == Index { // it may be a constraint's or stand alone
			after = append(after, "DROP INDEX IF EXISTS "+Name{c.Table.Schema, object.Name}.Quoted(d))
		}
	}
	for _, r := range c.Retype {
		if r.missing() {
			changes = append(changes, "ADD COLUMN "+r.definition())
		} else if change := d.retype(r); change != "" {
			changes = append(changes, change)
		}
	}
	alter := "ALTER TABLE " + c.Table.Quoted(d) + " "
	if c.Rekey {
		changes = append(changes, "ADD "+mappingKey)
		after = append(after, alter+"ALTER COLUMN id DROP IDENTITY IF EXISTS, ALTER COLUMN id DROP DEFAULT, ALTER COLUMN id DROP NOT NULL")
	}
	if len(changes) == 0 {
		return nil
	}
	return append([]string{alter + strings.Join(changes, ", ")}, after...)
}

func (postgres) retype(r Retype) string {
	has := strings.NewReplacer("character varying", "varchar", "timestamp with time zone", "timestamptz").Replace(r.Column.Type)
	if r.Column.Collation == `"C"` {
		has += ` COLLATE "C"`
	}
	switch {
	case has == r.Type:
		return ""
	case r.Column.Family == WallClock:
		return "ALTER COLUMN " + r.Name + " TYPE " + r.Type + " USING " + r.Name + " AT TIME ZONE 'UTC'"
	}
	return "ALTER COLUMN " + r.Name + " TYPE " + r.Type // without USING, a value that does not fit is an error
}
