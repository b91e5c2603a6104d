package integrations

import (
	"fmt"

	"github.com/gorm-integrations/integrations/internal/model"
)

// newCheck resolves the call's field lists, and returns the check that gives each record its own.
func (u *upsert) newCheck(w *writer, names []string) (check func(*record) error, err error) {
	u.writer = w
	if len(names) > 0 {
		if u.listed, err = u.fieldList(names); err != nil {
			return nil, err
		}
	}
	if u.has(adoptBy) {
		u.adoptFields, err = w.model.FieldList(u.adoptBy, func(f *model.Field) bool { return f.Readable })
	}
	return u.checkFields, err
}

func (u *upsert) checkFields(r *record) (err error) {
	switch {
	case r.Deleted && (r.Fields != nil || len(r.Related) > 0):
		return fmt.Errorf("%w: a delete has no Fields and no Related", ErrInvalidOption)
	case r.Deleted:
		return nil
	case u.model.Unwritable != nil:
		return u.model.Unwritable
	case r.Fields == nil && (u.listed != nil || len(r.Related) > 0):
		r.fields = u.listed
		return nil
	}
	r.flags |= partial
	if len(r.Fields) > 0 || len(r.Related) == 0 {
		r.fields, err = u.fieldList(r.Fields)
	}
	return err
}

func (u *upsert) fieldList(names []string) ([]*model.Field, error) {
	return u.model.FieldList(names, func(f *model.Field) bool { return f.Updatable || f.Creatable && u.has(createOnly) })
}
