package mapping

import (
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ErrUnsavedIntegration is the error for a nil or zero integration.
var ErrUnsavedIntegration = fmt.Errorf("%w: it is nil or unsaved; get one from FindOrCreate", ErrInvalidIntegration)

// DeleteIntegrations runs a DELETE on the integrations table and, in the same transaction, deletes the
// mappings of the integrations that went. Comparing the IDs before and after serves any form of DELETE.
func DeleteIntegrations(c *conn.Conn, run func(tx gorm.ConnPool) error) error {
	s := StoreOf(c.Config())
	return WriteTx(c, dialect.ReadCommitted, func() error {
		before, err := s.integrationIDs(c)
		if err != nil {
			return err
		}
		if err := run(c.Statement().Statement.ConnPool); err != nil {
			return err
		}
		after, err := s.integrationIDs(c)
		if err != nil {
			return err
		}
		gone := slices.DeleteFunc(before, func(id uint64) bool {
			_, kept := slices.BinarySearch(after, id)
			return kept
		})
		for chunk := range slices.Chunk(gone, conn.ChunkSize) {
			if _, err := c.Exec(dialect.SQL{"DELETE FROM ", s.mappings.Name, " WHERE integration_id IN (", dialect.BindAll(chunk), ")"}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) integrationIDs(c *conn.Conn) (ids []uint64, err error) {
	var id uint64
	err = c.Query(dialect.SQL{"SELECT id FROM ", s.Integrations.Quoted(c.Dialect), " ORDER BY id", c.LockClause(dialect.Latest)}, func() error {
		ids = append(ids, id)
		return nil
	}, &id)
	return ids, err
}
