package mapping

import (
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// DeleteIntegrations runs a DELETE on the integrations table and, in the same transaction, deletes the
// mappings of the integrations that went. Comparing the IDs before and after serves any form of DELETE.
//
// lock is [dialect.Latest] in a transaction whose snapshot may be old.
func DeleteIntegrations(c *conn.Conn, lock dialect.Lock, run func(tx gorm.ConnPool) error) error {
	s := StoreOf(c.Config())
	return WriteTx(c, dialect.ReadCommitted, func() error {
		before, err := s.integrationIDs(c, lock)
		if err != nil {
			return err
		}
		if err := run(c.Statement().Statement.ConnPool); err != nil {
			return err
		}
		after, err := s.integrationIDs(c, lock)
		if err != nil {
			return err
		}
		for _, id := range before {
			if _, kept := slices.BinarySearch(after, id); kept {
				continue
			}
			if err := s.deleteMappings(c, id, lock); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) integrationIDs(c *conn.Conn, lock dialect.Lock) (ids []uint64, err error) {
	var id uint64
	err = c.Query(dialect.SQL{"SELECT id FROM ", s.Integrations.Quoted(c.Dialect), " ORDER BY id", c.LockClause(lock)}, func() error {
		ids = append(ids, id)
		return nil
	}, &id)
	return ids, err
}

// deleteMappings deletes by whole keys. On InnoDB, a DELETE of the range would also lock the gaps around it, or
// the whole table, and so stall other integrations' creates.
func (s *Store) deleteMappings(c *conn.Conn, integrationID uint64, lock dialect.Lock) error {
	var id, mappingType string
	for {
		ids, types := dialect.Values{Column: keyColumns[1]}, dialect.Values{Column: keyColumns[2]}
		err := c.Query(dialect.SQL{
			"SELECT external_id, internal_type FROM ", s.mappings.Name, " WHERE integration_id = ", dialect.Bind(integrationID),
			" AND external_id >= ", dialect.Bind(id), " ORDER BY external_id", c.Dialect.Page(conn.ChunkSize), c.LockClause(lock),
		}, func() error {
			ids.Each, types.Each = append(ids.Each, id), append(types.Each, mappingType)
			return nil
		}, &id, &mappingType)
		if err != nil || len(ids.Each) == 0 {
			return err
		}
		key := []dialect.Values{repeated(keyColumns[0], integrationID, len(ids.Each)), ids, types}
		deleted, err := c.Exec(c.Dialect.Delete(&s.mappings, key))
		if err != nil || deleted == 0 {
			return err
		}
	}
}
