package integrations

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A Sweep is one pass over all that a provider lists, from [Integration.BeginSweep]. It is plain data: store it,
// or send it to another process as JSON, and do not change it.
type Sweep struct {
	IntegrationID uint64 `json:"integration_id,string"`
	Type          string `json:"type"`
	Mark          int64  `json:"mark,string"` // what the mappings were marked with
	Marked        int64  `json:"marked"`      // how many were
}

// BeginSweep marks the live mappings of a model; with Where or Scopes on db, those of the rows that match. Any
// upsert of an ID, by any process, then clears its mark, and [Integration.FinishSweep] deletes the records that
// are still marked. Start the listing after BeginSweep has returned.
//
// A later sweep takes over the marks that it shares with an earlier one.
func (in *Integration) BeginSweep(ctx context.Context, db *gorm.DB, model any) (Sweep, error) {
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return Sweep{}, err
	}
	// Whether a policy hides rows depends on the connection's role, so the catalog is asked again.
	err = untilCurrent(w, func() error {
		return transact(w, dialect.AnyIsolation, func() error { return w.scope.Table.CheckUnaltered() })
	})
	if err != nil {
		return Sweep{}, err
	}
	sweep := Sweep{IntegrationID: in.ID, Type: w.model.Type, Mark: mapping.NewToken()}
	for page, err := range w.scope.WalkVisible() {
		if err != nil {
			return Sweep{}, err
		}
		for _, ids := range mapping.ByIntegration(page) {
			var marked int64
			err := w.atomically(func() (err error) {
				marked, err = w.scope.Mark(ids, sweep.Mark)
				return err
			})
			if err != nil {
				return Sweep{}, err
			}
			sweep.Marked += marked
		}
	}
	return sweep, nil
}

// MarkSeen tells any sweep of the model that the provider still has these records, as an upsert would. It is for
// a listing of bare IDs. An ID that is not mapped is ignored.
func (in *Integration) MarkSeen(ctx context.Context, db *gorm.DB, model any, externalIDs []string) error {
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return err
	}
	if len(externalIDs) > MaxBatchSize {
		return tooLarge(len(externalIDs))
	}
	for i, id := range externalIDs {
		if err := w.store.CheckID(id); err != nil {
			return &RecordError{Index: i, ExternalID: id, Err: err}
		}
	}
	return w.markSeen(externalIDs)
}

// markUnwrittenSeen clears the marks that the upserts of a call show to be wrong, and that writing them has not
// cleared: those of records that [ContinueOnError] rejected, and of the survivors of merged IDs.
func (w *writer) markUnwrittenSeen(records []*record) error {
	var ids []string
	for _, r := range records {
		isMerged := r.err == nil && r.entry.MergedInto != ""
		if (r.err != nil || isMerged) && !r.Deleted && mapping.Storable(r.ExternalID) && !errors.Is(r.err, ErrReentrantWrite) {
			ids = append(ids, r.ExternalID)
		}
	}
	return w.markSeen(ids)
}

// markSeen clears the marks of some IDs, or of their survivors. Outside a sweep it writes nothing.
func (w *writer) markSeen(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := w.bindChecked(); err != nil {
		return err
	}
	entries := mapping.NewEntries(ids)
	if err := w.scope.Read(entries); err != nil {
		return err
	}
	_, survivors, err := mapping.FollowMerges(entries, w.scope.Read)
	if err != nil {
		return err
	}
	entries = entries.With(survivors)
	ids = entries.MarkedIDs()
	if w.conn.InTransaction() { // whose snapshot may be older than the sweep
		ids = entries.IDs()
	}
	if len(ids) == 0 {
		return nil
	}
	return w.atomically(func() error {
		_, err := w.scope.ClearMarks(ids)
		return err
	})
}

// FindUnseen yields, by external ID, the mappings that [Integration.FinishSweep] would now delete.
func (in *Integration) FindUnseen(ctx context.Context, db *gorm.DB, model any, sweep Sweep) iter.Seq2[IntegrationMapping, error] {
	bind := func() (*mapping.Scope, error) {
		scope, err := in.bindOne(ctx, db, conn.OpenToWrite, model, mapping.ToList)()
		if err != nil {
			return nil, err
		}
		return scope, sweep.check(in.ID, scope.Type)
	}
	return scan(bind, func(scope *mapping.Scope) iter.Seq2[[]mapping.Stored, error] { return scope.WalkMarked(sweep.Mark) }, everyMapping)
}

func (s Sweep) check(integrationID uint64, mappingType string) error {
	if s.Mark == 0 {
		return fmt.Errorf("%w: the Sweep is not from BeginSweep", ErrInvalidOption)
	}
	if s.IntegrationID != integrationID || s.Type != mappingType {
		return fmt.Errorf("%w: the Sweep is of %q in integration %d, and not of %q in integration %d",
			ErrInvalidOption, s.Type, s.IntegrationID, mappingType, integrationID)
	}
	return nil
}
