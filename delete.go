package integrations

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// DeleteByExternalID deletes the row of externalID through GORM, softly if the model does so. It leaves the
// mapping as a tombstone, even for an ID never seen, so that an older upsert that arrives later is [Stale].
//
// The outcome is [Deleted]; or [Detached] if the row stays because another ID has it; or [Stale] if the mapping
// holds a higher version. The only option that applies is [AtVersion].
func (in *Integration) DeleteByExternalID(ctx context.Context, db *gorm.DB, externalID string, model any, opts ...Option) (Result, error) {
	o, err := parseOptions(opts, "DeleteByExternalID", withVersion)
	if err != nil {
		return Result{}, err
	}
	return only(in.upsert(ctx, db, []Record{{ExternalID: externalID, Row: model, Version: o.version, Deleted: true}}, nil, o, withoutLock))
}

// planDelete works out what a delete does to the row.
func (u *upsert) planDelete(r *record) error {
	e := r.entry
	if r.outcome == Detached && u.has(adoptBy) && len(u.records) > 1 { // a later record may adopt the row
		return errOutOfOrder
	}
	// A row that is live under a tombstone was restored by the application, or is another ID's.
	r.deletesRow = r.outcome == Deleted && e.IsLive() && e.Row != nil && !e.Row.Deleted
	if e.Row == nil && !errors.Is(e.Fault, ErrRowHidden) {
		e.LetGo()
	}
	return nil
}

// deleteRows deletes the rows of some records, which have lost their last IDs.
func (u *upsert) deleteRows(records []*record) error {
	if len(records) == 0 {
		return nil
	}
	writes := make([]*table.Write, len(records))
	for i, r := range records {
		writes[i] = &table.Write{Row: r.entry.Row, Draft: u.model.Draft(r.entry.Row.Value, reflect.Value{}, nil)}
	}
	if err := u.scope.Table.Delete(writes); err != nil {
		return err
	}
	// Only the ID that a row was deleted with can bring it back for its integration, and none if it is gone for good.
	var losers []*mapping.Pointer
	for _, r := range records {
		for _, p := range u.sharers[r.entry.Key] {
			ofIntegration := p.IntegrationID == u.integration.ID
			if (ofIntegration || u.model.SoftDelete == nil) && (!ofIntegration || p.ExternalID != r.ExternalID) {
				losers = append(losers, p)
			}
		}
	}
	err := u.editPointers(losers, func(e *mapping.Entry, _ string) {
		if e.Tombstone {
			e.LetGo()
		}
	})
	if err != nil {
		return err
	}
	if err := u.noteDeleted(records); err != nil {
		return err
	}
	return u.checkOthersRemain()
}

// checkOthersRemain splits a batch whose deletes have taken along the row of another of its records, by a
// cascade or a hook. What becomes of that row depends on which came first.
func (u *upsert) checkOthersRemain() error {
	var keys []string
	for _, r := range u.records {
		if !r.Deleted && isLive(r.entry) {
			keys = append(keys, r.entry.Key)
		}
	}
	remaining, err := u.scope.Table.LiveKeys(keys)
	if err == nil && slices.ContainsFunc(keys, func(key string) bool { return !remaining[key] }) {
		return errOutOfOrder
	}
	return err
}

// noteDeleted brings the entries of deleted rows up to date. It reads a soft-deleted row again if a later record needs it.
func (u *upsert) noteDeleted(records []*record) error {
	var keys []string
	for _, r := range records {
		r.entry.Row.Deleted = true
		if u.model.SoftDelete == nil {
			r.entry.LetGo()
		} else if r.next != nil {
			keys = append(keys, r.entry.Key)
		}
	}
	rows, err := u.scope.Table.ReadRows(keys, dialect.Latest)
	if err != nil || keys == nil {
		return err
	}
	for _, r := range records {
		if row := rows.Get(r.entry.Key); row != nil {
			r.entry.Point(row)
		} else if r.next != nil { // a hook made the delete a hard one
			r.entry.LetGo()
		}
	}
	return nil
}
