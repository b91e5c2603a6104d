package integrations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestWallClockIsStoredInEveryDriverMode(t *testing.T) {
	type Shift struct {
		ID                  uint
		Day, Start, Instant time.Time
	}
	fields := []string{"Day", "Start", "Instant"}
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, New(t, Postgres).With("default_query_exec_mode="+mode), integrations.Plugin{})
			Exec(a, a.db, "CREATE TABLE shifts (id serial PRIMARY KEY, day date, start timestamp, instant timestamptz)")
			a.eachWriteWay([]string{"shifts"}, func(a *app, way writeWay) {
				for _, step := range []struct {
					day  int
					want integrations.Outcome
				}{{10, created}, {10, unchanged}, {11, updated}, {11, unchanged}} {
					when := time.Date(2024, 3, step.day, 0, 30, 0, 0, time.FixedZone("", 2*3600))
					way.sync(a, numbered(2, func(int) *Shift { return &Shift{Day: when, Start: when, Instant: when} }), fields, step.want, step.want)
					Equal(a, Column[string](a, a.db, "SELECT DISTINCT concat_ws(', ', day, start, instant AT TIME ZONE 'UTC') FROM shifts"),
						[]string{fmt.Sprintf("2024-03-%d, 2024-03-%[1]d 00:30:00, 2024-03-%02d 22:30:00", step.day, step.day-1)})
				}

				Exec(a, a.db, "DELETE FROM shifts WHERE id = 2", "DELETE FROM integration_mappings")
				when := time.Date(2024, 3, 11, 0, 30, 0, 0, time.FixedZone("", 2*3600))
				a.upsert("adopter", &Shift{Day: when, Start: when, Instant: when}, fields, adopted, integrations.AdoptBy("Day", "Start"))
			})
		})
	}
}

func TestListedZeroUnderDefaultNullIsNull(t *testing.T) {
	type Profile struct {
		ID     uint
		Handle string    `gorm:"size:20;uniqueIndex;default:null"`
		Joined time.Time `gorm:"uniqueIndex;default:null"`
		Number int       `gorm:"uniqueIndex;default:NULL"`
		Active bool      `gorm:"default:null"`
	}
	fields := []string{"Handle", "Joined", "Number", "Active"}
	blank := func(int) *Profile { return &Profile{} }
	filled := func(i int) *Profile {
		return &Profile{Handle: fmt.Sprint(i), Joined: time.Unix(int64(1e9+i), 0), Number: i + 1, Active: true}
	}
	each(t, func(a *app) {
		a.migrate(&Profile{})
		a.eachWriteWay([]string{"profiles"}, func(a *app, way writeWay) {
			for _, step := range []struct {
				row   func(int) *Profile
				want  integrations.Outcome
				nulls int
			}{{blank, created, 2}, {blank, unchanged, 2}, {filled, updated, 0}, {blank, updated, 2}, {blank, unchanged, 2}} {
				way.sync(a, numbered(2, step.row), fields, step.want, step.want)
				Equal(a, Count(a, a.db, "profiles WHERE handle IS NULL AND joined IS NULL AND number IS NULL AND active IS NULL"), step.nulls)
			}
		})
	})
}

func TestPointerToZeroUnderDefaultNullIsZero(t *testing.T) {
	type Profile struct {
		ID     uint
		Handle *string `gorm:"size:20;default:null"`
	}
	each(t, func(a *app) {
		a.migrate(&Profile{})
		for _, want := range []integrations.Outcome{created, unchanged} {
			a.upsert("a", &Profile{Handle: new("")}, []string{"Handle"}, want)
			Equal(a, Count(a, a.db, "profiles WHERE handle = ''"), 1)
		}
	})
}

func TestServerIsKnownWhateverTheDialectorWasTold(t *testing.T) {
	each(t, func(a *app) {
		if !a.InnoDB() {
			a.Skip("these are settings of the MySQL dialector")
		}
		Exec(a, a.db, "CREATE TABLE cells (id int AUTO_INCREMENT PRIMARY KEY, value datetime(3))")
		when := time.Date(2024, 3, 10, 0, 0, 0, 123_556_789, time.UTC) // MariaDB cuts it, and MySQL rounds it
		for _, config := range []mysql.Config{{DSN: a.DSN, DisableWithReturning: true}, {DSN: a.DSN, SkipInitializeWithVersion: true}} {
			db, err := gorm.Open(mysql.New(config), &gorm.Config{Logger: logger.Discard})
			Must(a, err)
			pool, err := db.DB()
			Must(a, err)
			a.Cleanup(func() { Must(a, pool.Close()) })
			Must(a, db.Use(integrations.Plugin{}))
			a.on(db).eachWriteWay([]string{"cells"}, func(a *app, way writeWay) {
				for _, want := range []integrations.Outcome{created, unchanged} {
					way.sync(a, numbered(2, func(int) *Cell[time.Time] { return &Cell[time.Time]{Value: when} }), []string{"Value"}, want, want)
				}
			})
		}
	})
}

func TestModelDeclaresTheUnitOfItsCreationTime(t *testing.T) {
	type Second struct{ ID, CreatedAt int64 }
	type Milli struct {
		ID        int64
		CreatedAt int64 `gorm:"autoCreateTime:milli"`
	}
	type Nano struct {
		ID        int64
		CreatedAt int64 `gorm:"autoCreateTime:nano"`
	}
	want := time.Unix(40_000_000, 0).UTC()
	each(t, func(a *app) {
		for _, row := range []any{&Second{CreatedAt: want.Unix()}, &Milli{CreatedAt: want.UnixMilli()}, &Nano{CreatedAt: want.UnixNano()}} {
			a.migrate(row)
			a.create(row)
			Equal(a, Collect(a, integrations.FindOrphans(a.ctx, a.db, row))[0].CreatedAt.UTC(), want)
		}
	})
}

func TestAmbiguousAdoptionReadsFewOfItsMatches(t *testing.T) {
	const matches = 3000
	each(t, func(a *app) {
		counted, rows := a.throughShufflingDriver()
		Must(a, counted.db.Create(slices.Repeat([]Ticket{{Title: "common"}}, matches)).Error)
		a.create(&Ticket{Title: "rare"})
		counted.put("first", "first", created)
		rows.Store(0)

		_, err := a.in.UpsertByExternalID(a.ctx, counted.db, "a", &Ticket{Title: "common"}, title, integrations.AdoptBy("Title"))
		Fails(a, err, integrations.ErrAmbiguousMatch)
		got, err := writeWay{batch: true}.try(counted, tickets("a", "common", "b", "rare", "c", "new"), title,
			integrations.AdoptBy("Title"), integrations.ContinueOnError())
		Must(a, err)
		Equal(a, got, []integrations.Outcome{0, adopted, created})
		if rows.Load() > matches/3 {
			a.Fatalf("read %d rows to find that %d are too many", rows.Load(), matches)
		}
	})
}

// A literal doubles each apostrophe, which takes these rows past MariaDB's default packet of 16 MB.
func TestLargeValuesThatGrowWhenQuoted(t *testing.T) {
	type Scroll struct {
		ID               uint
		A, B, C, D, E, F string
	}
	t.Parallel()
	a := newApp(t, New(t, MariaDB), integrations.Plugin{}).inAnotherProcess("")
	a.migrate(&Scroll{})
	fields := []string{"A", "B", "C", "D", "E", "F"}
	for _, step := range []struct {
		size int
		want integrations.Outcome
	}{{2 << 20, created}, {5 << 20, updated}} {
		text := strings.Repeat("'", step.size)
		a.upsert("a", &Scroll{0, text, text, text, text, text, text}, fields, step.want)
		Equal(a, Column[int](a, a.db, "SELECT LENGTH(a) + LENGTH(f) FROM scrolls"), []int{2 * step.size})
	}
	a.batch(numbered(6, func(int) *Scroll { return &Scroll{A: strings.Repeat("'", 5<<20)} }), fields)
	a.holds(fmt.Sprint("scrolls WHERE LENGTH(a) = ", 5<<20), 7, 7)
}
