package integrations

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// Test for these with [errors.Is]. A look-up that finds nothing returns [gorm.ErrRecordNotFound].
var (
	// ErrMappingAlreadyClaimed means that the external ID belongs to another row. See [ClaimError].
	ErrMappingAlreadyClaimed = errors.New("integrations: the external ID is already mapped")
	// ErrLockTimeout means that another upsert held the external ID's lock for longer than [Plugin.LockWait].
	ErrLockTimeout = errors.New("integrations: timed out waiting for the lock")
	// ErrAmbiguousMatch means that [AdoptBy] matched more than one row.
	ErrAmbiguousMatch = errors.New("integrations: several rows match")
	// ErrRowHidden means that conditions, a callback, row-level security or a view may be hiding a mapped row, or
	// would hide a written one. It is also [ErrInvalidDB].
	ErrRowHidden = table.ErrRowHidden
	// ErrRowReplaced means that a mapped row is gone and a later one has its key. A claim or an unmap settles it.
	ErrRowReplaced = mapping.ErrRowReplaced
	// ErrModelChanged means that a model's key, table or type is not the one that its mappings were made for.
	ErrModelChanged = mapping.ErrModelChanged
	// ErrMissingReference means that a related ID has no row, and that no record of the call gives it one.
	ErrMissingReference = errors.New("integrations: a related record is missing")
	// ErrSweepRefused means that a sweep would delete more than looks right, and has deleted nothing. See [MaxDeleted].
	ErrSweepRefused = errors.New("integrations: the sweep was refused")
	// ErrRetryTransaction means that the caller's transaction met a deadlock, a serialization failure or a
	// busy SQLite file. Roll it back and run it again.
	ErrRetryTransaction = conn.ErrRetryTransaction
	// ErrReentrantWrite means that a hook tried to write the external ID whose write ran the hook.
	ErrReentrantWrite = errors.New("integrations: a hook cannot write the external ID that is being written")

	// ErrInvalidExternalID means that an ID is empty, too long, not UTF-8, or holds NUL.
	ErrInvalidExternalID = mapping.ErrInvalidExternalID
	// ErrInvalidModel means that a row or model has the wrong type, no table, or no usable primary key.
	ErrInvalidModel = model.ErrInvalidModel
	// ErrInvalidField means that a field list is empty or names something that cannot be synced.
	ErrInvalidField = model.ErrInvalidField
	// ErrInvalidOption means that an option or version is out of range, contradicts another, or does not
	// apply to the call.
	ErrInvalidOption = errors.New("integrations: invalid option")
	// ErrInvalidIntegration means that an integration is nil, unsaved, deleted or from another database, or that
	// its names cannot be stored.
	ErrInvalidIntegration = mapping.ErrInvalidIntegration
	// ErrInvalidDB means that the call cannot use the *gorm.DB, as when a write is given one with Select.
	ErrInvalidDB = conn.ErrInvalidDB
	// ErrBatchTooLarge means that a batch has more than [MaxBatchSize] records.
	ErrBatchTooLarge = errors.New("integrations: the batch is too large")

	// ErrPluginNotRegistered means that the database was not given to db.Use with a [Plugin].
	ErrPluginNotRegistered = conn.ErrPluginNotRegistered
	// ErrNotMigrated means that the plugin's tables are missing or have another shape.
	ErrNotMigrated = mapping.ErrNotMigrated
)

// A ClaimError says which row holds an external ID. It is [ErrMappingAlreadyClaimed].
type ClaimError struct {
	ExternalID  string
	Type        string // the model's mapping type
	ClaimedBy   string // the key of the row that has the ID
	RequestedBy string // the key of the row that asked for it
}

func (e *ClaimError) Error() string {
	return fmt.Sprintf("integrations: external ID %q is already mapped to %s %s; use RemapExternalID to move it",
		e.ExternalID, printable(e.Type), printable(e.ClaimedBy))
}

// Unwrap returns [ErrMappingAlreadyClaimed].
func (*ClaimError) Unwrap() error { return ErrMappingAlreadyClaimed }

// printable quotes text only if it has characters that a terminal or a log would act on.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// A RecordError blames one record of a batch.
type RecordError struct {
	Index      int // in the batch
	ExternalID string
	Err        error
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("integrations: record %d (external ID %.60q): %s",
		e.Index, e.ExternalID, strings.TrimPrefix(fmt.Sprint(e.Err), "integrations: "))
}

// Unwrap returns the cause.
func (e *RecordError) Unwrap() error { return e.Err }
