package integrations

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// An Integration is one account at one provider. Each has external IDs of its own. Its methods do not
// change it, and are safe for concurrent use.
//
// Deleting an Integration with GORM's Delete, in any form, deletes its mappings and none of your rows.
// A write through the deleted value is [ErrInvalidIntegration].
type Integration struct {
	ID        uint64    `gorm:"primaryKey"`
	Provider  string    `gorm:"not null;size:255;uniqueIndex:,composite:provider_name"`
	Name      string    `gorm:"not null;size:255;uniqueIndex:,composite:provider_name"`
	CreatedAt time.Time `gorm:"precision:6"`
	UpdatedAt time.Time `gorm:"precision:6"`

	// These two only give AutoMigrate the columns in which the plugin records the integration's models. GORM
	// neither reads nor writes them, so saving an old copy of an Integration cannot undo a record.
	Models         string `gorm:"->:false;<-:false" json:"-"`
	ModelsRevision int64  `gorm:"->:false;<-:false" json:"-"`
}

const maxNameLength = 255

// FindOrCreate returns the integration with this provider and name, creating it if there is none. Any
// number of processes may call it at once. Names are compared exactly.
func FindOrCreate(ctx context.Context, db *gorm.DB, provider, name string) (*Integration, error) {
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, part := range [][2]string{{"provider", provider}, {"name", name}} {
		flaw := keytext.Flaw(part[1], maxNameLength)
		if strings.HasSuffix(part[1], " ") {
			flaw = "ends in a space, which some databases ignore"
		}
		if flaw != "" {
			return nil, fmt.Errorf("%w: the %s %.60q %s", ErrInvalidIntegration, part[0], part[1], flaw)
		}
	}
	var found []*Integration
	find := func(db *gorm.DB) error {
		return db.Where("provider = ? AND name = ?", provider, name).Find(&found).Error
	}
	// In a transaction, reading first could leave SQLite unable to write.
	if !c.InTransaction() && mapping.CheckFormat(c) == nil {
		err = find(c.Statement())
	}
	if err == nil && len(found) == 0 {
		err = mapping.WriteTx(c, dialect.ReadCommitted, func() error {
			if err := mapping.CheckFormat(c); err != nil {
				return err
			}
			made := &Integration{Provider: provider, Name: name}
			if err := c.Statement().Clauses(clause.OnConflict{DoNothing: true}).Create(made).Error; err != nil {
				return err
			}
			if made.ID != 0 {
				if err := mapping.CheckIDIsUnused(c, made.ID); err != nil {
					return err
				}
			}
			return find(c.LatestStatement())
		})
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(found, func(in *Integration) bool { return in.Provider == provider && in.Name == name })
	if at < 0 && len(found) > 0 && strings.TrimRight(found[0].Provider, " ") == provider && strings.TrimRight(found[0].Name, " ") == name {
		return nil, fmt.Errorf("%w: integration %d is stored as %q of %q, and this database ignores a space at the end; remove the space in %s",
			ErrInvalidIntegration, found[0].ID, found[0].Name, found[0].Provider, mapping.StoreOf(c.Config()).Integrations)
	}
	if at < 0 {
		return nil, fmt.Errorf("%w: %s does not keep the name %q exactly; run migrate.Up", ErrNotMigrated, mapping.StoreOf(c.Config()).Integrations, name)
	}
	return found[at], nil
}

// open checks the receiver and starts a connection, with [conn.Open] or [conn.OpenToWrite].
func (in *Integration) open(ctx context.Context, db *gorm.DB, open opener) (*conn.Conn, error) {
	if in.identity().ID == 0 {
		return nil, mapping.ErrUnsavedIntegration
	}
	return open(ctx, db)
}

func (in *Integration) identity() mapping.Identity {
	if in == nil {
		return mapping.Identity{}
	}
	return mapping.NewIdentity(in.ID, in.Provider, in.Name, in.CreatedAt)
}

type opener func(context.Context, *gorm.DB) (*conn.Conn, error)
