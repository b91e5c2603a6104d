package mapping

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// An Identity tells an integration from one that has its ID in another database.
type Identity struct {
	ID             uint64
	Provider, Name string
	CreatedAt      int64 // in microseconds, or 0 if it is not known
}

// NewIdentity returns the identity of an integration.
func NewIdentity(id uint64, provider, name string, createdAt time.Time) Identity {
	in := Identity{ID: id, Provider: provider, Name: name}
	if !createdAt.IsZero() {
		in.CreatedAt = createdAt.UnixMicro()
	}
	return in
}

// is reports whether a caller's integration is the stored one. It may have been renamed since, and the
// caller may have given only its ID.
func (given Identity) is(stored Identity) bool {
	if given.Provider != "" && given.Provider != stored.Provider {
		return false
	}
	if given.CreatedAt != 0 && stored.CreatedAt != 0 {
		return max(given.CreatedAt-stored.CreatedAt, stored.CreatedAt-given.CreatedAt) <= 1 // the column rounds
	}
	return given.Name == "" || given.Name == stored.Name
}

// A binding is a model that has been checked against an integration's record of it.
type binding struct {
	described *description
	revision  int64 // of the integration's records, or 0 if they do not have the model as it is
	// isOwnSchema is, where each tenant has a schema, the condition that a connection is in the integration's.
	isOwnSchema dialect.SQL
	otherTypes  []string // that the integration has recorded for the table
}

func (s *Scope) newBinding(models RecordedModels, revision int64) binding {
	b := binding{described: s.described, revision: revision}
	for mappingType, recorded := range models {
		if mappingType != s.Type && s.hasTableOf(recorded) {
			b.otherTypes = append(b.otherTypes, mappingType)
		}
	}
	slices.Sort(b.otherTypes)
	if name := s.Table.Name(); s.Table.Facts.HasTwins && name.Schema == "" && revision != 0 {
		b.isOwnSchema = s.conn.Dialect.LeadsTo(name, s.Table.Facts.Schema)
	}
	return b
}

// boundScope returns the scope of a binding.
func (s *Store) boundScope(c *conn.Conn, integrationID uint64, b binding) *Scope {
	scope := s.newScope(c, integrationID, b.described)
	scope.isOwnSchema, scope.otherTypes = b.isOwnSchema, b.otherTypes
	return scope
}

type bindingKey struct {
	integration Identity
	model       *model.Model
}

// bindings is a cache that starts again when it is full.
type bindings struct {
	byKey sync.Map
	size  atomic.Int64
}

const maxBindings = 100_000

func (b *bindings) load(key bindingKey) binding {
	cached, _ := b.byKey.Load(key)
	found, _ := cached.(binding)
	return found
}

func (b *bindings) store(key bindingKey, value binding) {
	if _, replaced := b.byKey.Swap(key, value); !replaced && b.size.Add(1) > maxBindings {
		b.byKey.Clear()
		b.size.Store(0)
	}
}

// BindForRead returns the scope of an integration and a model, for a look-up.
func BindForRead(c *conn.Conn, in Identity, m *model.Model) (*Scope, error) {
	store, key := StoreOf(c.Config()), bindingKey{in, m}
	known := store.bindings.load(key)
	if known.described.isCurrent(c) {
		return store.boundScope(c, in.ID, known), nil
	}
	s, stored, err := store.bindAfresh(c, key, known)
	if err != nil {
		return nil, err
	}
	known = binding{described: s.described}
	if stored != nil { // one that is gone has no mappings
		recorded, isRecorded := stored.models[s.Type]
		if isRecorded {
			if err := s.checkRecorded(recorded); err != nil {
				return nil, err
			}
		}
		if isRecorded && s.isRecordedAs(recorded) && in.is(stored.Identity) {
			known = s.newBinding(stored.models, stored.revision)
		}
	}
	store.bindings.store(key, known)
	return s, nil
}

// BindForWrite is BindForRead for a write. It makes sure that the integration exists, and records the model
// at its first write. What it knows from earlier calls is checked by the scope's first [Scope.ReadWithRows] or
// [Scope.Check], which must come before anything is written.
func BindForWrite(c *conn.Conn, in Identity, m *model.Model) (*Scope, error) {
	store, key := StoreOf(c.Config()), bindingKey{in, m}
	known := store.bindings.load(key)
	if known.revision != 0 && known.described.isCurrent(c) {
		s := store.boundScope(c, in.ID, known)
		s.guard = dialect.SQL{
			guardAlias + ".id = ", c.Dialect.BindUnplanned(in.ID), " AND " + guardAlias + ".models_revision = ", c.Dialect.BindUnplanned(known.revision),
			" AND ", known.described.unaltered,
		}
		return s, nil
	}
	return store.bindAndRecord(c, key, known)
}

func (s *Store) bindAndRecord(c *conn.Conn, key bindingKey, known binding) (*Scope, error) {
	scope, stored, err := s.bindAfresh(c, key, known)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return nil, goneError(key.integration.ID)
	}
	if scope.Table.Facts.LacksTransactions || scope.described.internalID.Table.LacksTransactions {
		return nil, fmt.Errorf("%w: %q or %q has an engine with no transactions, so a failed write could not be undone; use InnoDB",
			model.ErrInvalidModel, scope.Table.Name(), s.Mappings)
	}
	revision, err := scope.checkAndRecord(stored)
	if err != nil {
		return nil, err
	}
	known = scope.newBinding(stored.models, revision)
	s.bindings.store(key, known)
	return s.boundScope(c, key.integration.ID, known), nil
}

// bindAfresh returns a scope with its integration as it is stored, or with nil if that is gone.
func (s *Store) bindAfresh(c *conn.Conn, key bindingKey, known binding) (*Scope, *storedIntegration, error) {
	d := s.lastDescription(key.model)
	unaltered := always
	var err error
	if d.isCurrent(c) {
		unaltered = d.unaltered // another tenant's connection may have described another table
	} else if d, err = s.describeModel(c, key.model, known.described, d); err != nil {
		return nil, nil, err
	}
	stored, err := s.readIntegration(c, key.integration, unaltered)
	if err == nil && stored != nil && !stored.meets {
		d, err = s.describeModel(c, key.model, known.described)
	}
	if err != nil {
		return nil, nil, err
	}
	return s.newScope(c, key.integration.ID, d), stored, nil
}

const guardAlias = "_integrations_owner"

// Check is for a write that does not start with [Scope.ReadWithRows]. It returns [table.ErrRunAgain] if the
// table or the integration is no longer as it was bound, and it learns whether the table is filtered.
func (s *Scope) Check() error {
	if s.checked {
		return nil
	}
	return s.readWithRows(NewEntries([]string{""}), dialect.NoLock) // no mapping has that ID
}

// checkIntegrationExists is for a write that has lost a mapping which it saw a moment ago.
func (s *Scope) checkIntegrationExists() error {
	stored, err := s.store.readIntegration(s.conn, Identity{ID: s.IntegrationID}, always)
	if err == nil && stored == nil {
		return goneError(s.IntegrationID)
	}
	return err
}

func goneError(id uint64) error {
	return fmt.Errorf("%w: integration %d has been deleted, or is from another database; get one from FindOrCreate", ErrInvalidIntegration, id)
}
