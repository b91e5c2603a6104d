package integrations

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// By default, a sweep may delete this share of what it marked, or this many records if that is more, but not all.
const (
	defaultMaxDeletedShare = 0.3
	alwaysDeletable        = 10
)

// maxSweepErrors is the most rows that the error of a sweep names.
const maxSweepErrors = 10

// FinishSweep deletes the records that a sweep marked and that no upsert has seen since, and returns how many,
// also with an error. Call it only if the listing was read to its end. It deletes a chunk at a time, checks each
// mark again under its lock, and can be run again after a crash. A row that cannot be deleted does not stop
// the rest; the error then holds a [*RecordError] for each of the first few.
//
// It returns [ErrSweepRefused], and deletes nothing, if it would delete all that was marked, or over 30% of
// that and more than ten records. The only option that applies is [MaxDeleted].
//
// A record that a sweep has deleted comes back when it is listed again, even at its old version.
func (in *Integration) FinishSweep(ctx context.Context, db *gorm.DB, model any, sweep Sweep, opts ...Option) (deleted int64, err error) {
	o, err := parseOptions(opts, "FinishSweep", maxDeleted)
	if err != nil {
		return 0, err
	}
	w, err := in.newWriter(ctx, db, model)
	if err != nil {
		return 0, err
	}
	if err := sweep.check(in.ID, w.model.Type); err != nil {
		return 0, err
	}
	if err := w.bindChecked(); err != nil {
		return 0, err
	}
	var unseen int64
	for page, err := range w.scope.WalkMarked(sweep.Mark) {
		if err != nil {
			return 0, err
		}
		unseen += int64(len(page))
	}
	if err := sweep.checkLimits(unseen, o); err != nil || unseen == 0 {
		return 0, err
	}
	s := &sweeper{upsert: upsert{writer: w, options: options{flags: continueOnError}}, mark: sweep.Mark}
	err = s.deleteUnseen()
	return s.deleted, errors.Join(err, s.failure())
}

func (s Sweep) checkLimits(unseen int64, o options) error {
	share := float64(unseen) / float64(max(1, s.Marked))
	refused := share >= 1 || share > defaultMaxDeletedShare && unseen > alwaysDeletable
	if o.has(maxDeleted) {
		refused = share > o.share
	}
	if !refused {
		return nil
	}
	return fmt.Errorf("%w: it would delete %d of the %d records of %s that it marked; if the listing was complete, pass MaxDeleted(%v)",
		ErrSweepRefused, unseen, s.Marked, printable(s.Type), min(1, math.Ceil(share*100)/100))
}

// A sweeper deletes the records that still have a mark.
type sweeper struct {
	upsert
	mark int64

	tried, deleted, failed int64
	errs                   []error
}

func (s *sweeper) deleteUnseen() error {
	for page, err := range s.scope.WalkMarked(s.mark) {
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(page, conn.ChunkSize) {
			if err := s.deleteChunk(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweeper) deleteChunk(unseen []mapping.Stored) error {
	stillMarked := func(e *mapping.Entry) bool { return e.Sweep == s.mark && e.IsLive() }
	records := make([]*record, len(unseen))
	for i, m := range unseen {
		records[i] = &record{Record: Record{ExternalID: m.ExternalID, Deleted: true}, index: int(s.tried), flags: inferred, onlyIf: stillMarked}
		s.tried++
	}
	if err := s.run(records, withoutLock); err != nil {
		return err
	}
	for _, r := range records {
		switch {
		case r.err != nil:
			s.failed++
			if s.failed <= maxSweepErrors {
				s.errs = append(s.errs, r.blame(r.err))
			}
		case r.outcome == Deleted || r.outcome == Detached:
			s.deleted++
		}
	}
	return nil
}

func (s *sweeper) failure() error {
	if s.failed == 0 {
		return nil
	}
	return fmt.Errorf("integrations: the sweep could not delete %d of %d records: %w", s.failed, s.tried, errors.Join(s.errs...))
}
