package integrations

import (
	"cmp"
	"context"
	"iter"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A tableBinder opens a connection, and returns the scope of a call that covers a whole table.
type tableBinder func() (*mapping.Scope, error)

// bindEvery binds the mappings of every integration.
func bindEvery(ctx context.Context, db *gorm.DB, open opener, model any, purpose mapping.Purpose) tableBinder {
	return func() (*mapping.Scope, error) {
		c, err := open(ctx, db)
		if err != nil {
			return nil, err
		}
		return mapping.BindTable(c, mapping.Identity{}, model, purpose)
	}
}

// bindOne binds the mappings of this integration.
func (in *Integration) bindOne(ctx context.Context, db *gorm.DB, open opener, model any, purpose mapping.Purpose) tableBinder {
	return func() (*mapping.Scope, error) {
		c, err := in.open(ctx, db, open)
		if err != nil {
			return nil, err
		}
		return mapping.BindTable(c, in.identity(), model, purpose)
	}
}

// scan turns the pages of a walk into single results. Nothing happens until the caller ranges over them.
func scan[Raw, Item any](
	bind tableBinder, walk func(*mapping.Scope) iter.Seq2[[]Raw, error], convert func(*mapping.Scope, Raw) (Item, bool),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var none Item
		scope, err := bind()
		if err != nil {
			yield(none, err)
			return
		}
		for page, err := range walk(scope) {
			for _, raw := range page {
				err = cmp.Or(err, scope.Conn().Ctx.Err())
				if err != nil {
					break
				}
				if item, wanted := convert(scope, raw); wanted && !yield(item, nil) {
					return
				}
			}
			if err != nil {
				yield(none, err)
				return
			}
		}
	}
}

// everyMapping converts a live mapping for a scan that leaves none out.
func everyMapping(scope *mapping.Scope, m mapping.Stored) (IntegrationMapping, bool) {
	return IntegrationMapping{
		IntegrationID: m.IntegrationID, ExternalID: m.ExternalID, InternalType: scope.Type, InternalID: m.Key,
		Version: nilIfZero(m.Version), CreatedAt: m.CreatedAt.Time, UpdatedAt: m.UpdatedAt.Time,
		RowCreatedAt: nilIfZero(m.RowCreatedAt), Patches: nilIfZero(m.Patches), Sweep: nilIfZero(m.Sweep),
	}, true
}

func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return new(value)
}
