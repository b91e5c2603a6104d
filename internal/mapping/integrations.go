package mapping

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// ErrUnsavedIntegration is the error for a nil or zero integration.
var ErrUnsavedIntegration = fmt.Errorf("%w: it is nil or unsaved; get one from FindOrCreate", ErrInvalidIntegration)

// A storedIntegration is a row of the integrations table.
type storedIntegration struct {
	Identity
	models   RecordedModels
	revision int64 // a random number that changes with models, and so is unlike that of any other integration
	meets    bool  // the condition that it was read with
}

// readIntegrations returns the integrations that a WHERE clause finds, with the value of a condition.
func (s *Store) readIntegrations(c *conn.Conn, where, condition dialect.SQL, lock dialect.Lock) (all []*storedIntegration, err error) {
	var (
		row       storedIntegration
		createdAt sql.NullTime
		models    sql.NullString
		revision  sql.NullInt64
	)
	err = c.Query(dialect.SQL{
		"SELECT id, provider, name, created_at, models, models_revision, COALESCE(", condition, ", false) FROM ", s.Integrations.Quoted(c.Dialect),
		" WHERE ", where, " ORDER BY id", c.LockClause(lock),
	}, func() error {
		found := row
		found.models, found.revision = RecordedModels{}, revision.Int64
		found.Identity = NewIdentity(row.ID, row.Provider, row.Name, createdAt.Time)
		all = append(all, &found)
		if err := json.Unmarshal([]byte(cmp.Or(models.String, "{}")), &found.models); err != nil || found.models == nil {
			return fmt.Errorf("%w: the column models of integration %d is not the plugin's JSON; set it to NULL", ErrInvalidIntegration, row.ID)
		}
		return nil
	}, &row.ID, &row.Provider, &row.Name, &createdAt, &models, &revision, &row.meets)
	return all, err
}

var always = dialect.SQL{"true"}

// readIntegration returns a caller's integration as it is stored, or nil if there is none with its ID.
func (s *Store) readIntegration(c *conn.Conn, in Identity, condition dialect.SQL) (*storedIntegration, error) {
	where := dialect.SQL{"id = ", dialect.Bind(in.ID)}
	found, err := s.readIntegrations(c, where, condition, dialect.NoLock)
	if err == nil && len(found) == 0 && c.IsWriting() && c.LockClause(dialect.Latest) != "" { // it may be newer than the snapshot
		found, err = s.readIntegrations(c, where, condition, dialect.Latest)
	}
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// A look-up may read a replica that was filled by other means, and that has only the names in common.
	namesake := !c.IsWriting() && in.Provider == found[0].Provider && in.Name == found[0].Name
	if !in.is(found[0].Identity) && !namesake {
		return nil, fmt.Errorf("%w: %q of %q is from another database, or an earlier one; here integration %d is %q of %q. Get one from FindOrCreate",
			ErrInvalidIntegration, in.Name, in.Provider, in.ID, found[0].Name, found[0].Provider)
	}
	return found[0], nil
}

// RecordsByIntegration returns the recorded models of every integration.
func RecordsByIntegration(c *conn.Conn) (map[uint64]RecordedModels, error) {
	all, err := StoreOf(c.Config()).readIntegrations(c, always, always, dialect.NoLock)
	records := make(map[uint64]RecordedModels, len(all))
	for _, in := range all {
		records[in.ID] = in.models
	}
	return records, err
}

// EditRecords locks the recorded models of the scope's integration in a transaction, lets edit change them,
// and saves them. It returns their revision, or 0 if it found no integration to lock.
func (s *Scope) EditRecords(lock dialect.Lock, edit func(RecordedModels) error) (revision int64, err error) {
	where := dialect.SQL{"id = ", dialect.Bind(s.IntegrationID)}
	found, err := s.store.readIntegrations(s.conn, where, always, lock)
	if err != nil || len(found) == 0 {
		return 0, err
	}
	models := maps.Clone(found[0].models)
	if err := edit(models); err != nil {
		return 0, err
	}
	if reflect.DeepEqual(models, found[0].models) && found[0].revision != 0 {
		return found[0].revision, nil
	}
	encoded, err := json.Marshal(models)
	if err != nil {
		return 0, err
	}
	revision = NewToken()
	_, err = s.conn.Exec(dialect.SQL{
		"UPDATE ", s.store.Integrations.Quoted(s.conn.Dialect), " SET models = ", dialect.Bind(string(encoded)),
		", models_revision = ", dialect.Bind(revision), " WHERE ", where,
	})
	return revision, err
}

// NewToken returns a positive number that no other process will pick.
func NewToken() int64 { return 1 + rand.Int64N(math.MaxInt64) } //nolint:gosec // It is no secret.

// CheckIDIsUnused returns an error if the ID of a new integration is that of one whose mappings were left behind.
func CheckIDIsUnused(c *conn.Conn, id uint64) error {
	mappings := StoreOf(c.Config()).Mappings
	var used bool
	err := c.Query(dialect.SQL{"SELECT true FROM ", mappings.Quoted(c.Dialect), " WHERE integration_id = ", dialect.Bind(id), " LIMIT 1"}, nil, &used)
	if err != nil || !used {
		return err
	}
	return fmt.Errorf("%w: it would get the ID %d, which mappings of a deleted integration still have; delete those from %s or, "+
		"if this is the same account, insert it with that ID", ErrInvalidIntegration, id, mappings)
}
