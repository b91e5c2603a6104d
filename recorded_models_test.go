package integrations_test

import (
	"errors"
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// A recordedLead and a recordedProspect are one model, before and after its table is renamed.
type (
	recordedLead struct {
		ID    uint
		Title string
	}
	recordedProspect recordedLead
)

func (recordedLead) MappingType() string     { return `App\Models\Lead` }
func (recordedProspect) MappingType() string { return `App\Models\Lead` }

// refusesEveryWrite checks that each kind of write of a mapped ID and a saved row fails the call and changes nothing.
func (a *app) refusesEveryWrite(table, id string, row any, want error, words ...string) {
	a.Helper()
	a.leavesAlone([]string{table}, func() {
		for _, way := range []writeWay{{}, {transaction: true}} {
			way.within(a, func(a *app) {
				records := []integrations.Record{{ExternalID: id, Row: row}}
				for _, err := range []error{
					errorOf(a.in.UpsertByExternalID(a.ctx, a.db, id, row, title)),
					errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "new", row, title)),
					errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, records, title)),
					errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())),
					errorOf(a.in.DeleteByExternalID(a.ctx, a.db, id, row)),
					a.in.MapExternalID(a.ctx, a.db, "new", row),
					errorOf(a.in.RemapExternalID(a.ctx, a.db, id, row)),
					errorOf(migrate.Backfill(a.ctx, a.db, a.in, row, "title")),
				} {
					Fails(a, err, want, words...)
				}
			})
		}
	})
}

func TestRenamedTableIsNotSyncedAgain(t *testing.T) {
	type Case Ticket
	each(t, func(a *app) {
		a.batch(tickets("a", "a", "b", "b"), title)
		Must(a, a.db.Migrator().RenameTable("tickets", "cases"))
		for _, b := range []*app{a, a.inAnotherProcess("")} {
			b.refusesEveryWrite("cases", "a", &Case{ID: 1, Title: "a"}, integrations.ErrModelChanged, "RenameType", "tickets")
		}
		Must(a, errorOf(migrate.RenameType(a.ctx, a.inAnotherProcess("").db, "tickets", &Case{})))
		a.upsert("a", &Case{Title: "a"}, title, unchanged)
		a.upsert("b", &Case{Title: "x"}, title, updated)
		a.holds("cases", 2, 2)
	})
}

func TestAnotherSpellingOfATableIsNotSyncedAgain(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&qualified{})
		a.upsert("a", &qualified{Name: "a"}, []string{"Name"}, created)
		plain := a.db.NamingStrategy.TableName("qualified")
		table := a.Pick("public", a.db.Migrator().CurrentDatabase(), "main") + "." + plain
		db := a.Open(a.T, gorm.Config{NamingStrategy: oneTable{name: table}}, integrations.Plugin{})
		_, err := a.in.UpsertByExternalID(a.ctx, db, "a", &qualified{Name: "a"}, []string{"Name"})
		Fails(a, err, integrations.ErrModelChanged, "RenameType")
		a.holds(plain, 1, 1)
	})
}

func TestNewTypeIsWelcomeWhereNothingLooksRenamed(t *testing.T) {
	type Case Ticket
	each(t, func(a *app) {
		a.migrate(&Case{}, &recordedLead{})
		a.upsert("a", &recordedLead{}, title, created)
		a.create(&Ticket{}, &Contact{})
		a.put("a", "a", created) // the type of leads names no table, but it is recorded

		Must(a, a.db.Migrator().DropTable("tickets"))
		a.upsert("a", &Case{}, title, created)                                            // the table is empty
		a.asIntegration("other").batch(selfNamedContacts("a"), []string{"Name"}, created) // the integration never synced tickets
	})
}

func TestTableRenamedUnderItsMappingTypeIsFollowed(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&recordedLead{})
		a.upsert("a", &recordedLead{Title: "a"}, title, created)
		Must(a, a.db.Migrator().RenameTable("recorded_leads", "recorded_prospects"))
		a.upsert("a", &recordedProspect{Title: "b"}, title, updated)

		// The record has moved, so a table under the old name is another table.
		a.migrate(&recordedLead{})
		a.create(&recordedLead{Title: "unrelated"})
		a.inAnotherProcess("").refusesEveryWrite("recorded_leads", "a", &recordedLead{ID: 1}, integrations.ErrModelChanged)
		a.inAnotherProcess("").upsert("a", &recordedProspect{Title: "c"}, title, updated)
	})
}

func TestTwoTablesCannotShareAType(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&recordedLead{}, &recordedProspect{})
		a.upsert("a", &recordedLead{Title: "a"}, title, created)
		a.upsert("b", &recordedLead{Title: "b"}, title, created)
		a.create(&recordedProspect{Title: "unrelated"})
		a.refusesEveryWrite("recorded_prospects", "a", &recordedProspect{ID: 1}, integrations.ErrModelChanged, "recorded_leads")
		Fails(a, errorOf(a.in.PruneDangling(a.ctx, a.db, &recordedProspect{})), integrations.ErrModelChanged)
		a.upsert("b", &recordedLead{Title: "b"}, title, unchanged)
	})
}

// swappedSeat returns a row of a model that lists the parts of Seat's key the other way round.
func swappedSeat(id, tenantID int) any {
	type Seat struct {
		TenantID, ID int `gorm:"primaryKey;autoIncrement:false"`
		Title        string
	}
	return &Seat{ID: id, TenantID: tenantID, Title: "swapped"}
}

func TestReorderedKeyIsRefused(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createSeats)
		for i, id := range []string{"a", "b", "c"} {
			a.upsert(id, &Seat{ID: i + 1, TenantID: 2 - i, Title: id}, title, created)
		}
		Must(a, a.db.Save(a.in).Error) // which must not write over what is recorded
		for _, b := range []*app{a, a.inAnotherProcess("")} {
			b.refusesEveryWrite("seats", "a", swappedSeat(1, 2), integrations.ErrModelChanged, "Register")
			Fails(a, errorOf(integrations.PruneDangling(a.ctx, b.db, swappedSeat(1, 2))), integrations.ErrModelChanged)
		}
		a.upsert("c", &Seat{Title: "c"}, title, unchanged)
	})
}

func TestKeyOfOtherColumnsOrAnotherFormIsRefused(t *testing.T) {
	type Token struct{ ID, Code, Title string }
	changed := map[string]func() any{
		"another column": func() any {
			type Token struct {
				Code      string `gorm:"primaryKey"`
				ID, Title string
			}
			return &Token{Code: "6162"}
		},
		"one more column": func() any {
			type Token struct {
				ID, Code string `gorm:"primaryKey"`
				Title    string
			}
			return &Token{ID: "ab", Code: "6162"}
		},
		"bytes": func() any {
			type Token struct {
				ID          []byte
				Code, Title string
			}
			return &Token{ID: []byte("ab")}
		},
	}
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE tokens (id "+a.Pick("bytea", "varbinary(9)", "text")+" PRIMARY KEY, code varchar(9), title text)")
		a.upsert("a", &Token{ID: "ab", Code: "6162", Title: "a"}, title, created)
		for name, row := range changed {
			a.Log(name)
			a.refusesEveryWrite("tokens", "a", row(), integrations.ErrModelChanged, "Register")
		}
	})
}

func TestModelMayChangeApartFromItsKey(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		type Ticket struct {
			Title, Priority string
			Number          int64 `gorm:"primaryKey;column:id"`
		}
		Exec(a, a.db, "ALTER TABLE tickets ADD priority text")
		a.upsert("a", &Ticket{Priority: "high"}, []string{"Priority"}, updated)
		a.put("a", "a", unchanged)
	})
}

func TestEveryKindOfFirstWriteRecordsTheModel(t *testing.T) {
	firstWrites := map[string]func(a *app){
		"a claim":    func(a *app) { a.shareRow("a", &Seat{ID: 1, TenantID: 2}) },
		"a backfill": func(a *app) { Must(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, &Seat{}, "title"))) },
		"an adoption after one that was rolled back": func(a *app) {
			Fails(a, a.db.Transaction(func(tx *gorm.DB) error {
				a.on(tx).upsert("a", &Seat{Title: "a"}, title, adopted, integrations.AdoptBy("Title"))
				return errHook
			}), errHook)
			a.upsert("a", &Seat{Title: "a"}, title, adopted, integrations.AdoptBy("Title"))
		},
		"an update under a mapping from before models were recorded": func(a *app) {
			Must(a, a.db.Create(&integrations.IntegrationMapping{IntegrationID: a.in.ID, ExternalID: "a", InternalType: "seats", InternalID: `["1","2"]`}).Error)
			a.upsert("a", &Seat{Title: "x"}, title, updated)
		},
	}
	each(t, func(a *app) {
		Exec(a, a.db, createSeats)
		for name, write := range firstWrites {
			a.startingEmpty(name, []string{"seats"}, func(a *app) {
				Exec(a, a.db, "INSERT INTO seats VALUES (1, 2, 'a'), (2, 1, 'b')")
				a = a.asIntegration(name)
				write(a)
				_, err := a.in.UpsertByExternalID(a.ctx, a.inAnotherProcess("").db, "a", swappedSeat(1, 2), title)
				Fails(a, err, integrations.ErrModelChanged)
			})
		}
	})
}

func TestRacingFirstWritesAreAllRecorded(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createSeats)
		a.migrate(&recordedLead{}, &recordedProspect{})
		dbs := a.processes(3)
		for round := range 5 {
			in := a.integration(fmt.Sprint("round ", round))
			rows := []any{&Seat{ID: round + 1, TenantID: 9}, &recordedLead{}, &Ticket{}}
			Together(a, len(dbs), func(i int) error { return errorOf(in.UpsertByExternalID(a.ctx, dbs[i], "a", rows[i], title)) })
			for _, row := range []any{swappedSeat(1, 2), &recordedProspect{}} {
				Fails(a, errorOf(in.UpsertByExternalID(a.ctx, a.db, "a", row, title)), integrations.ErrModelChanged)
			}
		}
	})
}

func TestWriteThroughADeletedIntegrationIsRefused(t *testing.T) {
	deletions := map[string]func(db *gorm.DB, in *integrations.Integration) error{
		"by GORM": func(db *gorm.DB, in *integrations.Integration) error { return db.Delete(in).Error },
		"by SQL, which leaves its mappings": func(db *gorm.DB, in *integrations.Integration) error {
			return db.Exec("DELETE FROM integrations WHERE id = ?", in.ID).Error
		},
	}
	each(t, func(a *app) {
		for name, remove := range deletions {
			a.startingEmpty(name, []string{"tickets"}, func(a *app) {
				a = a.asIntegration(name)
				a.put("a", "a", created)
				Must(a, remove(a.inAnotherProcess("").db, a.in))
				a.refusesEveryWrite("tickets", "a", &Ticket{ID: 1, Title: "b"}, integrations.ErrInvalidIntegration)
			})
		}
	})
}

func TestWriteThroughAnotherDatabasesIntegrationIsRefused(t *testing.T) {
	each(t, func(a *app) {
		a.put("a", "a", created)
		a.shareRow("dangling", &Ticket{ID: 99})
		elsewhere := New(a.T, SQLite).Open(a.T, gorm.Config{}, integrations.Plugin{})
		Must(a, migrate.Up(a.ctx, elsewhere))
		for _, name := range []string{"with an ID that is taken here", "with an ID that is not"} {
			foreign, err := integrations.FindOrCreate(a.ctx, elsewhere, "stripe", name)
			Must(a, err)
			b := *a
			b.in = foreign
			b.refusesEveryWrite("tickets", "a", &Ticket{ID: 1, Title: "b"}, integrations.ErrInvalidIntegration)
			a.leavesAlone(nil, func() {
				Fails(a, foreign.UnmapExternalID(a.ctx, a.db, "a", &Ticket{}), integrations.ErrInvalidIntegration)
				if _, err := foreign.PruneDangling(a.ctx, a.db, &Ticket{}); !errors.Is(err, integrations.ErrInvalidIntegration) {
					Must(a, err)
				}
			})
		}
	})
}

func TestTypeOfAnotherTableIsRefusedByName(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&recordedLead{})
		a.upsert("a", &recordedLead{Title: "a"}, title, created)
		a.create(&Ticket{}, &Contact{ID: 7, Name: "b"},
			&integrations.IntegrationMapping{IntegrationID: a.in.ID, ExternalID: "a", InternalType: `App\Models\Ticket`, InternalID: "1"})
		a.leavesAlone(nil, func() {
			for _, mappingType := range []string{`App\Models\Ticket`, `App\Models\Lead`} { // the first is unrecorded
				table := integrations.Table{Name: "contacts", Type: mappingType}
				Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, table)), integrations.ErrInvalidModel)
				Fails(a, errorOf(a.in.PruneDangling(a.ctx, a.db, table)), integrations.ErrInvalidModel)
				Fails(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, table, "name")), integrations.ErrInvalidModel)
			}
		})

		Exec(a, a.db, "DELETE FROM recorded_leads")
		pruned, err := integrations.PruneDangling(a.ctx, a.db, integrations.Table{Name: "recorded_leads", Type: `App\Models\Lead`})
		Must(a, err)
		Equal(a, pruned, 1)
	})
}

func TestTableByNameTakesItsKeyFromTheRecord(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, createSeats)
		a.upsert("kept", &Seat{ID: 1, TenantID: 2, Title: "kept"}, title, created)
		a.upsert("gone", &Seat{ID: 2, TenantID: 1, Title: "gone"}, title, created)
		a.prunesOnly("seats") // either order of the key would find one row
		Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, integrations.Table{Name: "seats", Key: "tenant_id,id"})), integrations.ErrInvalidModel)
		Equal(a, resolve[Seat](a, "kept").Title, "kept")
	})
}

func TestUnrecordedCompositeKeyMustBeGiven(t *testing.T) {
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE seats (tenant_id int, id int, title text, PRIMARY KEY (tenant_id, id))", "INSERT INTO seats VALUES (2, 1, 'a')")
		a.create(&integrations.IntegrationMapping{IntegrationID: a.in.ID, ExternalID: "a", InternalType: "seats", InternalID: `["1","2"]`})
		table := integrations.Table{Name: "seats"}
		Fails(a, errorOf(integrations.PruneDangling(a.ctx, a.db, table)), integrations.ErrInvalidModel)
		Fails(a, errorOf(migrate.Backfill(a.ctx, a.db, a.in, table, "title")), integrations.ErrInvalidModel)
		table.Key = "id,tenant_id"
		Must(a, errorOf(integrations.PruneDangling(a.ctx, a.db, table)))
		a.holds("seats", 1, 1)
	})
}

func TestIncludedColumnsAreNoPartOfAKey(t *testing.T) {
	type Badge struct {
		ID, Tenant int
		Title      string
	}
	t.Parallel()
	a := newApp(t, New(t, Postgres), integrations.Plugin{})
	Exec(a, a.db, "CREATE TABLE badges (id serial, tenant int, title text, PRIMARY KEY (id) INCLUDE (tenant))",
		"INSERT INTO badges (tenant, title) VALUES (7, 'unrecorded')")
	a.create(&integrations.IntegrationMapping{IntegrationID: a.in.ID, ExternalID: "unrecorded", InternalType: "badges", InternalID: "1"})
	Must(a, errorOf(integrations.PruneDangling(a.ctx, a.db, integrations.Table{Name: "badges"})))
	a.holds("badges", 1, 1)
	a.upsert("gone", &Badge{Tenant: 7, Title: "gone"}, title, created)
	a.prunesOnly("badges")
}
