package integrations_test

import (
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestRejectedRecordLeavesTheOrderOfTheOthers(t *testing.T) {
	eachCinema(t, func(a *app) {
		_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{
			filmRecord("f1", relations{"Prequel": bareRefs("f3")}),
			filmRecord("f2", relations{"Director": withName[Director]("d", "earlier", 0)}),
			filmRecord("f3", relations{"Director": withName[Director]("d", "later", 0)}),
			filmRecord("bad", relations{"Genres": bareRefs("unknown")}),
		}, title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, resolve[Director](a, "d").Name, "later")
	})
}

func TestReferenceOutlivesTheFirstRecordThatGivesItARow(t *testing.T) {
	eachCinema(t, func(a *app) {
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{
			filmRecord("f1", relations{"Director": bareRefs("d")}),
			filmRecord("bad", relations{"Director": withNames[Director]("d"), "Genres": bareRefs("unknown")}),
			filmRecord("f2", relations{"Director": withNames[Director]("d")}),
		}, title, integrations.ContinueOnError())
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{created, 0, created})
	})
}
