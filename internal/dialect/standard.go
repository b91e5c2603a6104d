package dialect

// standard holds the SQL that PostgreSQL and SQLite share.
type standard struct{}

const onMappingConflict = " ON CONFLICT (integration_id, external_id, internal_type) DO "

func (standard) Quote(name string) string { return quoteWith(`"`, name) }

func (standard) Inline(string, []any) (string, bool) { return "", false }

func (standard) Duplicates(text, table string) SQL {
	return SQL{"SELECT ", text, " FROM ", table, " GROUP BY 1 HAVING COUNT(*) > 1"}
}
