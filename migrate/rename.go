package migrate

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// RenameType moves the mappings of the type from to that of a model or integrations.Table, and returns how
// many there were. Use it after renaming a table, or for a Laravel class name such as `App\Models\Ticket`.
//
// It is atomic, and moves the recorded model too. An ID that both types map to the same row becomes one mapping. If they map an ID to
// different rows, or only one has deleted it, RenameType returns [ErrRefused].
func RenameType(ctx context.Context, db *gorm.DB, from string, model any) (int64, error) {
	if err := checkType(from); err != nil {
		return 0, err
	}
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return 0, err
	}
	to, records, err := mapping.Describe(c, model)
	if err != nil || from == to.Type {
		return 0, err
	}
	var renamed int64
	err = mapping.WriteTx(c, dialect.ReadCommitted, func() (err error) {
		if err := moveRecords(to.OfType(from), to, records); err != nil {
			return err
		}
		renamed, err = rename(to.OfType(from), to)
		if err == nil && renamed == 0 {
			return checkNotMistyped(from, to, records)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return renamed, nil
}

func rename(from, to *mapping.Scope) (int64, error) {
	c := to.Conn()
	mappings := mapping.StoreOf(c.Config()).Mappings.Quoted(c.Dialect)
	const old = mapping.Alias
	hasTwin := c.Dialect.Exists(dialect.Subquery{
		From: mappings + " twin", Outer: old + ".internal_id",
		Where: dialect.SQL{
			"twin.integration_id = " + old + ".integration_id AND twin.external_id = " + old + ".external_id",
			" AND twin.internal_type = ", dialect.Bind(to.Type),
		},
	})
	var folded int64
	for page, err := range from.Walk(hasTwin) {
		if err != nil {
			return 0, err
		}
		for integrationID, ids := range mapping.ByIntegration(page) {
			if err := foldTwins(from.Of(integrationID), to.Of(integrationID), ids); err != nil {
				return 0, err
			}
			folded += int64(len(ids))
		}
	}
	// A twin that is newer than the walk above fails on the primary key.
	moved, err := c.Exec(dialect.SQL{"UPDATE ", mappings, " SET internal_type = ", dialect.Bind(to.Type), " WHERE internal_type = ", dialect.Bind(from.Type)})
	return folded + moved, err
}

// foldTwins folds the mappings of some IDs in one scope into those of the same IDs in another.
func foldTwins(from, to *mapping.Scope, ids []string) error {
	old, kept := mapping.NewEntries(ids), mapping.NewEntries(ids)
	return from.Edit(old, mapping.LockExisting, func() error {
		return to.Edit(kept, mapping.LockExisting, func() error {
			for i, o := range old {
				if !fold(&o.Mapping, &kept[i].Mapping) {
					return fmt.Errorf("%w: in integration %d, external ID %.60q is %s as %q and %s as %q; unmap one of them",
						ErrRefused, from.IntegrationID, o.ExternalID, describe(o.Mapping), from.Type, describe(kept[i].Mapping), to.Type)
				}
			}
			return nil
		})
	})
}

// fold moves old into kept, and reports true, unless they disagree.
func fold(old, kept *mapping.Mapping) bool {
	if old.IsVacant() {
		return true
	}
	sameRow := old.Key == kept.Key || old.Tombstone && (old.Key == "" || kept.Key == "")
	agree := sameRow && old.Tombstone == kept.Tombstone && old.MergedInto == kept.MergedInto
	if !agree && !old.IsFree() && !kept.IsFree() {
		return false
	}
	merged := *kept
	if kept.IsFree() || kept.Key == "" && old.Key != "" {
		merged = *old
	}
	newer := kept
	if old.Version > kept.Version {
		newer = old
	}
	merged.Version, merged.Patches = newer.Version, newer.Patches
	*kept = merged
	*old = mapping.Mapping{}
	return true
}

func describe(m mapping.Mapping) string {
	if m.Tombstone {
		return "deleted"
	}
	if m.MergedInto != "" {
		return fmt.Sprintf("merged into %.60q", m.MergedInto)
	}
	return fmt.Sprintf("row %q", m.Key)
}

// checkType is here because RenameType's parameter hides the package.
var checkType = model.CheckType
