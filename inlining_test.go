package integrations_test

import (
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// To MySQL the literal TRUE is JSON's true, and a bound true is the number 1.
func TestConditionWithABoolMeansWhatItDoesInGORM(t *testing.T) {
	each(t, func(a *app) {
		if !a.InnoDB() {
			a.Skip("nothing is inlined")
		}
		a.batch(tickets("number", `{"open": 1}`, "bool", `{"open": true}`), title, created, created)
		open := a.db.Where("JSON_EXTRACT(title, '$.open') = ?", true).Session(&gorm.Session{})
		var want []string
		Must(a, open.Model(&Ticket{}).Order("id").Pluck("title", &want).Error)

		rows, err := integrations.ResolveMany[Ticket](a.ctx, open, a.in, []string{"number", "bool"})
		Must(a, err)
		var got []string
		for _, id := range []string{"number", "bool"} {
			if row := rows[id]; row != nil {
				got = append(got, row.Title)
			}
		}
		Equal(a, got, want)
	})
}
