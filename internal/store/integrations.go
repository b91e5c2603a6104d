package store

import (
	"fmt"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ErrUnsavedIntegration is the error for a nil or zero integration.
var ErrUnsavedIntegration = fmt.Errorf("%w: it is nil or unsaved; get one from FindOrCreate", ErrInvalidIntegration)

// Latest returns a statement that sees rows committed since its transaction began.
func (s *Session) Latest() *gorm.DB {
	if s.Traits.Latest == "" {
		return s.DB()
	}
	return s.DB().Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
}

// DeleteIntegrations runs a DELETE on the integrations table and, in the same transaction, deletes the
// mappings of the integrations that went. Comparing the IDs before and after serves any form of DELETE.
func (s *Session) DeleteIntegrations(run func(tx gorm.ConnPool) error) error {
	return s.Transact(func(tx *Session) error {
		before, err := tx.integrationIDs()
		if err != nil {
			return err
		}
		if err := run(tx.base.Statement.ConnPool); err != nil {
			return err
		}
		after, err := tx.integrationIDs()
		if err != nil {
			return err
		}
		gone := slices.DeleteFunc(before, func(id uint64) bool {
			_, kept := slices.BinarySearch(after, id)
			return kept
		})
		for chunk := range slices.Chunk(gone, ChunkSize) {
			if _, err := tx.Exec(dialect.SQL{"DELETE FROM ", s.mappings, " WHERE integration_id IN (", dialect.BindAll(chunk), ")"}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Session) integrationIDs() (ids []uint64, err error) {
	var id uint64
	err = s.Query(dialect.SQL{"SELECT id FROM ", s.Integrations.Quoted(s.Dialect), " ORDER BY id", s.Traits.Latest}, func() error {
		ids = append(ids, id)
		return nil
	}, &id)
	return ids, err
}
