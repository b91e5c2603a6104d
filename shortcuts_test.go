package integrations_test

// A short cut changes no result, so these tests look at the statements to see that each one runs.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// hooklessTicket is Ticket with no hooks.
type hooklessTicket struct {
	ID        uint
	Title     string
	CreatedAt time.Time
	UpdatedAt time.Time
	DeletedAt gorm.DeletedAt
}

// What a statement does.
const (
	readBoth      = "read mappings with their rows"
	readMapping   = "read mappings"
	readOther     = "read"
	claimMapping  = "insert mappings or lock them"
	insertMapping = "insert mappings"
	updateMapping = "update mappings"
	insertRow     = "insert rows"
	updateRow     = "update rows"
)

func stepOf(statement string) string {
	has := func(text string) bool { return strings.Contains(statement, text) }
	words := strings.Fields(strings.NewReplacer("`", "", `"`, "").Replace(statement))
	switch verb := words[0]; {
	case verb == "INSERT" && words[2] != "integration_mappings":
		return insertRow
	case verb == "INSERT" && (has("DO UPDATE") || has("ON DUPLICATE KEY")):
		return claimMapping
	case verb == "INSERT":
		return insertMapping
	case verb == "UPDATE" && words[1] == "integration_mappings":
		return updateMapping
	case verb == "UPDATE":
		return updateRow
	case verb != "SELECT":
		return statement
	case has("_integrations_version") && has("title"):
		return readBoth
	case has("_integrations_version"):
		return readMapping
	}
	return readOther
}

// steps says what the statements since the last look did, apart from taking SQLite's write lock.
func (a *app) steps() (steps []string) {
	for _, statement := range a.log.Statements() {
		if !strings.HasSuffix(statement, "WHERE false") || !strings.HasPrefix(statement, "DELETE") {
			steps = append(steps, stepOf(statement))
		}
	}
	return steps
}

func withoutReads(steps []string) []string {
	return slices.DeleteFunc(steps, func(step string) bool { return strings.HasPrefix(step, readOther) })
}

// warmUp makes the first write of a model, which also checks and records it.
func (a *app) warmUp(row any) {
	a.Helper()
	a.migrate(row)
	a.upsert("warm", row, title, created)
	a.log.Statements()
}

func TestClaimLastWritesEachMappingOnce(t *testing.T) {
	each(t, func(a *app) {
		a.warmUp(&hooklessTicket{})
		a.upsert("1", &hooklessTicket{}, title, created)
		steps := a.steps()
		Equal(a, steps[:2], []string{readBoth, insertRow})
		Equal(a, withoutReads(steps), []string{insertRow, insertMapping})
	})
}

func TestClaimLastIsOnlyForRowsThatNothingCanNotice(t *testing.T) {
	type Handle struct {
		ID    uint
		Title string `gorm:"size:20;unique"`
	}
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("its write lock is the claim")
		}
		for _, row := range []any{&Ticket{}, &Handle{}, &hooklessTicket{}} {
			a.warmUp(row)
		}
		for name, row := range map[string]any{"hooks": &Ticket{}, "a unique column": &Handle{Title: "a"}, "a given key": &hooklessTicket{ID: 70}} {
			a.upsert("1", row, title, created)
			Equal(a, []any{name, withoutReads(a.steps())}, []any{name, []string{insertMapping, insertRow, updateMapping}})
		}
	})
}

func TestClaimFirstReadsNoMappingBack(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == SQLite {
			a.Skip("its write lock is the claim")
		}
		a.warmUp(&Ticket{})
		a.batch(tickets("1", "a", "2", "b"), title, created, created)
		Equal(a, a.steps()[:2], []string{readBoth, insertMapping})

		a.batch(tickets("1", "a", "3", "c"), title, unchanged, created)
		Equal(a, a.steps()[:3], []string{readBoth, claimMapping, readMapping})
	})
}

func TestLockExistingInsertsNoPlaceholder(t *testing.T) {
	each(t, func(a *app) {
		a.batch(tickets("1", "a", "2", "b"), title, created, created)
		a.log.Statements()
		a.put("1", "c", updated)
		Equal(a, a.steps()[:3], []string{readBoth, readBoth, updateRow})

		a.batch(tickets("1", "d", "2", "e"), title, updated, updated)
		Equal(a, a.steps()[:3], []string{readBoth, readBoth, updateRow})
	})
}

func TestSampleSparesASingleWriterReadingALongBatchTwice(t *testing.T) {
	each(t, func(a *app) {
		a.warmUp(&Ticket{})
		// firstRead upserts n records, and returns how many of their IDs its first statement asks for.
		firstRead := func(n int, text string) (asked int) {
			records := numbered(n, func(int) *Ticket { return &Ticket{Title: text} })
			for i := range records {
				records[i].ExternalID = fmt.Sprintf("id%03d", i)
			}
			a.batch(records, title)
			first := a.log.Statements()[0]
			for _, id := range externalIDs(records) {
				asked += min(1, strings.Count(first, id))
			}
			return asked
		}
		want := 200
		if a.Kind == SQLite {
			want = 8
		}
		Equal(a, firstRead(200, "new"), want)
		Equal(a, firstRead(100, "short"), 100)
	})
}

func TestChangeThatTheSampleMissesIsWritten(t *testing.T) {
	each(t, func(a *app) {
		records := func() []integrations.Record { return numbered(200, func(int) *Ticket { return &Ticket{Title: "a"} }) }
		a.batch(records(), title)
		changed := records()
		changed[1].Row = &Ticket{Title: "b"}
		a.batch(changed, title)
		Equal(a, a.ticket("id1").Title, "b")
	})
}

func TestClearingMarksLocksNoRow(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a", "b", "c")
		sweep := beginSweep(a, &Ticket{})
		a.log.Statements()
		a.batch(tickets("a", "a", "b", "b", "a", "a"), title, unchanged, unchanged, unchanged)
		Equal(a, a.steps(), []string{readBoth, updateMapping})
		sweep.leaves("c")
	})
}

func TestClearingMarksNoticesThatTheSweepCameFirst(t *testing.T) {
	each(t, func(a *app) {
		sweptTickets(a, "a")
		sweep, lister := beginSweep(a, &Ticket{}), a.inAnotherProcess("")
		lister.put("warm", "", created)
		finished := false
		Must(a, lister.db.Callback().Query().After("gorm:query").Register("finish", func(db *gorm.DB) {
			if db.Statement.Table == "tickets" && !finished {
				finished = true
				sweep.deletes(1, integrations.MaxDeleted(1))
			}
		}))
		lister.put("a", "a", restored)
	})
}

// A parseCounter wraps a driver, and counts the statements that it is given to parse.
type parseCounter struct {
	driver          driver.Driver
	dsn             string
	prepared, texts atomic.Int64
}

func (c *parseCounter) Driver() driver.Driver { return c.driver }

func (c *parseCounter) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return parseCountingConn{conn.(contextConn), c}, nil
}

type parseCountingConn struct {
	contextConn
	counter *parseCounter
}

func (c parseCountingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	c.counter.prepared.Add(1)
	return c.contextConn.PrepareContext(ctx, query)
}

func (c parseCountingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.counter.texts.Add(1)
	return c.contextConn.QueryContext(ctx, query, args)
}

func (c parseCountingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.counter.texts.Add(1)
	return c.contextConn.ExecContext(ctx, query, args)
}

func TestStatementCacheParsesEachStatementOnce(t *testing.T) {
	t.Parallel()
	a := newApp(t, New(t, SQLite), integrations.Plugin{})
	usual, err := a.db.DB()
	Must(a, err)
	counter := &parseCounter{driver: usual.Driver(), dsn: a.DSN}
	pool := sql.OpenDB(counter)
	defer pool.Close()
	pool.SetMaxOpenConns(1) // so a transaction that waited to prepare would wait for ever
	db, err := gorm.Open(a.DialectorOn(pool), &gorm.Config{Logger: logger.Discard})
	Must(a, err)
	Must(a, db.Use(integrations.Plugin{}))

	parsed := func(id string) [2]int64 {
		a.on(db).put(id, "a", created)
		a.on(db).put(id, "b", updated)
		a.on(db).ticket(id)
		return [2]int64{counter.prepared.Swap(0), counter.texts.Swap(0)}
	}
	parsed("1")
	parsed("2")
	Equal(a, parsed("3"), [2]int64{0, 0})
}

func TestInliningPreparesNoStatement(t *testing.T) {
	each(t, func(a *app) {
		if !a.InnoDB() {
			a.Skip("its driver takes arguments in one round trip")
		}
		pool, err := a.db.DB()
		Must(a, err)
		pool.SetMaxOpenConns(1) // the server counts for each session
		prepared := func(text string) int {
			var name string
			var before, after int
			const count = "SHOW SESSION STATUS LIKE 'Com_stmt_prepare'"
			Must(a, pool.QueryRowContext(a.ctx, count).Scan(&name, &before))
			a.put(text, "first", created)
			a.put(text, text, updated)
			Equal(a, a.ticket(text).Title, text)
			Must(a, pool.QueryRowContext(a.ctx, count).Scan(&name, &after))
			return after - before
		}
		a.warmUp(&Ticket{})
		Equal(a, prepared("it's é?"), 0)
		Equal(a, prepared(`back\slash`) > 0, true)
	})
}

func TestBatcherLimitsNoWaitOnAnInertTable(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&hooklessTicket{})
		limitsWaits := func(row func(int) any) bool {
			a.warmUp(row(0))
			b, resume := newBatcher(a, row(0), title), stallBatcher(a)
			records := make([]integrations.Record, 20)
			for i := range records {
				records[i] = integrations.Record{ExternalID: fmt.Sprint("id", i), Row: row(i)}
			}
			calls := queueOnBatcher(a.ctx, b, records)
			a.log.Statements()
			resume()
			for _, call := range calls {
				call.gives(a, created)
			}
			return strings.Contains(strings.Join(a.log.Statements(), "\n"), "_timeout")
		}
		Equal(a, limitsWaits(func(int) any { return &hooklessTicket{} }), false)
		Equal(a, limitsWaits(func(int) any { return &Ticket{} }), a.Kind != SQLite) // which has no row locks to wait for
	})
}
