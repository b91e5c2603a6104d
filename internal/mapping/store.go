// Package mapping reads, locks, edits, saves and walks the mapping table. It runs no hook and decides no
// outcome; the root package and migrate do.
package mapping

import (
	"errors"
	"sync"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// The root package exports and documents these.
var (
	ErrNotMigrated        = errors.New("integrations: the tables are not ready")
	ErrInvalidIntegration = errors.New("integrations: invalid integration")
	ErrModelChanged       = errors.New("integrations: the model has changed")
	ErrRowReplaced        = errors.New("integrations: another row has taken the mapped row's key")
)

// A Store is the plugin's two tables in one database. It registers as a plugin of its own, because GORM
// keeps the user's Plugin by value.
type Store struct {
	Integrations, Mappings dialect.Name
	MaxIDLength            int

	mappings     dialect.Table
	models       sync.Map // reflect.Type to *model.Model
	descriptions sync.Map // *model.Model to *description
	bindings     bindings
}

const pluginName = "integrations:mapping"

// NewStore returns a Store for tables of the given names.
func NewStore(d dialect.Dialect, integrations, mappings dialect.Name, maxIDLength int) *Store {
	return &Store{Integrations: integrations, Mappings: mappings, MaxIDLength: maxIDLength, mappings: newMappingTable(d, mappings)}
}

// StoreOf returns the Store of a database, or nil if the plugin is not registered.
func StoreOf(config *gorm.Config) *Store {
	s, _ := config.Plugins[pluginName].(*Store)
	return s
}

// Name implements [gorm.Plugin].
func (*Store) Name() string { return pluginName }

// Initialize implements [gorm.Plugin].
func (*Store) Initialize(*gorm.DB) error { return nil }

// WriteTx is [conn.Conn.WriteTx], with a clear error if the mapping table is missing.
func WriteTx(c *conn.Conn, isolation dialect.Isolation, fn func() error) error {
	err := c.WriteTx(isolation, fn)
	if errors.Is(err, conn.ErrNoWriteLock) && c.Classify(err) != dialect.Contention {
		if missing := CheckFormat(c); errors.Is(missing, ErrNotMigrated) {
			return missing
		}
	}
	return err
}
