package mapping

import (
	"database/sql"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// The values of tombstone_reason. They count only where tombstoned_at is set, as it is in every mapping
// that is not live.
const (
	reasonDeleted  = "deleted" // stored as NULL
	reasonUnlisted = "unlisted"
	reasonLost     = "lost"
	reasonMerged   = "merged"
)

// neverPurged is the tombstoned_at of a merge, which a purge of old tombstones must leave alone.
var neverPurged = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (m Mapping) reason() string {
	switch {
	case m.MergedInto != "":
		return reasonMerged
	case m.Tombstone && m.Unlisted:
		return reasonUnlisted
	case m.Tombstone:
		return reasonDeleted
	case m.Key == "" && m.Version != 0:
		return reasonLost
	}
	return ""
}

// A storedColumn is a column of the mapping table outside its primary key.
type storedColumn struct {
	dialect.Column
	differs func(a, b *Mapping) bool
	value   func(m *Mapping, now any) any
}

func textColumn(name string) dialect.Column { return dialect.Column{Quoted: name, Cast: "text"} }

func numberColumn(name string) dialect.Column {
	return dialect.Column{Quoted: name, Cast: "bigint", Family: dialect.Integer}
}

func timeColumn(name string) dialect.Column {
	return dialect.Column{Quoted: name, Cast: "timestamptz", Family: dialect.Instant}
}

var (
	keyColumns = []dialect.Column{numberColumn("integration_id"), textColumn("external_id"), textColumn("internal_type")}

	storedColumns = []storedColumn{
		{textColumn("internal_id"), func(a, b *Mapping) bool { return a.Key != b.Key }, func(m *Mapping, _ any) any { return m.Key }},
		nullWhenZero(numberColumn("row_created_at"), func(m *Mapping) int64 { return m.RowCreatedAt }),
		nullWhenZero(numberColumn("version"), func(m *Mapping) int64 { return m.Version }),
		nullWhenZero(textColumn("patches"), func(m *Mapping) string { return m.Patches }),
		nullWhenZero(numberColumn("sweep"), func(m *Mapping) int64 { return m.Sweep }),
		{timeColumn("tombstoned_at"), tombstoneDiffers, tombstonedAt},
		{textColumn("tombstone_reason"), tombstoneDiffers, tombstoneReason},
		{textColumn("merged_into"), tombstoneDiffers, func(m *Mapping, _ any) any { return orNull(m.MergedInto) }},
	}
)

func nullWhenZero[T comparable](column dialect.Column, get func(*Mapping) T) storedColumn {
	return storedColumn{column, func(a, b *Mapping) bool { return get(a) != get(b) }, func(m *Mapping, _ any) any { return orNull(get(m)) }}
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// tombstoneDiffers also counts a later delete, from which the tombstone's age starts again.
func tombstoneDiffers(a, b *Mapping) bool {
	return a.reason() != b.reason() || a.MergedInto != b.MergedInto || a.Tombstone && a.Version != b.Version
}

func tombstonedAt(m *Mapping, now any) any {
	switch m.reason() {
	case "":
		return nil
	case reasonMerged:
		return neverPurged
	}
	return now
}

func tombstoneReason(m *Mapping, _ any) any {
	if m.reason() == reasonDeleted {
		return nil
	}
	return orNull(m.reason())
}

func newMappingTable(d dialect.Dialect, name dialect.Name) dialect.Table {
	key := make([]dialect.KeyPart, len(keyColumns))
	for i := range key {
		key[i].Column = keyColumns[i]
	}
	return dialect.NewTable(d, name, key, true)
}

// The select lists that a [reader] scans; a look-up needs only the first columns. Their names are ones that
// no condition of a user's will use.
const (
	lookUpColumns = "external_id AS _integrations_id, internal_id AS " + dialect.KeyAlias + ", row_created_at AS _integrations_created," +
		" CASE WHEN tombstoned_at IS NOT NULL THEN merged_into END AS _integrations_into"
	lookUpAliases = "_integrations_id," + dialect.KeyAlias + ",_integrations_created,_integrations_into"

	readColumns = lookUpColumns + ", CASE WHEN tombstoned_at IS NOT NULL THEN COALESCE(tombstone_reason, '" + reasonDeleted + "') END" +
		" AS _integrations_reason, version AS _integrations_version, patches AS _integrations_patches, sweep AS _integrations_sweep"
	readAliases = lookUpAliases + ",_integrations_reason,_integrations_version,_integrations_patches,_integrations_sweep"
)

// A reader scans readColumns.
type reader struct {
	id, key, reason, into, patches sql.NullString
	created, version, sweep        sql.NullInt64
}

func (r *reader) dest() []any {
	return []any{&r.id, &r.key, &r.created, &r.into, &r.reason, &r.version, &r.patches, &r.sweep}
}

func (r *reader) lookUpDest() []any { return r.dest()[:4] }

// mapping returns the mapping of the row just scanned.
func (r *reader) mapping() Mapping {
	m := Mapping{Key: r.key.String, RowCreatedAt: r.created.Int64, Version: r.version.Int64, Patches: r.patches.String, Sweep: r.sweep.Int64}
	switch r.reason.String {
	case "", reasonMerged:
		m.MergedInto = r.into.String
	case reasonLost:
	default:
		m.Tombstone, m.Unlisted = true, r.reason.String == reasonUnlisted
	}
	return m
}
