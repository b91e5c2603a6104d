package integrations

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/locker"
)

// Plugin is the configuration to give to db.Use, by value or by pointer. The zero value works.
// Later changes to it have no effect.
type Plugin struct {
	// Locker queues upserts of one external ID, so that they do not each hold a database connection while
	// they wait. Correctness does not depend on it. The default covers one process; redislock covers many.
	Locker locker.Locker
	// LockTTL is how long a lock lasts if its holder never releases it. The default is 10 seconds.
	LockTTL time.Duration
	// LockWait is how long an upsert waits for the lock before it returns [ErrLockTimeout]. The default is
	// 10 seconds.
	LockWait time.Duration
	// Collation is that of internal_id on MySQL and MariaDB, for joining it to keys of your own. The
	// default is utf8mb4_bin. External IDs are compared exactly whatever it is. Other databases ignore it.
	Collation string
	// MaxExternalIDLength is in characters. The default is 500. No ID may exceed 2,000 bytes.
	MaxExternalIDLength int
}

const defaultMaxIDLength = 500

var plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// Name implements [gorm.Plugin].
func (Plugin) Name() string { return "integrations" }

// Initialize implements [gorm.Plugin]. It does not touch the database.
func (p Plugin) Initialize(db *gorm.DB) error {
	if err := p.validate(); err != nil {
		return err
	}
	d, err := conn.DialectOf(db)
	if err != nil {
		return err
	}
	integrations, mappings, err := prepareModels(db, d.Types(p.Collation))
	if err != nil {
		return err
	}
	// GORM initializes every plugin again on each handle that dbresolver opens, and those share db.Plugins.
	s := mapping.StoreOf(db.Config)
	if s == nil {
		s = mapping.NewStore(d, integrations, mappings, cmp.Or(p.MaxExternalIDLength, defaultMaxIDLength))
		if err := errors.Join(db.Use(s), db.Use(conn.NewDatabase(d, mappings)), db.Use(newLocks(p))); err != nil {
			return err
		}
	}
	keepType, err := keepInternalIDType(db)
	if err != nil {
		return err
	}
	deletes := db.Callback().Delete()
	return errors.Join(
		deletes.Replace("gorm:delete", deleteWithMappings(s, deletes.Get("gorm:delete"))),
		db.Callback().Row().Before("gorm:row").Register("integrations:guard_auto_migrate", guardAutoMigrate(s)),
		db.Callback().Row().Before("gorm:row").Register("integrations:keep_internal_id_type", keepType),
	)
}

func (p Plugin) validate() error {
	switch {
	case p.LockTTL < 0 || p.LockWait < 0:
		return fmt.Errorf("%w: LockTTL (%v) and LockWait (%v) cannot be negative", ErrInvalidOption, p.LockTTL, p.LockWait)
	case p.MaxExternalIDLength < 0 || p.MaxExternalIDLength > mapping.MaxIDBytes:
		return fmt.Errorf("%w: MaxExternalIDLength is %d, and must be from 1 to %d", ErrInvalidOption, p.MaxExternalIDLength, mapping.MaxIDBytes)
	case p.Collation != "" && !plainName.MatchString(p.Collation):
		return fmt.Errorf("%w: the collation %.70q is not a plain name such as utf8mb4_general_ci", ErrInvalidOption, p.Collation)
	}
	return nil
}
