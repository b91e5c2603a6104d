package integrations

import (
	"context"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/store"
)

// MapExternalID ties externalID to row, which must be saved; only its key is read. Doing so again changes
// nothing. If the ID belongs to another row, the error is a [*ClaimError], and a transaction in db
// stays usable.
func (in *Integration) MapExternalID(ctx context.Context, db *gorm.DB, externalID string, row any) error {
	_, err := in.claim(ctx, db, externalID, row, false)
	return err
}

// RemapExternalID ties externalID to row, whichever row had it. It returns the key of the row that lost
// the ID, or "", and leaves that row as it is.
func (in *Integration) RemapExternalID(ctx context.Context, db *gorm.DB, externalID string, row any) (previousKey string, err error) {
	return in.claim(ctx, db, externalID, row, true)
}

// UnmapExternalID forgets externalID for the model's type, with its version and any tombstone. It leaves
// the row as it is, and succeeds if the ID is not mapped.
func (in *Integration) UnmapExternalID(ctx context.Context, db *gorm.DB, externalID string, model any) error {
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return err
	}
	return w.editMapping(externalID, func(_ *store.Session, _ *store.Table, m *store.Mapping) error {
		*m = store.Mapping{}
		return nil
	})
}

func (in *Integration) claim(ctx context.Context, db *gorm.DB, externalID string, row any, move bool) (previousKey string, err error) {
	value, err := model.Deref(row)
	if err != nil {
		return "", err
	}
	w, err := in.newWriter(ctx, db, row)
	if err != nil {
		return "", err
	}
	given, err := w.model.SavedKey(ctx, value)
	if err != nil {
		return "", err
	}
	err = w.editMapping(externalID, func(tx *store.Session, t *store.Table, m *store.Mapping) error {
		key, err := tx.StoredKey(t, given)
		if previousKey = ""; err == nil && m.Live() && m.Key != key {
			if !move {
				return &ClaimError{ExternalID: externalID, Type: t.Type, ClaimedBy: m.Key, RequestedBy: key}
			}
			previousKey = m.Key
		}
		m.Key, m.Tombstone = key, false
		return err
	})
	if err != nil {
		return "", err
	}
	return previousKey, nil
}

// editMapping locks one mapping, lets edit change it, and stores it.
func (w *writer) editMapping(externalID string, edit func(*store.Session, *store.Table, *store.Mapping) error) error {
	if err := w.checkID(externalID, enclosing(w.session)); err != nil {
		return err
	}
	return w.transact(w.session, func(tx *store.Session, t *store.Table) error {
		entries := store.NewEntries([]string{externalID})
		if err := tx.Lock(w.scope, entries, store.Hint{}); err != nil {
			return err
		}
		if err := edit(tx, t, &entries[0].Mapping); err != nil {
			return err
		}
		return tx.Save(w.scope, entries)
	})
}
