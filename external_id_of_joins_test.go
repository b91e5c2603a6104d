package integrations_test

import (
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestExternalIDOfInTheConditionOfAJoin(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f1", wholeFilm("1"), created)
		a.putFilm("f2", wholeFilm("2"), created)
		var films []Film
		Must(a, a.db.InnerJoins("Director", a.db.Where("? = ?", a.in.ExternalIDOf(&Director{}), "d2")).Find(&films).Error)
		Equal(a, len(films), 1)
		Equal(a, films[0].Title, "f2")
	})
}

func TestExternalIDOfFollowsANestedJoin(t *testing.T) {
	eachCinema(t, func(a *app) {
		director := withNames[Director]("d")
		director[0].Related = relations{"Studio": withNames[Studio]("s")}
		a.putFilm("f", relations{"Director": director}, created)
		var films []Film
		Must(a, a.db.Joins("Director.Studio").Where("? = ?", a.in.ExternalIDOf(&Studio{}), "s").Find(&films).Error)
		Equal(a, len(films), 1)
	})
}
