package integrations_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func sequelRecord(id, prequel string) integrations.Record {
	return filmRecord(id, relations{"Prequel": bareRefs(prequel)})
}

// everyOrderOf returns the permutations of 0 to n-1.
func everyOrderOf(n int) [][]int {
	if n == 0 {
		return [][]int{nil}
	}
	var orders [][]int
	for _, shorter := range everyOrderOf(n - 1) {
		for i := range n {
			orders = append(orders, slices.Insert(slices.Clone(shorter), i, n-1))
		}
	}
	return orders
}

func TestReferencesWithinACallInAnyOrder(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, order := range everyOrderOf(3) {
			a.emptyCinema(a)
			all := []integrations.Record{
				filmRecord("f1", relations{"Director": bareRefs("d"), "Genres": rowsOnly[Genre]("g")}),
				filmRecord("f2", relations{"Prequel": bareRefs("f1"), "Genres": bareRefs("g")}),
				filmRecord("f3", relations{"Prequel": bareRefs("f2"), "Director": withNames[Director]("d")}),
			}
			a.batch([]integrations.Record{all[order[0]], all[order[1]], all[order[2]]}, title, created, created, created)
			Equal(a, a.viewFilm("f1"), filmView{Director: "d", Genres: "g"})
			Equal(a, a.viewFilm("f2"), filmView{Prequel: "f1", Genres: "g"})
			Equal(a, a.viewFilm("f3"), filmView{Prequel: "f2", Director: "d"})
			a.holds("films", 3, 5)
		}
	})
}

func TestStoredRecordRefersToALaterOne(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.putFilm("f2", nil, created)
		records := []integrations.Record{sequelRecord("f2", "f1"), filmRecord("f1", nil)}
		results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, title)
		Must(a, err)
		Equal(a, outcomes(results), []integrations.Outcome{updated, created})
		Equal(a, results[0].Changed, []string{"Prequel"})
		Equal(a, records[0].Row.(*Film).PrequelID, &resolve[Film](a, "f1").ID)
	})
}

func TestRowOnlyRecordYieldsToTheRealOneInItsCall(t *testing.T) {
	eachCinema(t, func(a *app) {
		a.batch([]integrations.Record{
			filmRecord("f2", relations{
				"Prequel":  {{ExternalID: "f1", Row: &Film{Title: "sketch"}}},
				"Director": {{ExternalID: "d", Row: &Director{Name: "sketch"}}},
			}),
			filmRecord("f1", relations{"Director": withNames[Director]("d")}),
			filmRecord("f3", relations{"Director": {{ExternalID: "d", Row: &Director{Name: "late sketch"}}}}),
		}, title)
		Equal(a, a.viewFilm("f2"), filmView{Prequel: "f1", Director: "d"})
		a.holds("directors", 1, 4)
	})
}

func TestMissingReferenceFailsTheCall(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, association := range []string{"Director", "Prequel", "Genres", "Scenes", "Poster"} {
			related := wholeFilm("2")
			related[association] = bareRefs("unheard-of")
			err := a.tryFilms(filmRecord("f1", wholeFilm("1")), filmRecord("f2", related))
			Fails(a, err, integrations.ErrMissingReference, association, "unheard-of")
			a.blamesRecord(err, 1, "f2")
			Equal(a, a.cinemaRows(), nil)
		}
	})
}

func TestLongChainOfForwardReferences(t *testing.T) {
	const length = 120
	eachCinema(t, func(a *app) {
		for _, want := range []integrations.Outcome{created, unchanged} {
			var records []integrations.Record
			for i := length - 1; i > 0; i-- {
				records = append(records, sequelRecord(fmt.Sprint("f", i), fmt.Sprint("f", i-1)))
			}
			a.batch(append(records, filmRecord("f0", nil)), title, slices.Repeat([]integrations.Outcome{want}, length)...)
		}
		var pairs []struct{ Sequel, Prequel string }
		Must(a, a.db.Raw("SELECT f.title AS sequel, p.title AS prequel FROM films f JOIN films p ON p.id = f.prequel_id").Scan(&pairs).Error)
		prequels := map[string]string{}
		for _, pair := range pairs {
			prequels[pair.Sequel] = pair.Prequel
		}
		for i := 1; i < length; i++ {
			Equal(a, prequels[fmt.Sprint("f", i)], fmt.Sprint("f", i-1))
		}
		a.holds("films", length, length)
	})
}

func TestCyclesThroughANullableKey(t *testing.T) {
	eachCinema(t, func(a *app) {
		prequels := map[string]string{"self": "self", "x1": "x2", "x2": "x1", "y1": "y2", "y2": "y3", "y3": "y1", "tail": "y2"}
		for _, want := range []integrations.Outcome{created, unchanged} {
			var records []integrations.Record
			for _, id := range slices.Sorted(maps.Keys(prequels)) {
				records = append(records, sequelRecord(id, prequels[id]))
			}
			a.batch(records, title, slices.Repeat([]integrations.Outcome{want}, len(records))...)
			for _, record := range records {
				Equal(a, a.viewFilm(record.ExternalID).Prequel, prequels[record.ExternalID])
				Equal(a, record.Row.(*Film).PrequelID, &resolve[Film](a, prequels[record.ExternalID]).ID)
			}
		}
		a.holds("films", len(prequels), len(prequels))
	})
}

func TestNotNullKeyAllowsAChainAndNoCycle(t *testing.T) {
	type Remake struct {
		ID         uint
		Title      string
		OriginalID uint `gorm:"not null"`
		Original   *Remake
	}
	const length = 20
	each(t, func(a *app) {
		a.migrate(&Remake{})
		remake := func(id, original string) integrations.Record {
			return integrations.Record{ExternalID: id, Row: &Remake{Title: id}, Related: relations{"Original": bareRefs(original)}}
		}
		_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, []integrations.Record{remake("x", "y"), remake("y", "x")}, title)
		Fails(a, err, nil, "Original")
		a.holds("remakes", 0, 0)

		a.upsert("r0", &Remake{ID: 1000, OriginalID: 1000}, title, created)
		var records []integrations.Record
		for i := length; i > 0; i-- {
			records = append(records, remake(fmt.Sprint("r", i), fmt.Sprint("r", i-1)))
		}
		a.batch(records, title, slices.Repeat([]integrations.Outcome{created}, length)...)
		for i := 1; i <= length; i++ {
			Equal(a, resolve[Remake](a, fmt.Sprint("r", i)).OriginalID, resolve[Remake](a, fmt.Sprint("r", i-1)).ID)
		}
	})
}

// A Patron and its default Wallet name each other. AutoMigrate can make only one of the two constraints.
type Patron struct {
	ID              uint
	Name            string
	DefaultWalletID *uint
	DefaultWallet   *Wallet `gorm:"foreignKey:DefaultWalletID;constraint:-"`
	Wallets         []Wallet
}

type Wallet struct {
	ID       uint
	Name     string
	PatronID uint `gorm:"not null"`
	Patron   *Patron
}

func TestCustomerAndItsDefaultPaymentMethodNameEachOther(t *testing.T) {
	nested := func(records []integrations.Record, related relations) []integrations.Record {
		records[0].Related = related
		return records
	}
	shapes := []func(patron, wallet string) []integrations.Record{
		func(patron, wallet string) []integrations.Record {
			return nested(rowsOnly[Patron](patron), relations{"DefaultWallet": nested(withNames[Wallet](wallet), relations{"Patron": bareRefs(patron)})})
		},
		func(patron, wallet string) []integrations.Record {
			return nested(rowsOnly[Wallet](wallet), relations{"Patron": nested(withNames[Patron](patron), relations{"DefaultWallet": bareRefs(wallet)})})
		},
		func(patron, wallet string) []integrations.Record {
			return nested(rowsOnly[Patron](patron), relations{"DefaultWallet": bareRefs(wallet), "Wallets": withNames[Wallet](wallet)})
		},
	}
	each(t, func(a *app) {
		a.migrate(&Patron{}, &Wallet{})
		if a.Kind != SQLite {
			Exec(a, a.db, "ALTER TABLE patrons ADD FOREIGN KEY (default_wallet_id) REFERENCES wallets (id)")
		}
		for i, shape := range shapes {
			patronID, walletID := fmt.Sprint("cus_", i), fmt.Sprint("pm_", i)
			a.batch(shape(patronID, walletID), []string{"Name"}, created)
			a.batch(shape(patronID, walletID), []string{"Name"}, unchanged)
			patron, wallet := resolve[Patron](a, patronID), resolve[Wallet](a, walletID)
			Equal(a, patron.DefaultWalletID, &wallet.ID)
			Equal(a, wallet.PatronID, patron.ID)
		}
		a.holds("wallets", len(shapes), 2*len(shapes))
	})
}

func TestChildMayNameItsOwnOwner(t *testing.T) {
	eachCinema(t, func(a *app) {
		for _, want := range []integrations.Outcome{created, unchanged} {
			scenes := withNames[Scene]("s")
			scenes[0].Related = relations{"Film": bareRefs("f")}
			a.putFilm("f", relations{"Scenes": scenes}, want)
			Equal(a, a.viewFilm("f").Scenes, "s")
		}
	})
}
