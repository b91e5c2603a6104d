package integrations

import (
	"context"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// MapExternalID maps externalID to row, which must be saved; only its key is read. Doing so again changes
// nothing. If the ID belongs to another row, the error is a [*ClaimError], and a transaction in db
// stays usable.
func (in *Integration) MapExternalID(ctx context.Context, db *gorm.DB, externalID string, row any) error {
	_, err := in.claim(ctx, db, externalID, row, false)
	return err
}

// RemapExternalID maps externalID to row, replacing any mapping. It returns the key of the row that lost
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
	return w.editMapping(externalID, func(m *mapping.Mapping) error {
		*m = mapping.Mapping{}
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
	err = w.editMapping(externalID, func(m *mapping.Mapping) error {
		key, err := w.scope.Table.StoredKey(given)
		previousKey = ""
		if err == nil && m.IsLive() && m.Key != key {
			if !move {
				return &ClaimError{ExternalID: externalID, Type: w.model.Type, ClaimedBy: m.Key, RequestedBy: key}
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

// editMapping lets edit change the mapping of one ID, in a transaction.
func (w *writer) editMapping(externalID string, edit func(*mapping.Mapping) error) error {
	if err := w.checkID(externalID, enclosing(w.conn)); err != nil {
		return err
	}
	return w.transact(dialect.ReadCommitted, func() error {
		entries := mapping.NewEntries([]string{externalID})
		return w.scope.Edit(entries, mapping.LockAny, func() error { return edit(&entries[0].Mapping) })
	})
}
