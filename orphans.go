package integrations

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/store"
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
	return findOrphans(func() (*store.Session, error) { return store.Open(ctx, db) }, 0, model)
}

// FindOrphans is the function [FindOrphans] for the rows that this integration has not mapped.
func (in *Integration) FindOrphans(ctx context.Context, db *gorm.DB, model any) iter.Seq2[Orphan, error] {
	return findOrphans(func() (*store.Session, error) { return in.open(ctx, db, store.Open) }, in.id(), model)
}

func findOrphans(open func() (*store.Session, error), integrationID uint64, model any) iter.Seq2[Orphan, error] {
	return scan(open, model,
		func(s *store.Session, t *store.Table) iter.Seq2[[]store.KeyTime, error] {
			return s.Orphans(t, integrationID)
		},
		func(_ *store.Table, row store.KeyTime) (Orphan, bool) { return Orphan(row), true })
}

// FindDangling yields the mappings of a model or [Table] whose row is gone, by integration and external ID.
// A soft-deleted row is not gone. Conditions on db have no row to apply to, and are ignored.
func FindDangling(ctx context.Context, db *gorm.DB, model any) iter.Seq2[IntegrationMapping, error] {
	return scan(func() (*store.Session, error) { return store.Open(ctx, db) }, model, (*store.Session).Dangling,
		func(t *store.Table, m store.Stored) (IntegrationMapping, bool) { return toMapping(t, m), true })
}

// PruneDangling deletes the mappings that [FindDangling] finds, and returns how many, also with an error.
// It checks each again under its lock, so it never removes one that an upsert has just healed.
func PruneDangling(ctx context.Context, db *gorm.DB, model any) (int64, error) {
	s, err := store.OpenToWrite(ctx, db)
	if err != nil {
		return 0, err
	}
	t, err := s.Target(model)
	if err != nil {
		return 0, err
	}
	var pruned int64
	for page, err := range s.Dangling(t) {
		if err != nil {
			return pruned, err
		}
		for integrationID, ids := range store.ByIntegration(page) {
			n, err := prune(s, t, integrationID, ids)
			if err != nil {
				return pruned, err
			}
			pruned += n
		}
	}
	return pruned, nil
}

func prune(s *store.Session, t *store.Table, integrationID uint64, ids []string) (pruned int64, err error) {
	err = s.Transact(func(tx *store.Session) error {
		entries := store.NewEntries(ids)
		if err := tx.Hold(t, integrationID, entries, store.Hint{Present: true}); err != nil {
			return err
		}
		pruned = 0
		for _, e := range entries {
			if e.Live() && e.Row == nil {
				e.Mapping = store.Mapping{}
				pruned++
			}
		}
		return tx.Save(store.Scope{IntegrationID: integrationID, Type: t.Type}, entries)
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
	open := func() (*store.Session, error) {
		if seen == nil {
			return nil, fmt.Errorf("%w: seen is nil", ErrInvalidOption)
		}
		return in.open(ctx, db, store.OpenToWrite)
	}
	return scan(open, model,
		func(s *store.Session, t *store.Table) iter.Seq2[[]store.Stored, error] {
			return s.LiveMappings(store.Scope{IntegrationID: in.ID, Type: t.Type})
		},
		func(t *store.Table, m store.Stored) (IntegrationMapping, bool) {
			return toMapping(t, m), (since.IsZero() || !m.CreatedAt.Time.After(since)) && !seen(m.ExternalID)
		})
}

// scan turns the pages of a walk into single results. Nothing happens until the caller ranges over them.
func scan[Raw, Item any](
	open func() (*store.Session, error), model any,
	walk func(*store.Session, *store.Table) iter.Seq2[[]Raw, error], convert func(*store.Table, Raw) (Item, bool),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var none Item
		var t *store.Table
		s, err := open()
		if err == nil {
			t, err = s.Source(model)
		}
		if err != nil {
			yield(none, err)
			return
		}
		for page, err := range walk(s, t) {
			for _, raw := range page {
				if err = cmp.Or(err, s.Ctx.Err()); err != nil {
					break
				}
				if item, wanted := convert(t, raw); wanted && !yield(item, nil) {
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

func toMapping(t *store.Table, m store.Stored) IntegrationMapping {
	mapping := IntegrationMapping{
		IntegrationID: m.IntegrationID, ExternalID: m.ExternalID, InternalType: t.Type, InternalID: m.Key,
		CreatedAt: m.CreatedAt.Time, UpdatedAt: m.UpdatedAt.Time,
	}
	if m.Version.Valid {
		mapping.Version = new(m.Version.Int64)
	}
	return mapping
}
