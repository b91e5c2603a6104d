package main

import (
	"context"
	"errors"
	"iter"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A survey is a scan of every recorded table. A table that cannot be scanned does not stop the rest.
type survey struct {
	d       *database
	out     *output
	all     []tally
	placed  []tally        // those of all whose table and integration exist
	settled map[group]bool // nothing is left to prune there, or it cannot be scanned
	failed  bool
}

func newSurvey(d *database, out *output) (*survey, error) {
	out.progress("looking for tables")
	all, err := d.inventory()
	s := &survey{d: d, out: out, all: all, settled: map[group]bool{}}
	for _, t := range all {
		switch {
		case d.byID[t.integrationID] == nil:
			s.skip(t, "the integration is gone")
		case t.doubt == noDoubt:
			s.placed = append(s.placed, t)
		case t.total > 0:
			s.skip(t, t.problem(t.mappingType))
		}
	}
	return s, err
}

func (s *survey) skip(t tally, reason string) {
	s.settled[t.group] = true
	s.out.note("skipped %s of %s: %s", t.mappingType, s.d.label(t.integrationID), reason)
}

// fail skips a group for an error. That is trouble, unless it only comes of having no record.
func (s *survey) fail(t tally, err error) {
	s.failed = s.failed || t.layout.Key != nil || !errors.Is(err, integrations.ErrInvalidModel)
	if s.d.conn.ContextErr() == nil {
		s.skip(t, explain(err))
	}
}

func (s *survey) err() error {
	if s.failed {
		return errors.New("not every table could be covered")
	}
	return nil
}

func (t tally) origin() origin { return origin{t.name.String(), t.mappingType} }

// visit calls each with the results of a walk of a group's table. It returns false once each has.
func visit[T any](s *survey, t tally, walk func(*mapping.Scope) iter.Seq2[[]T, error], each func(T) bool) bool {
	scope, err := s.d.bind(t.group, t.place, "")
	if err != nil {
		s.fail(t, err)
		return true
	}
	for page, err := range walk(scope) {
		if err != nil {
			s.fail(t, err)
			return true
		}
		for _, item := range page {
			if !each(item) {
				return false
			}
		}
	}
	return true
}

// orphans walks each table once for each of its types, however many integrations share it.
func (s *survey) orphans(yield func(orphan, error) bool) {
	type tableType struct {
		table       dialect.Name
		mappingType string
	}
	walked := map[tableType]bool{}
	for _, t := range s.placed {
		if walked[tableType{t.full, t.mappingType}] {
			continue
		}
		walked[tableType{t.full, t.mappingType}] = true
		walk := func(scope *mapping.Scope) iter.Seq2[[]table.KeyTime, error] {
			if s.d.chosen == nil {
				scope = scope.Except(s.strangers(t))
			}
			return scope.Orphans()
		}
		if !visit(s, t, walk, func(row table.KeyTime) bool { return yield(newOrphan(t.origin(), integrations.Orphan(row)), nil) }) {
			return
		}
	}
}

// strangers returns the integrations whose mappings of a type are known to be for another table than own's.
func (s *survey) strangers(own tally) (ids []uint64) {
	for _, t := range s.all {
		// A table that is gone may be this one's old name, unless it was another tenant's.
		elsewhere := t.full != own.full && (t.doubt == noDoubt || t.full.Table == own.full.Table)
		if t.mappingType == own.mappingType && elsewhere {
			ids = append(ids, t.integrationID)
		}
	}
	return ids
}

// dangling looks for each integration's rows in that integration's own table.
func (s *survey) dangling(yield func(dangling, error) bool) {
	for _, t := range s.placed {
		found := false
		each := func(m mapping.Stored) bool {
			found = true
			return yield(dangling{t.origin(), m.IntegrationID, m.ExternalID, m.Key}, nil)
		}
		if t.live > 0 && !visit(s, t, (*mapping.Scope).Dangling, each) {
			return
		}
		if !found {
			s.settled[t.group] = true
		}
	}
}

func (s *survey) prune(ctx context.Context) (pruned int64) {
	for _, t := range s.placed {
		if s.settled[t.group] {
			continue
		}
		n, err := s.d.byID[t.integrationID].PruneDangling(ctx, s.d.gorm, integrations.Table{Name: t.name.String(), Type: t.mappingType})
		if err != nil {
			s.fail(t, err)
		}
		pruned += n
	}
	return pruned
}
