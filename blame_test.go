package integrations_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// blamesNoRecord checks that a batch of one record or of several fails as a whole, with ContinueOnError too.
func (a *app) blamesNoRecord(records []integrations.Record, words ...string) {
	a.Helper()
	for _, records := range [][]integrations.Record{records[:1], records} {
		for _, opts := range [][]integrations.Option{{integrations.ContinueOnError()}, nil} {
			_, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, title, opts...)
			Fails(a, err, nil, words...)
			if _, blamed := errors.AsType[*integrations.RecordError](err); blamed {
				a.Fatalf("a record is blamed: %v", err)
			}
		}
	}
}

// blamesTheSecond checks that of three new records the second fails a batch, and alone fails under ContinueOnError.
func (a *app) blamesTheSecond(table string, records []integrations.Record, fields []string) {
	a.Helper()
	a.leavesAlone([]string{table}, func() {
		Fails(a, errorOf(a.in.UpsertManyByExternalID(a.ctx, a.db, records, fields)), nil, "record 1")
	})
	results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, records, fields, integrations.ContinueOnError())
	Must(a, err)
	Equal(a, outcomes(results), []integrations.Outcome{created, 0, created})
	a.holds(table, 2, 2)
}

// failInsertsOfBadTickets makes the insert of a ticket titled "bad" fail with a server's error code, or with
// the code for a trigger's own errors if that is empty.
func (a *app) failInsertsOfBadTickets(code string) {
	a.Helper()
	raise := "RAISE EXCEPTION 'it failed'"
	signal := "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'it failed'"
	if code != "" {
		raise += " USING ERRCODE = '" + code + "'"
		signal = "SIGNAL SQLSTATE 'HY000' SET MESSAGE_TEXT = 'it failed', MYSQL_ERRNO = " + code
	}
	if a.Kind == Postgres {
		Exec(a, a.db, "CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+raise+"; END $$")
	}
	Exec(a, a.db, "DROP TRIGGER IF EXISTS fail"+a.Pick(" ON tickets", "", ""),
		"CREATE TRIGGER fail BEFORE INSERT ON tickets FOR EACH ROW "+a.Pick(
			"WHEN (NEW.title = 'bad') EXECUTE FUNCTION fail()",
			"IF NEW.title = 'bad' THEN "+signal+"; END IF",
			"WHEN NEW.title = 'bad' BEGIN SELECT RAISE(ABORT, 'it failed'); END"))
}

func TestServersTroubleIsNoRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("a trigger cannot choose its error code")
		}
		// A full disk, no memory, a failed read, a read-only server, a broken table, and a code that no server has.
		for code := range strings.FieldsSeq(a.Pick("53100 53200 58030 25006 XX001 ZZ999", "1114 1041 1030 1290 1194 29999", "")) {
			a.startingEmpty(code, []string{"tickets"}, func(a *app) {
				a.failInsertsOfBadTickets(code)
				records := tickets("a", "bad", "b", "good", "c", "good")
				a.blamesNoRecord(records, "it failed")
				writeWay{transaction: true}.within(a, func(tx *app) { tx.blamesNoRecord(records, "it failed") })
				a.holds("tickets", 0, 0)
			})
		}
	})
}

func TestFullSQLiteFileIsNoRecordsFault(t *testing.T) {
	t.Parallel()
	a := newApp(t, New(t, SQLite), integrations.Plugin{})
	pool, err := a.db.DB()
	Must(a, err)
	pool.SetMaxOpenConns(1) // the limit belongs to its connection
	Exec(a, a.db, fmt.Sprint("PRAGMA max_page_count = ", Column[int](a, a.db, "PRAGMA page_count")[0]+2))
	a.blamesNoRecord(numbered(3, func(int) *Ticket { return &Ticket{Title: strings.Repeat("x", 100_000)} }), "full")
	a.holds("tickets", 0, 0)
}

func TestReadOnlyDatabaseIsNoRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		a.put("first", "a", created)
		readOnly := a.Pick("default_transaction_read_only=on", "transaction_read_only=1", "_query_only=1&_pragma=query_only(1)")
		if a.Kind == MariaDB {
			readOnly = "tx_read_only=1"
		}
		a.inAnotherProcess(readOnly).blamesNoRecord(tickets("a", "a", "b", "b"), a.Pick("read-only", "READ ONLY", "readonly"))
	})
}

func TestKilledConnectionIsNoRecordsFault(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("SQLite has no connection to lose")
		}
		for _, hookReports := range []bool{false, true} {
			a.hooked(func(name string, tx *gorm.DB, _ *Ticket) error {
				if name != "BeforeCreate" {
					return nil
				}
				err := tx.Exec(a.Pick("SELECT pg_terminate_backend(pg_backend_pid())", "KILL CONNECTION_ID()", "")).Error
				if hookReports {
					return err
				}
				return nil
			}).blamesNoRecord(tickets("a", "a", "b", "b", "c", "c"))
		}
		a.holds("tickets", 0, 0)
	})
}

func TestCallbacksErrorIsNoRecordsFault(t *testing.T) {
	errNoTenant := errors.New("the context names no tenant")
	each(t, func(a *app) {
		a.batch(tickets("old", "a", "older", "a"), title)
		a.leavesAlone([]string{"tickets"}, func() {
			for chain, records := range map[string][]integrations.Record{
				"query":  tickets("old", "b", "new", "b"),
				"create": tickets("new", "b", "old", "b"),
				"update": tickets("old", "b", "older", "b", "new", "b"),
			} {
				a.withCallback("tickets", func(db *gorm.DB) { _ = db.AddError(errNoTenant) }, chain).blamesNoRecord(records, errNoTenant.Error())
			}
		})
	})
}

func TestWhatARecordsDataCausesIsItsFault(t *testing.T) {
	type Order struct {
		ID       uint
		Code     *string
		Quantity int64
	}
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE orders (id "+a.Pick("serial", "int AUTO_INCREMENT", "integer")+" PRIMARY KEY, "+
			"code varchar(5) NOT NULL, quantity smallint, CHECK (quantity >= 0))")
		faults := map[string]*Order{"NULL": {}, "a check": {Code: new("a"), Quantity: -1}}
		if a.Kind != SQLite {
			faults["too long"] = &Order{Code: new("abcdefgh")}
			faults["out of range"] = &Order{Code: new("a"), Quantity: 1 << 20}
			faults["not UTF-8"] = &Order{Code: new("\xff")}
		}
		for name, bad := range faults {
			a.startingEmpty(name, []string{"orders"}, func(a *app) {
				rows := []*Order{{Code: new("a")}, bad, {Code: new("c")}}
				a.blamesTheSecond("orders", numbered(3, func(i int) *Order { return rows[i] }), []string{"Code", "Quantity"})
			})
		}
		a.startingEmpty("a trigger", nil, func(a *app) {
			a.failInsertsOfBadTickets("")
			a.blamesTheSecond("tickets", tickets("a", "good", "b", "bad", "c", "good"), title)
		})
	})
}

// A deferredReply has a foreign key that is checked at the commit.
type deferredReply struct{ ID, TicketID uint }

func eachWithDeferredKey(t *testing.T, test func(a *app)) {
	t.Helper()
	each(t, func(a *app) {
		if a.InnoDB() {
			a.Skip("InnoDB defers no constraint")
		}
		a = a.inAnotherProcess(a.Pick("", "", "_foreign_keys=on&_pragma=foreign_keys(1)"))
		Exec(a, a.db, "CREATE TABLE deferred_replies (id "+a.Pick("serial", "", "integer")+" PRIMARY KEY, "+
			"ticket_id bigint REFERENCES tickets (id) DEFERRABLE INITIALLY DEFERRED)")
		a.create(&Ticket{})
		test(a)
	})
}

// deferredReplies returns a record for each key of a ticket.
func deferredReplies(ticketIDs ...uint) []integrations.Record {
	return numbered(len(ticketIDs), func(i int) *deferredReply { return &deferredReply{TicketID: ticketIDs[i]} })
}

func TestDeferredForeignKeyIsItsRecordsFault(t *testing.T) {
	fields := []string{"TicketID"}
	eachWithDeferredKey(t, func(a *app) {
		a.blamesTheSecond("deferred_replies", deferredReplies(1, 99, 1), fields)
		for _, step := range []struct {
			records []integrations.Record
			want    []integrations.Outcome
		}{
			{deferredReplies(99, 1, 1), []integrations.Outcome{0, created, unchanged}},
			{deferredReplies(99), []integrations.Outcome{0}},
		} {
			results, err := a.in.UpsertManyByExternalID(a.ctx, a.db, step.records, fields, integrations.ContinueOnError())
			Must(a, err)
			Equal(a, outcomes(results), step.want)
		}
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "single", &deferredReply{TicketID: 99}, fields)), nil)
		a.holds("deferred_replies WHERE ticket_id = 1", 3, 3)
	})
}

func TestCallersTransactionKeepsItsConstraintsDeferred(t *testing.T) {
	eachWithDeferredKey(t, func(a *app) {
		writeWay{transaction: true}.within(a, func(tx *app) {
			got, err := writeWay{batch: true}.try(tx, deferredReplies(1, 98), []string{"TicketID"}, integrations.ContinueOnError())
			Must(a, err)
			Equal(a, got, []integrations.Outcome{created, created})
			tx.create(&deferredReply{TicketID: 99}, &Ticket{ID: 98}, &Ticket{ID: 99})
		})
		a.holds("deferred_replies", 3, 2)
	})
}

func TestDeferredUniqueConstraintIsItsRecordsFault(t *testing.T) {
	t.Parallel()
	a := newApp(t, New(t, Postgres), integrations.Plugin{})
	Exec(a, a.db, "ALTER TABLE tickets ADD UNIQUE (title) DEFERRABLE INITIALLY DEFERRED")
	a.blamesTheSecond("tickets", tickets("a", "same", "b", "same", "c", "other"), title)
}
