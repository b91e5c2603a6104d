package dialect

import "time"

// standard holds the SQL that PostgreSQL and SQLite share.
type standard struct{}

const onMappingConflict = " ON CONFLICT (integration_id, external_id, internal_type) DO "

func (standard) Quote(name string) string { return quoteWith(`"`, name) }

func (standard) Inline(string, []any) (string, bool) { return "", false }

func (standard) Duplicates(text string, from SQL) SQL {
	return SQL{"SELECT ", text, " FROM ", from, " GROUP BY 1 HAVING COUNT(*) > 1"}
}

func (standard) InsertNewMappings(insert SQL) SQL { return SQL{insert, onMappingConflict + "NOTHING"} }

func (standard) ClaimMappings(insert SQL) SQL {
	return SQL{insert, onMappingConflict + "UPDATE SET internal_id = excluded.internal_id WHERE false"}
}

func (standard) KeyStep() SQL { return nil } // an INSERT returns its keys

func (standard) MarkWritten(t *Table, key []Values, c Column) SQL {
	return SQL{"UPDATE ", t.Name, " SET ", c.Quoted, " = ", c.Quoted, " WHERE ", newKeySet(t, key).condition()}
}

func (standard) SendInPieces(value any) any { return value }

func (standard) CountAsMicroseconds(column string, unit time.Duration) string {
	return scaleCount(column, unit, " / ")
}

func (standard) UseIndex(string) string { return "" }

func (standard) CanName(Name) bool { return true }
