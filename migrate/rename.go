package migrate

import (
	"context"
	"iter"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// RenameType moves the mappings of the type from to that of a model or integrations.Table, and returns how
// many there were. Use it after renaming a table, or for a Laravel class name such as `App\Models\Ticket`.
//
// It is atomic, and moves the recorded model too. An ID that both types map to the same row becomes one mapping.
// If they map any to different rows, or only one has deleted it, RenameType returns [ErrRefused]. The error
// counts those IDs and lists the first 1,000; [FindConflicts] yields them all.
func RenameType(ctx context.Context, db *gorm.DB, from string, model any) (int64, error) {
	old, to, records, err := bindRename(ctx, db, from, model)
	if err != nil || from == to.Type {
		return 0, err
	}
	var renamed int64
	err = mapping.WriteTx(to.Conn(), dialect.ReadCommitted, func() (err error) {
		if err := moveRecords(old, to, records); err != nil {
			return err
		}
		renamed, err = rename(old, to)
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

func bindRename(ctx context.Context, db *gorm.DB, from string, model any) (old, to *mapping.Scope, _ map[uint64]mapping.RecordedModels, _ error) {
	if err := checkType(from); err != nil {
		return nil, nil, nil, err
	}
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return nil, nil, nil, err
	}
	to, records, err := mapping.Describe(c, model)
	if err != nil {
		return nil, nil, nil, err
	}
	return to.OfType(from), to, records, nil
}

func rename(from, to *mapping.Scope) (int64, error) {
	var folded int64
	var conflicts conflictList
	for page, err := range walkTwins(from, to) {
		if err != nil {
			return 0, err
		}
		for integrationID, ids := range mapping.ByIntegration(page) {
			if err := foldTwins(from.Of(integrationID), to.Of(integrationID), ids, &conflicts); err != nil {
				return 0, err
			}
			folded += int64(len(ids))
		}
	}
	if err := conflicts.err(from.Type, to.Type); err != nil {
		return 0, err
	}
	// A twin that is newer than the walk above fails on the primary key.
	c := to.Conn()
	mappings := mapping.StoreOf(c.Config()).Mappings.Quoted(c.Dialect)
	moved, err := c.Exec(dialect.SQL{
		"UPDATE ", mappings, " SET internal_type = ", dialect.Bind(to.Type), " WHERE internal_type = ", dialect.Bind(from.Type),
	})
	return folded + moved, err
}

// walkTwins walks the mappings of one type whose IDs the other type has too.
func walkTwins(from, to *mapping.Scope) iter.Seq2[[]mapping.Stored, error] {
	const old = mapping.Alias
	c := to.Conn()
	return from.Walk(c.Dialect.Exists(dialect.Subquery{
		From: mapping.StoreOf(c.Config()).Mappings.Quoted(c.Dialect) + " twin", Outer: old + ".internal_id",
		Where: dialect.SQL{
			"twin.integration_id = " + old + ".integration_id AND twin.external_id = " + old + ".external_id",
			" AND twin.internal_type = ", dialect.Bind(to.Type),
		},
	}))
}

// foldTwins folds the mappings of some IDs in one scope into those of the same IDs in another.
func foldTwins(from, to *mapping.Scope, ids []string, conflicts *conflictList) error {
	old, kept := mapping.NewEntries(ids), mapping.NewEntries(ids)
	return from.Edit(old, mapping.LockExisting, func() error {
		return to.Edit(kept, mapping.LockExisting, func() error {
			conflicts.add(foldEntries(to, old, kept))
			return nil
		})
	})
}

// foldEntries folds each entry of old into its twin in kept, and returns the conflicts, which it leaves as they are.
func foldEntries(to *mapping.Scope, old, kept mapping.Entries) (conflicts []Conflict) {
	for i, o := range old {
		if !fold(&to.Table.SQL, &o.Mapping, &kept[i].Mapping) {
			conflicts = append(conflicts, Conflict{to.IntegrationID, o.ExternalID, describe(o.Mapping), describe(kept[i].Mapping)})
		}
	}
	return conflicts
}

// fold moves old into kept, and reports true, unless they disagree.
func fold(t *dialect.Table, old, kept *mapping.Mapping) bool {
	if old.IsVacant() {
		return true
	}
	sameRow := t.IsKey(old.Key, kept.Key) || t.IsKey(kept.Key, old.Key) || old.Tombstone && (old.Key == "" || kept.Key == "")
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

// checkType is here because RenameType's parameter hides the package.
var checkType = model.CheckType
