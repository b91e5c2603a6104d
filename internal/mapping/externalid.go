package mapping

import (
	"errors"
	"fmt"

	"github.com/gorm-integrations/integrations/internal/keytext"
)

// MaxIDBytes is the size of external_id on InnoDB, and so the limit everywhere.
const MaxIDBytes = 2000

// ErrInvalidExternalID is exported and documented by the root package.
var ErrInvalidExternalID = errors.New("integrations: invalid external ID")

// CheckID refuses an external ID that may not be written.
func (s *Store) CheckID(id string) error {
	flaw := keytext.Flaw(id, s.MaxIDLength)
	if flaw == "" && len(id) > MaxIDBytes {
		flaw = fmt.Sprintf("is too long: over %d bytes", MaxIDBytes)
	}
	if flaw != "" {
		return fmt.Errorf("%w: %.60q %s", ErrInvalidExternalID, id, flaw)
	}
	return nil
}

// Storable reports whether id could be in the table, under any configured limit.
func Storable(id string) bool { return len(id) <= MaxIDBytes && keytext.Flaw(id, MaxIDBytes) == "" }
