package migrate

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A Conflict is an external ID on which two types disagree, so that [RenameType] cannot make one mapping of it.
type Conflict struct {
	IntegrationID uint64
	ExternalID    string
	// From and To say what each type holds: `row "7"`, `deleted` or `merged into "a"`.
	From, To string
}

// FindConflicts yields, by integration and external ID, every conflict that would stop [RenameType]. It only
// reads, a page at a time.
func FindConflicts(ctx context.Context, db *gorm.DB, from string, model any) iter.Seq2[Conflict, error] {
	return func(yield func(Conflict, error) bool) {
		old, to, _, err := bindRename(ctx, db, from, model)
		if err != nil {
			yield(Conflict{}, err)
			return
		}
		if from == to.Type {
			return
		}
		for page, err := range walkTwins(old, to) {
			var conflicts []Conflict
			if err == nil {
				conflicts, err = readConflicts(old, to, page)
			}
			if err != nil {
				yield(Conflict{}, err)
				return
			}
			for _, conflict := range conflicts {
				if !yield(conflict, nil) {
					return
				}
			}
		}
	}
}

func readConflicts(from, to *mapping.Scope, twins []mapping.Stored) (conflicts []Conflict, err error) {
	for integrationID, ids := range mapping.ByIntegration(twins) {
		old, kept := mapping.NewEntries(ids), mapping.NewEntries(ids)
		if err := from.Of(integrationID).Read(old); err != nil {
			return nil, err
		}
		if err := to.Of(integrationID).Read(kept); err != nil {
			return nil, err
		}
		conflicts = append(conflicts, foldEntries(to.Of(integrationID), old, kept)...)
	}
	return conflicts, nil
}

// maxConflicts is the most that an error lists.
const maxConflicts = 1000

// A conflictList counts conflicts, and keeps the first of them.
type conflictList struct {
	count int
	first []Conflict
}

func (l *conflictList) add(conflicts []Conflict) {
	l.count += len(conflicts)
	l.first = append(l.first, conflicts[:min(len(conflicts), maxConflicts-len(l.first))]...)
}

func (l *conflictList) err(from, to string) error {
	if l.count == 0 {
		return nil
	}
	var lines strings.Builder
	for _, c := range l.first {
		fmt.Fprintf(&lines, "\nin integration %d, external ID %.60q is %s and %s", c.IntegrationID, c.ExternalID, c.From, c.To)
	}
	if more := l.count - len(l.first); more > 0 {
		fmt.Fprintf(&lines, "\nand %d more, which migrate.FindConflicts lists", more)
	}
	return fmt.Errorf("%w: the types %s and %s disagree on %d of their external IDs; unmap one side of each:%s",
		ErrRefused, quoteType(from), quoteType(to), l.count, &lines)
}

func describe(m mapping.Mapping) string {
	if m.Tombstone {
		return "deleted"
	}
	if m.MergedInto != "" {
		return fmt.Sprintf("merged into %.60q", m.MergedInto)
	}
	return fmt.Sprintf("row %q", m.Key)
}
