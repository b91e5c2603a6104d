package integrations

import (
	"context"
	"errors"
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

// A Table stands for the model in a scan when there is no Go type. Only Name is required: the rest comes from
// the model that an integration has recorded for the table, or else from the table itself.
type Table struct {
	Name      string // the table, with its schema if need be
	Key       string // the key column, or several with commas between, in the order of the model's fields
	Type      string // the mappings' internal_type
	CreatedAt string // with no record, created_at if there is one
	DeletedAt string // the soft-delete column; with no record, deleted_at if there is one
}

// FindOrphans yields, in key order, the live rows of a model or [Table] that no integration has mapped.
// Where, Joins, Unscoped and Scopes on db apply to the rows.
//
// Like every scan, it reads a page at a time, and holds no connection while the loop's body runs. An error
// is the last thing that it yields.
func FindOrphans(ctx context.Context, db *gorm.DB, model any) iter.Seq2[Orphan, error] {
	return findOrphans(bindEvery(ctx, db, conn.Open, model, mapping.ToFindOrphans))
}

// FindOrphans is the function [FindOrphans] for the rows that this integration has not mapped.
func (in *Integration) FindOrphans(ctx context.Context, db *gorm.DB, model any) iter.Seq2[Orphan, error] {
	return findOrphans(in.bindOne(ctx, db, conn.Open, model, mapping.ToFindOrphans))
}

func findOrphans(bind tableBinder) iter.Seq2[Orphan, error] {
	return scan(bind, (*mapping.Scope).Orphans, func(_ *mapping.Scope, row table.KeyTime) (Orphan, bool) { return Orphan(row), true })
}

// FindDangling yields the mappings of a model or [Table] whose row is gone or replaced, by integration and
// external ID. A soft-deleted row is not gone. Conditions on db have no row to apply to, and are ignored.
func FindDangling(ctx context.Context, db *gorm.DB, model any) iter.Seq2[IntegrationMapping, error] {
	return scan(bindEvery(ctx, db, conn.Open, model, mapping.ToList), (*mapping.Scope).Dangling, everyMapping)
}

// FindDangling is the function [FindDangling] for this integration's mappings.
func (in *Integration) FindDangling(ctx context.Context, db *gorm.DB, model any) iter.Seq2[IntegrationMapping, error] {
	return scan(in.bindOne(ctx, db, conn.Open, model, mapping.ToList), (*mapping.Scope).Dangling, everyMapping)
}

// PruneDangling deletes the mappings that [FindDangling] finds, and returns how many, also with an error.
// It checks each again under its lock, so it never removes one that an upsert has just healed.
func PruneDangling(ctx context.Context, db *gorm.DB, model any) (int64, error) {
	return pruneDangling(bindEvery(ctx, db, conn.OpenToWrite, model, mapping.ToPrune))
}

// PruneDangling is the function [PruneDangling] for this integration's mappings.
func (in *Integration) PruneDangling(ctx context.Context, db *gorm.DB, model any) (int64, error) {
	return pruneDangling(in.bindOne(ctx, db, conn.OpenToWrite, model, mapping.ToPrune))
}

func pruneDangling(bind tableBinder) (pruned int64, err error) {
	scope, err := bind()
	if err != nil {
		return 0, err
	}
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
				if errors.Is(e.Fault, ErrRowHidden) {
					return e.Fault
				}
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

// FindMissing yields, by external ID, the mappings of a model or [Table] that a full sync did not see. since is
// when that sync began; a mapping made or changed later is left out, as the sync may not have seen it. A zero
// since leaves none out. Where and Scopes on db narrow it to the rows that match.
//
// It deletes nothing. To delete what the provider no longer lists, use [Integration.BeginSweep].
func (in *Integration) FindMissing(
	ctx context.Context, db *gorm.DB, model any, seen func(externalID string) bool, since time.Time,
) iter.Seq2[IntegrationMapping, error] {
	bind := func() (*mapping.Scope, error) {
		if seen == nil {
			return nil, fmt.Errorf("%w: seen is nil", ErrInvalidOption)
		}
		return in.bindOne(ctx, db, conn.OpenToWrite, model, mapping.ToList)()
	}
	return scan(bind, (*mapping.Scope).WalkVisible, func(scope *mapping.Scope, m mapping.Stored) (IntegrationMapping, bool) {
		if !since.IsZero() && (m.CreatedAt.Time.After(since) || m.UpdatedAt.Time.After(since)) || seen(m.ExternalID) {
			return IntegrationMapping{}, false
		}
		return everyMapping(scope, m)
	})
}
