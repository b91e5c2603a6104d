package integrations

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// Resolve returns the row of externalID, or [gorm.ErrRecordNotFound]. See [Integration.ResolveMapping].
func Resolve[T any](ctx context.Context, db *gorm.DB, in *Integration, externalID string) (*T, error) {
	row := new(T)
	if err := in.ResolveMapping(ctx, db, externalID, row); err != nil {
		return nil, err
	}
	return row, nil
}

// ResolveMany returns the rows of externalIDs, by ID. See [Integration.ResolveMappings].
func ResolveMany[T any](ctx context.Context, db *gorm.DB, in *Integration, externalIDs []string) (map[string]*T, error) {
	entries, err := in.resolve(ctx, db, externalIDs, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	rows := make(map[string]*T, len(entries))
	for _, e := range entries {
		rows[e.ExternalID], _ = reflect.TypeAssert[*T](e.Row.Value.Addr())
	}
	return rows, nil
}

// ResolveMapping replaces *dest, a model, with the row of externalID. It returns [gorm.ErrRecordNotFound],
// and leaves dest alone, if the ID is not mapped or its row is deleted. A merged ID gives its survivor's row.
//
// Where, Preload, Joins, Select, Unscoped and Scopes on db apply to the row, and can only narrow the match.
func (in *Integration) ResolveMapping(ctx context.Context, db *gorm.DB, externalID string, dest any) error {
	row, err := model.Deref(dest)
	if err != nil {
		return err
	}
	entries, err := in.resolve(ctx, db, []string{externalID}, row.Type())
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return gorm.ErrRecordNotFound
	}
	row.Set(entries[0].Row.Value)
	return nil
}

// ResolveMappings replaces *dest, a map[string]*T, with the rows of externalIDs. An ID that
// [Integration.ResolveMapping] would not find is absent. It takes one query for each 500 IDs.
func (in *Integration) ResolveMappings(ctx context.Context, db *gorm.DB, externalIDs []string, dest any) error {
	pointer := reflect.ValueOf(dest)
	if pointer.Kind() != reflect.Pointer || pointer.Elem().Kind() != reflect.Map ||
		pointer.Type().Elem().Key() != reflect.TypeFor[string]() || pointer.Type().Elem().Elem().Kind() != reflect.Pointer {
		return fmt.Errorf("%w: dest must be a non-nil *map[string]*T, not %T", ErrInvalidModel, dest)
	}
	mapType := pointer.Type().Elem()
	entries, err := in.resolve(ctx, db, externalIDs, mapType.Elem().Elem())
	if err != nil {
		return err
	}
	rows := reflect.MakeMapWithSize(mapType, len(entries))
	for _, e := range entries {
		rows.SetMapIndex(reflect.ValueOf(&e.ExternalID).Elem(), e.Row.Value.Addr())
	}
	pointer.Elem().Set(rows)
	return nil
}

// resolve returns the entries that have a row.
func (in *Integration) resolve(ctx context.Context, db *gorm.DB, externalIDs []string, rowType reflect.Type) (found mapping.Entries, err error) {
	err = in.lookUp(ctx, db, rowType, func(scope *mapping.Scope) error {
		found = slices.DeleteFunc(mapping.NewEntries(externalIDs), func(e *mapping.Entry) bool { return !mapping.Storable(e.ExternalID) })
		read := func(entries mapping.Entries) error {
			if err := checkRead(scope, entries); err != nil {
				return err
			}
			return scope.Resolve(entries)
		}
		if err := read(found); err != nil {
			return err
		}
		survivors, _, err := mapping.FollowMerges(found, read)
		for e, survivor := range survivors {
			if survivor.Row != nil { // each ID gets a struct of its own
				e.Row = &model.Row{Value: scope.Table.Model.Draft(survivor.Row.Value, reflect.Value{}, nil)}
			}
		}
		return err
	})
	return slices.DeleteFunc(found, func(e *mapping.Entry) bool { return e.Row == nil }), err
}

// lookUp runs read on a model's scope, and once more if it fails on a table that another process has altered.
func (in *Integration) lookUp(ctx context.Context, db *gorm.DB, rowType reflect.Type, read func(*mapping.Scope) error) error {
	c, err := in.open(ctx, db, conn.Open)
	if err != nil {
		return err
	}
	m, err := mapping.StoreOf(c.Config()).Model(c, rowType)
	if err != nil {
		return err
	}
	for again := false; ; again = true {
		scope, err := mapping.BindForRead(c, in.identity(), m)
		if err != nil {
			return err
		}
		err = read(scope)
		if c.Classify(err) != dialect.SchemaMismatch {
			return err
		}
		scope.Doubt()
		if again || c.InTransaction() { // which the failure may have ended
			return err
		}
	}
}

// FindExternalID returns the external ID of a saved row, or [gorm.ErrRecordNotFound]. If the row has
// several, it returns the one mapped first. Conditions on db do not apply.
func (in *Integration) FindExternalID(ctx context.Context, db *gorm.DB, row any) (string, error) {
	if _, err := model.Deref(row); err != nil {
		return "", err
	}
	pointer := reflect.ValueOf(row)
	ids, err := in.findExternalIDs(ctx, db, reflect.Append(reflect.Zero(reflect.SliceOf(pointer.Type())), pointer))
	if err != nil {
		return "", err
	}
	if len(ids[0]) == 0 {
		return "", gorm.ErrRecordNotFound
	}
	return ids[0][0], nil
}

// FindExternalIDs returns the external IDs of each of rows, a []T or []*T, oldest first.
func (in *Integration) FindExternalIDs(ctx context.Context, db *gorm.DB, rows any) ([][]string, error) {
	list := reflect.Indirect(reflect.ValueOf(rows))
	if list.Kind() != reflect.Slice {
		return nil, fmt.Errorf("%w: rows must be a []T or a []*T, not %T", ErrInvalidModel, rows)
	}
	return in.findExternalIDs(ctx, db, list)
}

func (in *Integration) findExternalIDs(ctx context.Context, db *gorm.DB, rows reflect.Value) ([][]string, error) {
	rowType := rows.Type().Elem()
	if rowType.Kind() == reflect.Pointer {
		rowType = rowType.Elem()
	}
	keys := make([]string, rows.Len())
	var byKey map[string][]string
	err := in.lookUp(ctx, db, rowType, func(scope *mapping.Scope) (err error) {
		for i := range keys {
			row := reflect.Indirect(rows.Index(i))
			if !row.IsValid() {
				return fmt.Errorf("%w: row %d is nil", ErrInvalidModel, i)
			}
			if keys[i], err = scope.Table.Model.SavedKey(ctx, row); err != nil {
				return fmt.Errorf("%w (row %d)", err, i)
			}
		}
		byKey, err = scope.ExternalIDs(keys, dialect.NoLock)
		return err
	})
	if err != nil {
		return nil, err
	}
	ids := make([][]string, len(keys))
	for i, key := range keys {
		ids[i] = slices.Clip(byKey[key])
	}
	return ids, nil
}
