package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// Register accepts a model as it now is, for every integration, after a write has returned
// [integrations.ErrModelChanged]. It moves no mapping, so call it only if internal_id holds the keys of this
// table as the model now spells them, or if the type really is new.
//
// Where each tenant has a schema, it leaves alone the integrations that are recorded for another tenant's table.
func Register(ctx context.Context, db *gorm.DB, model any) error {
	c, err := conn.OpenForWholeDatabase(ctx, db)
	if err != nil {
		return err
	}
	scope, records, err := mapping.Describe(c, model)
	if err != nil {
		return err
	}
	return mapping.WriteTx(c, dialect.ReadCommitted, func() error {
		return editRecords(scope, records, func(id uint64, models mapping.RecordedModels) error { return scope.Of(id).Accept(models) })
	})
}

// editRecords lets edit change the recorded models of each integration.
func editRecords(scope *mapping.Scope, records map[uint64]mapping.RecordedModels, edit func(uint64, mapping.RecordedModels) error) error {
	for _, id := range slices.Sorted(maps.Keys(records)) {
		_, err := scope.Of(id).EditRecords(dialect.ForUpdate, func(models mapping.RecordedModels) error { return edit(id, models) })
		if err != nil {
			return err
		}
	}
	return nil
}

// moveRecords gives the new name of a type the old one's records. They keep their key, so that a write still
// notices if the model's has changed too.
func moveRecords(from, to *mapping.Scope, records map[uint64]mapping.RecordedModels) error {
	return editRecords(to, records, func(id uint64, models mapping.RecordedModels) error {
		old, isRecorded := models[from.Type]
		mapped, err := from.Of(id).HasMappings()
		if err != nil {
			return err
		}
		delete(models, from.Type)
		if !mapped || !isRecorded && to.Table.Model == nil {
			return nil
		}
		moved := to.Record()
		if to.Table.Facts.HasTwins { // this connection's table may be another tenant's
			moved.Schema = old.Schema
		}
		if isRecorded {
			moved.Layout = old.Layout
		}
		models[to.Type] = moved
		return nil
	})
}

// checkNotMistyped is for a rename that found nothing to move. That is no mistake if it has been done before.
func checkNotMistyped(from string, to *mapping.Scope, records map[uint64]mapping.RecordedModels) error {
	types, err := to.Types()
	if err != nil || slices.Contains(types, to.Type) {
		return err
	}
	var lost []string
	for _, mappingType := range types {
		hasTable, err := to.OfType(mappingType).HasTable(records)
		if err != nil {
			return err
		}
		if !hasTable {
			lost = append(lost, quoteType(mappingType))
		}
	}
	if lost == nil {
		return nil
	}
	return fmt.Errorf("%w: no mapping has the type %s; the types that name no table are %s", ErrRefused, quoteType(from), strings.Join(lost, ", "))
}

// quoteType leaves the backslashes of a PHP class as they are, so that the name can be copied.
func quoteType(name string) string { return fmt.Sprintf("%#q", name) }
