package integrations

import (
	"context"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// DeleteByExternalID deletes the row of externalID through GORM, softly if the model does so. It leaves the
// mapping as a tombstone, even for an ID never seen, so that an older upsert that arrives later is [Stale].
//
// The outcome is [Deleted], or [Stale] if the mapping holds a higher version. The only option that applies
// is [AtVersion].
func (in *Integration) DeleteByExternalID(ctx context.Context, db *gorm.DB, externalID string, model any, opts ...Option) (Result, error) {
	o, err := parseOptions(opts, "DeleteByExternalID", withVersion)
	if err != nil {
		return Result{}, err
	}
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return Result{}, err
	}
	if err := w.checkID(externalID, enclosing(w.conn)); err != nil {
		return Result{}, err
	}
	var outcome Outcome
	err = w.transact(dialect.ReadCommitted, func() error {
		entries := mapping.NewEntries([]string{externalID})
		return w.whileInFlight(entries, false, func() error {
			return w.scope.EditWithRows(entries, mapping.LockAny, func() (err error) {
				outcome, err = deleteAndTombstone(w.scope.Table, entries[0], o.version)
				return err
			})
		})
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Outcome: outcome}, nil
}

func deleteAndTombstone(t *table.Table, e *mapping.Entry, version int64) (Outcome, error) {
	if version != 0 && version < e.Version {
		return Stale, nil
	}
	// A row that is live under a tombstone was restored by the application, and is no longer this ID's.
	if e.Row != nil && !e.Row.Deleted && !e.Tombstone {
		if err := t.Delete(e.Row); err != nil {
			return 0, err
		}
	}
	if e.Row == nil || t.Model.SoftDelete == nil {
		e.Key = "" // another row may come to have that key
	}
	e.Tombstone, e.Version = true, max(e.Version, version)
	return Deleted, nil
}
