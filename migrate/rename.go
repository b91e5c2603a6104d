package migrate

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
)

// RenameType moves the mappings of the type from to that of a model or integrations.Table, and returns how
// many there were. Use it after renaming a table, or for a Laravel class name such as `App\Models\Ticket`.
//
// It is atomic. An ID that both types map to the same row becomes one mapping. If they map an ID to
// different rows, or only one has deleted it, RenameType returns [ErrRefused].
func RenameType(ctx context.Context, db *gorm.DB, from string, model any) (int64, error) {
	s, err := store.OpenToWrite(ctx, db)
	if err != nil {
		return 0, err
	}
	t, err := s.Source(model)
	if err != nil || from == t.Type {
		return 0, err
	}
	var renamed int64
	err = s.Transact(func(tx *store.Session) (err error) {
		renamed, err = rename(tx, from, t.Type)
		return err
	})
	if err != nil {
		return 0, err
	}
	return renamed, nil
}

func rename(tx *store.Session, from, to string) (int64, error) {
	if err := model.CheckType(from); err != nil {
		return 0, err
	}
	var merged int64
	for page, err := range tx.Overlap(from, to) {
		if err != nil {
			return 0, err
		}
		for integrationID, ids := range store.ByIntegration(page) {
			if err := merge(tx, store.Scope{IntegrationID: integrationID, Type: from}, store.Scope{IntegrationID: integrationID, Type: to}, ids); err != nil {
				return 0, err
			}
			merged += int64(len(ids))
		}
	}
	// An overlap that is newer than the walk above fails on the primary key.
	moved, err := tx.Retype(from, to)
	return merged + moved, err
}

// merge folds the mappings of some IDs in one scope into their twins in another.
func merge(tx *store.Session, from, to store.Scope, ids []string) error {
	old, kept := store.NewEntries(ids), store.NewEntries(ids)
	if err := tx.Lock(from, old, store.Hint{Present: true}); err != nil {
		return err
	}
	if err := tx.Lock(to, kept, store.Hint{Present: true}); err != nil {
		return err
	}
	for i, o := range old {
		switch k := kept[i]; {
		case o.Vacant():
		case k.Vacant(), o.Tombstone == k.Tombstone && (o.Key == k.Key || o.Tombstone && (o.Key == "" || k.Key == "")):
			k.Mapping = store.Mapping{Key: max(o.Key, k.Key), Version: max(o.Version, k.Version), Tombstone: o.Tombstone}
			o.Mapping = store.Mapping{}
		default:
			return fmt.Errorf("%w: in integration %d, external ID %.60q is %s as %q and %s as %q; unmap one of them",
				ErrRefused, from.IntegrationID, o.ExternalID, describe(o.Mapping), from.Type, describe(k.Mapping), to.Type)
		}
	}
	if err := tx.Save(from, old); err != nil {
		return err
	}
	return tx.Save(to, kept)
}

func describe(m store.Mapping) string {
	if m.Tombstone {
		return "deleted"
	}
	return fmt.Sprintf("row %q", m.Key)
}
