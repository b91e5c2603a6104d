package model

import (
	"fmt"
	"reflect"
	"strings"

	"gorm.io/gorm/schema"
)

// An Association is one of GORM's relationships, in terms of the two models' fields.
type Association struct {
	Name          string
	Kind          schema.RelationshipType
	Owner, Target *Model

	// Foreign are the fields that hold the values of Referenced. For belongs-to they are the owner's, and for
	// has-one and has-many the target's.
	Foreign, Referenced []*Field
	// TypeField is, in a polymorphic association, the target's field that holds TypeValue.
	TypeField *Field
	TypeValue string

	// Join is the table of a many-to-many association, with a column for each field of either side.
	Join                  *schema.Schema
	OwnerSide, TargetSide JoinSide
}

// A JoinSide is the fields of a model to which some of a join table's refer.
type JoinSide struct {
	Referenced []*Field
	Foreign    []*schema.Field
}

// HasChildren reports whether the association is has-one or has-many.
func (a *Association) HasChildren() bool { return a.Kind == schema.HasOne || a.Kind == schema.HasMany }

// Association describes the association with a Go name. parse describes the model at its other end.
func (m *Model) Association(name string, parse func(reflect.Type) (*Model, error)) (*Association, error) {
	relation := m.relation(name)
	if relation == nil {
		return nil, fmt.Errorf("%w: %.60q is not an association of %s", ErrInvalidField, name, m.Schema.Name)
	}
	target, err := parse(relation.FieldSchema.ModelType)
	if err != nil {
		return nil, err
	}
	a := &Association{Name: name, Kind: relation.Type, Owner: m, Target: target, Join: relation.JoinTable}
	for _, reference := range relation.References {
		if !a.add(reference) {
			return nil, fmt.Errorf("%w: the association %s.%s refers to a field that is no column", ErrInvalidField, m.Schema.Name, name)
		}
	}
	return a, nil
}

// relation returns a relationship that the model declares, or nil. GORM also files those of other models under it.
func (m *Model) relation(name string) *schema.Relationship {
	relationships := &m.Schema.Relationships
	relationships.Mux.RLock()
	defer relationships.Mux.RUnlock()
	if strings.HasPrefix(name, "_") {
		return nil
	}
	return relationships.Relations[name]
}

// add takes in one of GORM's references, and reports whether its fields are columns.
func (a *Association) add(reference *schema.Reference) bool {
	if reference.PrimaryKey == nil {
		a.TypeField, a.TypeValue = a.Target.Field(reference.ForeignKey.DBName), reference.PrimaryValue
		return a.TypeField != nil
	}
	referred, referrer, side := a.Target, a.Owner, &a.TargetSide
	if reference.OwnPrimaryKey {
		referred, referrer, side = a.Owner, a.Target, &a.OwnerSide
	}
	referenced := referred.Field(reference.PrimaryKey.DBName)
	if a.Join != nil {
		side.Referenced, side.Foreign = append(side.Referenced, referenced), append(side.Foreign, reference.ForeignKey)
		return referenced != nil
	}
	foreign := referrer.Field(reference.ForeignKey.DBName)
	a.Referenced, a.Foreign = append(a.Referenced, referenced), append(a.Foreign, foreign)
	return referenced != nil && foreign != nil
}
