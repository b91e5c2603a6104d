package mapping

import (
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// This file ties the mapping table, as [Alias], to a user's table in SQL, from either side.

const (
	internalID   = Alias + ".internal_id"
	rowCreatedAt = Alias + ".row_created_at"
	// IsLive is the condition that a mapping points at a row, be that row there or not.
	IsLive = Alias + ".tombstoned_at IS NULL AND " + internalID + " <> ''"
)

// hasMapping is the condition on a row that a mapping of the scope points at it, and meets a further
// condition that starts with AND.
func (s *Scope) hasMapping(also dialect.SQL, lock dialect.Lock) dialect.SQL {
	t := &s.Table.SQL
	exists := func(text string) dialect.SQL {
		return s.conn.Dialect.Exists(dialect.Subquery{
			From: s.store.mappings.Name + " AS " + Alias, Search: s.described.internalID, Outer: t.KeySQL[0],
			Where: dialect.SQL{s.holdsKey(text), also}, Lock: s.conn.LockClause(lock),
		})
	}
	if t.UpperText == "" {
		return exists(t.KeyText)
	}
	return dialect.SQL{"(", exists(t.KeyText), " OR ", exists(t.UpperText), ")"}
}

// holdsKey is the condition that a mapping of the scope holds a text. A row's key becomes text, and not the
// other way round, so that the index on internal_id is used and no digit is lost.
func (s *Scope) holdsKey(text string) dialect.SQL {
	d := s.conn.Dialect
	condition := dialect.SQL{internalID + " = ", d.Collate(text, s.described.internalID), " AND ", s.ofScope()}
	if s.Table.SQL.IntegerKey() {
		return condition
	}
	return append(condition, " AND "+d.Exact(internalID)+" = "+d.Exact(text))
}

// isRowsOwn adds the condition that a mapping is live, and was not made for an earlier row with the key.
func isRowsOwn(creation *table.Creation) dialect.SQL {
	return dialect.SQL{" AND " + Alias + ".tombstoned_at IS NULL", isNotReplaced(creation)}
}

func isNotReplaced(creation *table.Creation) string {
	if creation.Micros == "" {
		return ""
	}
	return " AND (" + creation.IsLaterSQL(rowCreatedAt) + ") IS NOT TRUE"
}

// IsMapped is the condition on a row that it has an external ID in the scope.
func (s *Scope) IsMapped(lock dialect.Lock) dialect.SQL {
	return s.hasMapping(isRowsOwn(&s.Table.Creation), lock)
}

// WasMapped is IsMapped that also counts a tombstone's ID.
func (s *Scope) WasMapped(lock dialect.Lock) dialect.SQL {
	return s.hasMapping(dialect.SQL{isNotReplaced(&s.Table.Creation)}, lock)
}

// hasRow is the condition on a mapping that a row has its key, and meets a further condition that starts with AND.
func (s *Scope) hasRow(also string) dialect.SQL {
	d, t := s.conn.Dialect, &s.Table.SQL
	var exact string
	switch {
	case len(t.Key) > 1: // part by part, since the databases differ in how they spell JSON
		for i, text := range t.PartTexts {
			exact += " AND " + d.Exact(d.Unpack(internalID, i)) + " = " + d.Exact(text)
		}
	case t.UpperText != "":
		exact = " AND " + d.Exact(internalID) + " IN (" + d.Exact(t.KeyText) + ", " + d.Exact(t.UpperText) + ")"
	default:
		exact = " AND " + d.Exact(internalID) + " = " + d.Exact(t.KeyText)
	}
	q := dialect.Subquery{From: t.Name, Where: dialect.SQL{t.HasKey(d, internalID), exact, also}, Outer: internalID}
	if t.Keyed {
		q.Search = s.Table.Columns().PrimaryKey()[0]
	}
	return d.Exists(q)
}

// ExternalIDOfRow is an expression for the oldest external ID of the row that a query knows by an alias, or NULL.
func (s *Scope) ExternalIDOfRow(alias string) dialect.SQL {
	aliased := *s
	aliased.Table = s.Table.As(alias)
	d, t := s.conn.Dialect, &aliased.Table.SQL
	mapped := d.Microseconds(Alias+".created_at", timeColumn("created_at"))
	oldest := func(text string) dialect.SQL {
		return dialect.SQL{
			"(SELECT " + Alias + ".external_id FROM ", s.store.mappings.Name, " AS " + Alias, d.UseIndex(s.described.internalID.Index),
			" WHERE ", aliased.holdsKey(text), s.inOwnSchema(isRowsOwn(&aliased.Table.Creation)),
			" ORDER BY COALESCE(" + mapped + ", 0), " + Alias + ".external_id LIMIT 1)",
		}
	}
	if t.UpperText == "" {
		return oldest(t.KeyText)
	}
	return dialect.SQL{"COALESCE(", oldest(t.UpperText), ", ", oldest(t.KeyText), ")"} // what PHP mapped is the older
}
