package integrations_test

import (
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestFindOrCreateAtOnce(t *testing.T) {
	each(t, func(a *app) {
		dbs, ids := a.processes(8), make([]uint64, 8)
		Together(a, len(dbs), func(i int) error {
			in, err := integrations.FindOrCreate(a.ctx, dbs[i], "stripe", "live")
			if err == nil {
				ids[i] = in.ID
			}
			return err
		})
		Equal(a, slices.Compact(ids), Column[uint64](a, a.db, "SELECT id FROM integrations WHERE provider = 'stripe'"))
	})
}

func TestFindOrCreateComparesNamesExactly(t *testing.T) {
	each(t, func(a *app) {
		for _, name := range []string{"ACME", "acmé", "acme", "😀", "😁"} {
			Equal(a, a.integration(name).Name, name)
		}
		Equal(a, Count(a, a.db, "integrations"), 5)
		for name, word := range map[string]string{"": "empty", "acme ": "space", "a\x00": "NUL", strings.Repeat("n", 256): "long"} {
			Fails(a, errorOf(integrations.FindOrCreate(a.ctx, a.db, "zendesk", name)), integrations.ErrInvalidIntegration, word)
		}
		Must(a, a.db.Transaction(func(tx *gorm.DB) error {
			Equal(a, a.on(tx).integration("acme").ID, a.in.ID)
			return nil
		}))
	})
}

func TestDeletingAnIntegrationDeletesItsMappings(t *testing.T) {
	type Integration = integrations.Integration
	each(t, func(a *app) {
		ticket := a.put("kept", "x", created)
		for form, remove := range map[string]func(in *Integration) *gorm.DB{
			"value": func(in *Integration) *gorm.DB { return a.db.Delete(in) },
			"key":   func(in *Integration) *gorm.DB { return a.db.Delete(&Integration{}, in.ID) },
			"slice": func(in *Integration) *gorm.DB { return a.db.Delete(&[]*Integration{in}) },
			"where": func(in *Integration) *gorm.DB {
				return a.db.Where("name = ?", in.Name).Or("id = 0").Delete(&Integration{})
			},
			"table":     func(in *Integration) *gorm.DB { return a.db.Table("integrations").Where("id = ?", in.ID).Delete(nil) },
			"returning": func(in *Integration) *gorm.DB { return a.db.Clauses(clause.Returning{}).Delete(in) },
			"no transaction": func(in *Integration) *gorm.DB {
				return a.db.Session(&gorm.Session{SkipDefaultTransaction: true}).Delete(in)
			},
		} {
			in := a.integration(form)
			Must(a, in.MapExternalID(a.ctx, a.db, "1", ticket))
			result := remove(in)
			Must(a, result.Error)
			Equal(a, result.RowsAffected, 1)
			a.holds("tickets", 1, 1)
		}

		Fails(a, a.db.Delete(&Integration{}).Error, gorm.ErrMissingWhereClause)
		Must(a, a.db.Where("name = 'other'").Delete(a.in).Error)
		Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
			Must(a, tx.Delete(a.in).Error)
			return errHook
		}), errHook)
		a.holds("tickets", 1, 1)
	})
}

func TestDeletingAnIntegrationUnscopedOrByAlias(t *testing.T) {
	each(t, func(a *app) {
		a.put("1", "a", created)
		Must(a, a.Open(a.T, gorm.Config{PropagateUnscoped: true}, integrations.Plugin{}).Unscoped().Delete(a.in).Error)
		a.holds("tickets", 1, 0)
		if a.Kind != MariaDB { // which has no such syntax
			a.in = a.integration("other")
			a.put("1", "a", created)
			Must(a, a.db.Table("integrations AS i").Where("i.name = ?", "other").Delete(nil).Error)
			a.holds("tickets", 2, 0)
		}
	})
}
