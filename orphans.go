package integrations

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// An Orphan is a row that has no external ID.
type Orphan struct {
	Key       string    // the primary key as text, as internal_id would hold it
	CreatedAt time.Time // zero if the table does not record it
}

// A Table stands for the model in a scan when there is no Go type. Only Name is required.
//
// The order of a composite key's parts, and which parts are bytes, are learnt from the type's mappings. If
// the order is left in doubt, a call that writes asks for Key, in the order of the model's fields.
type Table struct {
	Name      string // the table, with its schema if need be
	Key       string // the key column, or several with commas between; by default the primary key
	Type      string // the mappings' internal_type; by default Name
	CreatedAt string // by default created_at, if there is one
	DeletedAt string // the soft-delete column; by default deleted_at, if there is one
}

// FindOrphans yields, in key order, the live rows of a model or [Table] that no integration has mapped.
// Where, Joins, Unscoped and Scopes on db apply to the rows.
//
// Like every scan, it reads a page at a time, and holds no connection while the loop's body runs. An error
// is the last thing that it yields.
func FindOrphans(ctx context.Context, db *gorm.DB, model any) iter.Seq2[Orphan, error] {
	return findOrphans(func() (*conn.Conn, error) { return conn.Open(ctx, db) }, 0, model)
}

// FindOrphans is the function [FindOrphans] for the rows that this integration has not mapped.
func (in *Integration) FindOrphans(ctx context.Context, db *gorm.DB, model any) iter.Seq2[Orphan, error] {
	return findOrphans(func() (*conn.Conn, error) { return in.open(ctx, db, conn.Open) }, in.id(), model)
}

func findOrphans(open func() (*conn.Conn, error), integrationID uint64, model any) iter.Seq2[Orphan, error] {
	return scan(open, integrationID, model, (*mapping.Scope).Orphans,
		func(_ *mapping.Scope, row table.KeyTime) (Orphan, bool) { return Orphan(row), true })
}

// FindDangling yields the mappings of a model or [Table] whose row is gone, by integration and external ID.
// A soft-deleted row is not gone. Conditions on db have no row to apply to, and are ignored.
func FindDangling(ctx context.Context, db *gorm.DB, model any) iter.Seq2[IntegrationMapping, error] {
	return scan(func() (*conn.Conn, error) { return conn.Open(ctx, db) }, 0, model, (*mapping.Scope).Dangling,
		func(scope *mapping.Scope, m mapping.Stored) (IntegrationMapping, bool) {
			return toMapping(scope, m), true
		})
}

// PruneDangling deletes the mappings that [FindDangling] finds, and returns how many, also with an error.
// It checks each again under its lock, so it never removes one that an upsert has just healed.
func PruneDangling(ctx context.Context, db *gorm.DB, model any) (int64, error) {
	c, err := conn.OpenToWrite(ctx, db)
	if err != nil {
		return 0, err
	}
	scope, err := mapping.BindForWrite(c, 0, model)
	if err != nil {
		return 0, err
	}
	var pruned int64
	for page, err := range scope.Dangling() {
		if err != nil {
			return pruned, err
		}
		for integrationID, ids := range mapping.ByIntegration(page) {
			n, err := prune(scope.Of(integrationID), ids)
			if err != nil {
				return pruned, err
			}
			pruned += n
		}
	}
	return pruned, nil
}

func prune(scope *mapping.Scope, ids []string) (pruned int64, err error) {
	err = mapping.WriteTx(scope.Conn(), dialect.ReadCommitted, func() error {
		entries := mapping.NewEntries(ids)
		return scope.EditWithRows(entries, mapping.LockExisting, func() error {
			pruned = 0
			for _, e := range entries {
				if e.IsLive() && e.Row == nil {
					e.Mapping = mapping.Mapping{}
					pruned++
				}
			}
			return nil
		})
	})
	return pruned, err
}

// FindMissing yields, by external ID, the mappings of a model or [Table] that a full sync did not see: the
// records that the provider has deleted. since is when that sync began; a mapping made later is left out,
// as the sync could not have seen it. A zero since leaves none out. FindMissing deletes nothing.
//
// It refuses a db with conditions, since it would report the records that they exclude.
func (in *Integration) FindMissing(
	ctx context.Context, db *gorm.DB, model any, seen func(externalID string) bool, since time.Time,
) iter.Seq2[IntegrationMapping, error] {
	open := func() (*conn.Conn, error) {
		if seen == nil {
			return nil, fmt.Errorf("%w: seen is nil", ErrInvalidOption)
		}
		return in.open(ctx, db, conn.OpenToWrite)
	}
	return scan(open, in.id(), model, (*mapping.Scope).LiveMappings,
		func(scope *mapping.Scope, m mapping.Stored) (IntegrationMapping, bool) {
			return toMapping(scope, m), (since.IsZero() || !m.CreatedAt.Time.After(since)) && !seen(m.ExternalID)
		})
}

// scan turns the pages of a walk into single results. Nothing happens until the caller ranges over them.
func scan[Raw, Item any](
	open func() (*conn.Conn, error), integrationID uint64, model any,
	walk func(*mapping.Scope) iter.Seq2[[]Raw, error], convert func(*mapping.Scope, Raw) (Item, bool),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var none Item
		var scope *mapping.Scope
		c, err := open()
		if err == nil {
			scope, err = mapping.BindForRead(c, integrationID, model)
		}
		if err != nil {
			yield(none, err)
			return
		}
		for page, err := range walk(scope) {
			for _, raw := range page {
				if err = cmp.Or(err, c.Ctx.Err()); err != nil {
					break
				}
				if item, wanted := convert(scope, raw); wanted && !yield(item, nil) {
					return
				}
			}
			if err != nil {
				yield(none, err)
				return
			}
		}
	}
}

func toMapping(scope *mapping.Scope, m mapping.Stored) IntegrationMapping {
	found := IntegrationMapping{
		IntegrationID: m.IntegrationID, ExternalID: m.ExternalID, InternalType: scope.Type, InternalID: m.Key,
		CreatedAt: m.CreatedAt.Time, UpdatedAt: m.UpdatedAt.Time,
	}
	if m.Version.Valid {
		found.Version = new(m.Version.Int64)
	}
	return found
}
