package dialect

// standard holds the SQL that PostgreSQL and SQLite share.
type standard struct{}

const onMappingConflict = " ON CONFLICT (integration_id, external_id, internal_type) DO "

func (standard) Quote(name string) string { return quoteWith(`"`, name) }

func (standard) Inline(string, []any) (string, bool) { return "", false }

func (standard) Duplicates(text, table string) SQL {
	return SQL{"SELECT ", text, " FROM ", table, " GROUP BY 1 HAVING COUNT(*) > 1"}
}

func (standard) InsertNewMappings(insert SQL) SQL { return SQL{insert, onMappingConflict + "NOTHING"} }

func (standard) ClaimMappings(insert SQL) SQL {
	return SQL{insert, onMappingConflict + "UPDATE SET internal_id = excluded.internal_id WHERE false"}
}

func (standard) KeyStep() SQL { return SQL{"SELECT 1"} }

func (standard) MarkWritten(t *Table, key []Values, c Column) SQL {
	return SQL{"UPDATE ", t.Name, " SET ", c.Quoted, " = ", c.Quoted, " WHERE ", newKeySet(t, key).condition()}
}
