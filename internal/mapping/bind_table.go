package mapping

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A Purpose is what a call does with a whole table's mappings.
type Purpose int

// The purposes.
const (
	// ToFindOrphans counts a mapping unless it is known to be for another table.
	ToFindOrphans Purpose = iota
	// ToList takes only the mappings that are known to be for this table.
	ToList
	// ToPrune is ToList, and refuses a table known by name whose type or key may be a slip, under which every
	// mapping would look dangling.
	ToPrune
	// ToMap is ToPrune, and records a Go model as a write does.
	ToMap
)

// BindTable returns the scope for a call that covers a whole table. value is a Go model or a table's name. An
// Identity with no ID stands for every integration.
func BindTable(c *conn.Conn, in Identity, value any, purpose Purpose) (*Scope, error) {
	s, records, err := Describe(c, value)
	if err != nil {
		return nil, err
	}
	if s.Table.Model != nil && purpose == ToMap {
		return s.store.bindAndRecord(c, bindingKey{in, s.Table.Model}, binding{})
	}
	if s.Table.Model == nil && purpose >= ToPrune {
		if err := s.checkNamed(value, records); err != nil {
			return nil, err
		}
	}
	if in.ID != 0 {
		return s.Of(in.ID), s.Of(in.ID).checkOwnRecord(in, purpose)
	}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		recorded, isRecorded := records[id][s.Type]
		switch {
		case isRecorded && s.isTwinOf(recorded), s.mayBeElsewhere(recorded) && purpose != ToFindOrphans:
			s.strangers = append(s.strangers, id)
		case isRecorded && s.Table.Model == nil && !s.hasTableOf(recorded) && purpose == ToList:
			s.strangers = append(s.strangers, id)
		case isRecorded && (s.Table.Model != nil || !recorded.TellsTimeLike(s.Table.Layout())):
			if err := s.Of(id).checkRecorded(recorded); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// mayBeElsewhere reports whether a record, which may be the zero one, leaves open which tenant's table it is for.
func (s *Scope) mayBeElsewhere(r RecordedModel) bool {
	return r.Schema == nil && s.Table.Facts.HasTwins
}

func (s *Scope) checkOwnRecord(in Identity, purpose Purpose) error {
	stored, err := s.store.readIntegration(s.conn, in, always)
	switch {
	case err != nil:
		return err
	case stored == nil && purpose >= ToPrune:
		return goneError(in.ID)
	case stored == nil:
		return nil
	}
	recorded, isRecorded := stored.models[s.Type]
	if isRecorded && (s.Table.Model != nil || s.isTwinOf(recorded) || !recorded.TellsTimeLike(s.Table.Layout())) {
		return s.checkRecorded(recorded)
	}
	return nil
}

// Describe returns a scope of any integration for a Go model or a table's name, and every integration's
// records. It checks nothing against those.
func Describe(c *conn.Conn, value any) (*Scope, map[uint64]RecordedModels, error) {
	store := StoreOf(c.Config())
	named, isNamed := asNamed(value)
	if isNamed {
		return store.describeNamed(c, named)
	}
	m, err := store.ModelOf(c, value)
	if err != nil {
		return nil, nil, err
	}
	d, err := store.describeModel(c, m, store.lastDescription(m))
	if err != nil {
		return nil, nil, err
	}
	records, err := RecordsByIntegration(c)
	return store.newScope(c, 0, d), records, err
}

func asNamed(value any) (table.Named, bool) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() || !v.CanConvert(reflect.TypeFor[table.Named]()) {
		return table.Named{}, false
	}
	return reflect.TypeAssert[table.Named](v.Convert(reflect.TypeFor[table.Named]()))
}

// describeNamed takes what the catalog cannot say, such as the order of a key's parts, from the recorded model.
func (s *Store) describeNamed(c *conn.Conn, named table.Named) (*Scope, map[uint64]RecordedModels, error) {
	if err := cmp.Or(model.CheckType(named.Name), model.CheckType(cmp.Or(named.Type, named.Name))); err != nil {
		return nil, nil, err
	}
	var records map[uint64]RecordedModels
	name := dialect.ParseName(named.Name)
	d, err := s.describe(c, name, func(source table.Source) (shape *table.Shape, err error) {
		if records, err = RecordsByIntegration(c); err != nil {
			return nil, err
		}
		layouts := recordedLayouts(records, name.Table)
		if named.Type == "" {
			if named.Type, err = s.defaultType(c, named.Name, layouts); err != nil {
				return nil, err
			}
		}
		return table.NamedShape(c, source, named, layouts[named.Type])
	})
	if err != nil {
		return nil, nil, err
	}
	return s.newScope(c, 0, d), records, nil
}

// recordedLayouts returns, by type, the layouts that are recorded for the tables of a name.
func recordedLayouts(records map[uint64]RecordedModels, tableName string) map[string]table.Layout {
	layouts := map[string]table.Layout{}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		for mappingType, recorded := range records[id] {
			if dialect.ParseName(recorded.Table).Table == tableName {
				layouts[mappingType] = recorded.Layout
			}
		}
	}
	return layouts
}

// defaultType is a table's name, unless that is no type and the table is recorded under just one other.
func (s *Store) defaultType(c *conn.Conn, name string, layouts map[string]table.Layout) (string, error) {
	if _, recorded := layouts[name]; recorded || len(layouts) != 1 {
		return name, nil
	}
	if mapped, err := (&Scope{Type: name, store: s, conn: c}).HasMappings(); err != nil || mapped {
		return name, err
	}
	return slices.Collect(maps.Keys(layouts))[0], nil
}

// checkNamed refuses to write by a table's name unless a record, or else the name itself, vouches for the type and key.
func (s *Scope) checkNamed(value any, records map[uint64]RecordedModels) error {
	named, _ := asNamed(value)
	name := s.Table.Name()
	located, err := table.Locate(s.conn, name)
	if err != nil {
		return err
	}
	if located.Table != name.Table { // the database ignores case, and the type does not
		return fmt.Errorf("%w: the table %q is called %q", model.ErrInvalidModel, name.Table, located.Table)
	}
	s.unrecorded = true
	for _, models := range records {
		recorded, isRecorded := models[s.Type]
		switch {
		case !isRecorded || s.isTwinOf(recorded):
		case !s.hasTableOf(recorded):
			return fmt.Errorf("%w: the type %q is that of another table, %q", model.ErrInvalidModel, s.Type, recorded.Table)
		case !slices.Equal(recorded.Key, s.Table.Layout().Key):
			return fmt.Errorf("%w: the mappings of %q hold the model's primary key, %s, and not %s",
				model.ErrInvalidModel, name, describeKey(recorded.Key), describeKey(s.Table.Layout().Key))
		default:
			s.unrecorded = false
		}
	}
	switch {
	case !s.unrecorded:
	case s.Type != name.String():
		return fmt.Errorf("%w: nothing records that the type %q is that of %q, and not of another table; "+
			"rename the type to the table's name, or call migrate.Register with its model", model.ErrInvalidModel, s.Type, name)
	case len(s.Table.SQL.Key) > 1 && named.Key == "":
		return fmt.Errorf("%w: nothing records the order of the parts in the key of %q; name the key's columns in the order of the model's fields",
			model.ErrInvalidModel, name)
	}
	return nil
}

// checkKeyForm is for keys that lead to no row of a table that is known only by its name. It returns an error
// if any leads to one when it is read in the other form, as text for bytes or bytes for text.
func (s *Scope) checkKeyForm(keys []string) error {
	other := s.Table.InOtherForm()
	if !s.unrecorded || other == nil {
		return nil
	}
	visible, err := other.VisibleKeys(keys)
	if err == nil && slices.ContainsFunc(keys, func(key string) bool { return visible[key] }) {
		return fmt.Errorf("%w: the mappings of %q do not spell its key as the column's type suggests; call migrate.Register with its model",
			model.ErrInvalidModel, s.Table.Name())
	}
	return err
}
