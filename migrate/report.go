package migrate

import "strconv"

// A BackfillReport counts rows. Each of Rows is in exactly one of the other counts.
type BackfillReport struct {
	Rows          int64
	Mapped        int64 // by this run, or would be under [DryRun]
	AlreadyMapped int64

	// The rows left unmapped, by [ProblemKind].
	Empty, Duplicate, Invalid, Claimed int64
	// Problems lists the first 100 of them that are not [Empty]. [OnProblem] gets them all.
	Problems []Problem
}

const maxProblems = 100

// A Problem is a row that Backfill left unmapped.
type Problem struct {
	Kind       ProblemKind
	Key        string // the row's
	ExternalID string
	ClaimedBy  string // for [Claimed], the key that the mapping holds; empty if the record was deleted for good
}

// A ProblemKind is why a row was left unmapped.
type ProblemKind int

// The kinds of problem.
const (
	Empty     ProblemKind = iota + 1 // the column is NULL, "" or 0
	Duplicate                        // another row has the same ID, so neither is mapped
	Invalid                          // the ID or the row's key is too long, not UTF-8, or holds NUL
	Claimed                          // the ID is mapped to another row, or is a tombstone
)

// String returns the kind in lower case.
func (k ProblemKind) String() string {
	if k < Empty || k > Claimed {
		return "ProblemKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"empty", "duplicate", "invalid", "claimed"}[k-Empty]
}

func (r *BackfillReport) add(p Problem) {
	*[...]*int64{&r.Empty, &r.Duplicate, &r.Invalid, &r.Claimed}[p.Kind-Empty]++
	if p.Kind != Empty && len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, p)
	}
}
