package integrations_test

import (
	"database/sql"
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestDeleteAtRepeatableReadSparesARowThatWasClaimedMeanwhile(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("a transaction that has read cannot write after another has")
		}
		row, other := a.put("a", "a", created), a.asIntegration("other")
		err := a.db.Transaction(func(tx *gorm.DB) error {
			a.on(tx).ticket("a")
			other.shareRow("b", row)
			return errorOf(a.in.DeleteByExternalID(a.ctx, tx, "a", &Ticket{}))
		}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		if !errors.Is(err, integrations.ErrRetryTransaction) {
			Must(a, err)
		}
		Equal(a, other.ticket("b").ID, row.ID)
	})
}
