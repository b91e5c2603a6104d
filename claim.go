package integrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// MapExternalID maps externalID to row, which must be saved; only its key is read. Doing so again changes
// nothing. If the ID belongs to another row, the error is a [*ClaimError], and a transaction in db
// stays usable.
func (in *Integration) MapExternalID(ctx context.Context, db *gorm.DB, externalID string, row any) error {
	_, err := only(new(claim).run(ctx, db, in, []Record{{ExternalID: externalID, Row: row}}, options{}))
	return err
}

// MapExternalIDs is [Integration.MapExternalID] for a batch, in a few statements. Each outcome is [Adopted], or
// [Unchanged] if the ID had that row. The batch is atomic, unless it has the one option, [ContinueOnError].
func (in *Integration) MapExternalIDs(ctx context.Context, db *gorm.DB, records []Record, opts ...Option) ([]Result, error) {
	o, err := parseOptions(opts, "MapExternalIDs", continueOnError)
	if err != nil {
		return nil, err
	}
	return new(claim).run(ctx, db, in, records, o)
}

// RemapExternalID maps externalID to row, replacing any mapping. It returns the key of the row that lost
// the ID, or "", and leaves that row as it is.
func (in *Integration) RemapExternalID(ctx context.Context, db *gorm.DB, externalID string, row any) (previousKey string, err error) {
	c := &claim{replaces: true}
	if _, err := only(c.run(ctx, db, in, []Record{{ExternalID: externalID, Row: row}}, options{})); err != nil {
		return "", err
	}
	return c.previousKey, nil
}

// UnmapExternalID forgets externalID for the model's type, with its version and any tombstone or merge. It
// leaves the row as it is, and succeeds if the ID is not mapped.
func (in *Integration) UnmapExternalID(ctx context.Context, db *gorm.DB, externalID string, model any) error {
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return err
	}
	if err := w.checkID(externalID, enclosing(w.conn)); err != nil {
		return err
	}
	return w.atomically(func() error {
		// The row is locked too, since a delete by another of its IDs depends on this one.
		entries := mapping.NewEntries([]string{externalID})
		edit := w.scope.EditWithRows
		if t := w.scope.Table; !t.UniqueKey && !t.IsFiltered() { // the key may be that of several rows
			edit = w.scope.Edit
		}
		return edit(entries, mapping.LockAny, func() error {
			// With no conditions, this is the way out for a row that a policy or view keeps from being known to be gone.
			isWayOut := w.scope.Table.Facts.MayHideRows && !w.conn.HasConditions()
			if e := entries[0]; errors.Is(e.Fault, ErrRowHidden) && !isWayOut {
				return e.Fault
			}
			entries[0].Mapping = mapping.Mapping{}
			return nil
		})
	})
}

// A claim maps IDs to rows that the caller has saved.
type claim struct {
	*writer
	keys        []string // by the index of the record
	replaces    bool     // an ID may be taken from another row
	previousKey string   // of that row
}

func (c *claim) run(ctx context.Context, db *gorm.DB, in *Integration, given []Record, o options) ([]Result, error) {
	input, err := in.readInput(ctx, db, given, o, func(w *writer) (func(*record) error, error) {
		c.writer, c.keys = w, make([]string, len(given))
		return c.check, nil
	})
	if err == nil && len(input.valid) > 0 {
		err = untilCurrent(c, func() error {
			err := transact(c, dialect.ReadCommitted, func() error { return c.apply(input.valid, mapping.LockAny) })
			return findBlame(c, input.valid, o.has(continueOnError), err)
		})
	}
	if err != nil {
		return nil, err
	}
	return input.results(), nil
}

func (c *claim) check(r *record) (err error) {
	if r.Version != 0 || r.Fields != nil || r.Deleted || r.Related != nil {
		return fmt.Errorf("%w: a claim has only an ExternalID and a Row", ErrInvalidOption)
	}
	c.keys[r.index], err = c.model.SavedKey(c.conn.Ctx, r.given)
	return err
}

func (c *claim) applyPart(records []*record) error { return c.apply(records, mapping.LockExisting) }

func (c *claim) apply(records []*record, how mapping.Locking) error {
	return c.scope.EditWithRows(startAttempt(records), how, func() error {
		keys := make([]string, len(records))
		for i, r := range records {
			keys[i] = c.keys[r.index]
		}
		rows, err := c.scope.Table.LockAsSpelled(keys)
		if err != nil {
			return err
		}
		hidden, err := c.scope.Table.Hidden(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return rows[key] != nil }))
		if err != nil {
			return err
		}
		for i, r := range records {
			if hidden[keys[i]] {
				return conn.Blame(c.scope.Table.HiddenError(keys[i]))
			}
			// A key that no row has is taken on trust: its row may come later in the caller's transaction.
			if err := c.point(r, cmp.Or(rows[keys[i]], &model.Row{Key: keys[i]})); err != nil {
				return conn.Blame(err)
			}
		}
		return c.markShared(records, rows)
	})
}

// markShared writes to the rows that a claim has given a further ID. Where a transaction cannot read past its
// snapshot, that is how one that deletes a row by its other ID learns of this one.
func (c *claim) markShared(records []*record, rows map[string]*model.Row) error {
	if !c.conn.Traits.HidesNewerRows {
		return nil
	}
	claimed := map[string]*model.Row{}
	for _, r := range records {
		if row := rows[c.keys[r.index]]; row != nil && r.outcome == Adopted {
			claimed[row.Key] = row
		}
	}
	pointers, err := c.scope.PointersTo(slices.Collect(maps.Keys(claimed)), dialect.NoLock)
	if err != nil {
		return err
	}
	var shared []*model.Row
	for _, p := range pointers {
		if p.IsLive() && claimed[p.Key] != nil {
			shared = append(shared, claimed[p.Key])
			delete(claimed, p.Key)
		}
	}
	return c.scope.Table.MarkWritten(shared)
}

// point maps a record's ID to a row.
func (c *claim) point(r *record, row *model.Row) error {
	e := r.entry
	hasRow := e.IsLive() && !errors.Is(e.Fault, ErrRowReplaced)
	r.outcome, r.err, c.previousKey = Adopted, nil, ""
	switch {
	case hasRow && e.Fault != nil:
		return e.Fault
	case hasRow && e.Key == row.Key:
		r.outcome, e.RowCreatedAt = Unchanged, cmp.Or(e.RowCreatedAt, row.CreatedAt)
		return nil
	case hasRow && !c.replaces:
		return &ClaimError{ExternalID: r.ExternalID, Type: c.model.Type, ClaimedBy: e.Key, RequestedBy: row.Key}
	case hasRow:
		c.previousKey = e.Key
	}
	e.Mapping, e.Fault = mapping.Mapping{Key: row.Key, RowCreatedAt: row.CreatedAt, Version: e.Version, Patches: e.Patches}, nil
	return nil
}
