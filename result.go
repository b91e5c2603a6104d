package integrations

import "strconv"

// A Result says what became of a record.
type Result struct {
	Outcome Outcome
	// Changed holds, if the row existed, the Go names of the listed fields that differed from it, and
	// those of the associations that did. They were not written under [CreateOnly], or if the outcome is [Stale] or [Skipped].
	Changed []string
	// Related holds the results of the related records, by association. It is nil if the record is [Stale] or
	// [Skipped], or has none.
	Related map[string][]Result
	// Err is set only under [ContinueOnError]. It is a [*RecordError].
	Err error
}

// An Outcome is what a write did. The zero Outcome accompanies an error.
type Outcome int

// The outcomes.
const (
	Created   Outcome = iota + 1 // a row was made, for a new ID or for one whose row was gone
	Updated                      // the row's listed fields differed, and were written
	Unchanged                    // the row's listed fields were equal; it was not written
	Adopted                      // a row found by [AdoptBy] was mapped and updated
	Restored                     // a deleted record's row was brought back and updated
	Deleted                      // the row is deleted, and the mapping is a tombstone
	Stale                        // the mapping holds a later version; nothing was written
	Skipped                      // an option, or a soft delete by the application, ruled the write out
	Detached                     // the mapping is a tombstone, and the row stays, since another ID has it
)

var outcomeNames = [...]string{"Created", "Updated", "Unchanged", "Adopted", "Restored", "Deleted", "Stale", "Skipped", "Detached"}

// String returns the constant's name.
func (o Outcome) String() string {
	if o < Created || o > Detached {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return outcomeNames[o-Created]
}

// only returns the result of a batch of one as that of a single call, whose error needs no index.
func only(results []Result, err error) (Result, error) {
	if blamed, ok := err.(*RecordError); ok { //nolint:errorlint // One that a hook's error wraps is the hook's own.
		return Result{}, blamed.Err
	}
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}
