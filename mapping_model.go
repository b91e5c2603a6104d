package integrations

import (
	"fmt"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// An IntegrationMapping ties one external ID to one row. Give it to AutoMigrate, and query it freely.
// Leave the writing to the plugin, except to purge tombstones.
type IntegrationMapping struct {
	IntegrationID uint64 `gorm:"primaryKey;autoIncrement:false;not null"`
	// ExternalID is the provider's ID, compared byte for byte.
	ExternalID string `gorm:"primaryKey;not null;type:varchar(2000) /*! CHARACTER SET binary */"`
	// InternalType is the model's table name, or what its MappingType() string method returns.
	InternalType string `gorm:"primaryKey;not null;type:varchar(255) /*! CHARACTER SET binary */;index:,composite:row,priority:2"`
	// InternalID is the row's primary key as text. It is empty in a tombstone that has no row.
	InternalID string `gorm:"not null;size:255;index:,composite:row,priority:1"`
	// Version is the highest version applied, or nil.
	Version *int64
	// TombstonedAt is when the record was deleted, or nil. Only a mapping in which it is nil is live.
	TombstonedAt *time.Time `gorm:"precision:6;index:,composite:row,priority:3"`
	CreatedAt    time.Time  `gorm:"precision:6"`
	UpdatedAt    time.Time  `gorm:"precision:6"`

	// RowCreatedAt is the row's creation time in microseconds, which tells it from a later row with its key.
	RowCreatedAt *int64
	// TombstoneReason is nil after a delete, and otherwise "unlisted", "lost" or "merged".
	TombstoneReason *string `gorm:"size:16"`
	// MergedInto is the external ID that this one was merged into, or nil.
	MergedInto *string `gorm:"type:varchar(2000) /*! CHARACTER SET binary */"`
	// Patches holds, as JSON, the versions of the fields that patches have set.
	Patches *string
	// Sweep is the mark of a sweep that has yet to see the record, or nil.
	Sweep *int64
}

// prepareModels gives the plugin's two models this database's column types, and returns their table names.
// It edits GORM's parsed schemas, which belong to db alone, so that the fields can be plain strings.
// The tags stand in where the plugin is not registered, and keep IDs exact there too.
func prepareModels(db *gorm.DB, types dialect.Types) (integrations, mappings dialect.Name, err error) {
	byColumn := types.ByColumn()
	var tables [2]dialect.Name
	for i, model := range []any{&Integration{}, &IntegrationMapping{}} {
		stmt := gorm.Statement{DB: db}
		if err := stmt.Parse(model); err != nil {
			return integrations, mappings, err
		}
		for _, f := range stmt.Schema.Fields {
			if usual := (schema.NamingStrategy{}).ColumnName("", f.Name); f.DBName != usual {
				return integrations, mappings, fmt.Errorf("%w: its naming strategy calls the plugin's column %s %q; it may rename only the tables",
					ErrInvalidDB, usual, f.DBName)
			}
			if columnType, ok := byColumn[f.DBName]; ok {
				f.DataType, f.Size, f.Precision = schema.DataType(columnType), 0, 0
				f.TagSettings["TYPE"] = columnType
			}
		}
		tables[i] = dialect.ParseName(stmt.Schema.Table)
	}
	return tables[0], tables[1], nil
}

// keepInternalIDType returns a callback that gives internal_id its type back. When GORM parses a model that
// has mappings as a polymorphic association, it gives that field the type of the model's key. AutoMigrate
// parses its models first, and then runs this callback as it asks whether each table exists.
func keepInternalIDType(db *gorm.DB) (func(*gorm.DB), error) {
	stmt := gorm.Statement{DB: db}
	if err := stmt.Parse(&IntegrationMapping{}); err != nil {
		return nil, err
	}
	f := stmt.Schema.FieldsByName["InternalID"]
	dataType, gormDataType, size := f.DataType, f.GORMDataType, f.Size
	var mu sync.Mutex
	return func(*gorm.DB) {
		mu.Lock()
		defer mu.Unlock()
		if f.DataType != dataType || f.GORMDataType != gormDataType || f.Size != size {
			f.DataType, f.GORMDataType, f.Size = dataType, gormDataType, size
		}
	}, nil
}

// guardAutoMigrate stops AutoMigrate before it alters tables that the Laravel package made, which on SQLite
// it would drop and remake.
func guardAutoMigrate(store *mapping.Store) func(*gorm.DB) {
	return func(db *gorm.DB) {
		stmt := db.Statement
		ours := stmt.Table == store.Mappings.Table || stmt.Table == store.Integrations.Table
		if !ours || !conn.IsMigratorProbe(stmt) || db.Error != nil || db.DryRun {
			return
		}
		c, err := conn.Open(stmt.Context, db.Session(&gorm.Session{NewDB: true}))
		if err == nil {
			err = mapping.CheckAlterable(c)
		}
		_ = db.AddError(err)
	}
}
