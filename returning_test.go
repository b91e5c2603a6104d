package integrations_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A shufflingConnector wraps a driver. It counts the rows of every result, and shuffles those of RETURNING.
type shufflingConnector struct {
	driver driver.Driver
	dsn    string
	rows   atomic.Int64
}

func (c *shufflingConnector) Driver() driver.Driver { return c.driver }

func (c *shufflingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return shufflingConn{conn.(contextConn), c}, nil
}

type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

type shufflingConn struct {
	contextConn
	connector *shufflingConnector
}

func (c shufflingConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.contextConn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c shufflingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.contextConn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return &shuffledRows{typedRows: rows.(typedRows), connector: c.connector, query: query}, nil
}

func (c shufflingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	stmt, err := c.contextConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return shufflingStmt{stmt.(contextStmt), c.connector, query}, nil
}

type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type shufflingStmt struct {
	contextStmt
	connector *shufflingConnector
	query     string
}

func (s shufflingStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.contextStmt.QueryContext(ctx, args)
	if err != nil {
		return nil, err
	}
	return &shuffledRows{typedRows: rows.(typedRows), connector: s.connector, query: s.query}, nil
}

type typedRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeScanType
}

type shuffledRows struct {
	typedRows
	connector *shufflingConnector
	query     string
	read      bool
	left      [][]driver.Value
}

func (r *shuffledRows) ColumnTypePrecisionScale(column int) (precision, scale int64, ok bool) {
	if rows, ok := r.typedRows.(driver.RowsColumnTypePrecisionScale); ok {
		return rows.ColumnTypePrecisionScale(column)
	}
	return 0, 0, false
}

func (r *shuffledRows) Next(dest []driver.Value) error {
	if !r.read {
		r.read = true
		if err := r.readAll(len(dest)); err != nil {
			return err
		}
	}
	if len(r.left) == 0 {
		return io.EOF
	}
	copy(dest, r.left[0])
	r.left = r.left[1:]
	return nil
}

func (r *shuffledRows) readAll(columns int) error {
	for {
		row := make([]driver.Value, columns)
		err := r.typedRows.Next(row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		for i, value := range row {
			if bytes, ok := value.([]byte); ok {
				row[i] = slices.Clone(bytes) // the driver reuses its buffer
			}
		}
		r.left = append(r.left, row)
	}
	r.connector.rows.Add(int64(len(r.left)))
	if strings.Contains(strings.ToUpper(r.query), "RETURNING") {
		random := rand.New(rand.NewPCG(1, uint64(len(r.query))))
		for i := len(r.left) - 1; i > 0; i-- {
			j := random.IntN(i) // never i, so that no row keeps its place
			r.left[i], r.left[j] = r.left[j], r.left[i]
		}
	}
	return nil
}

// throughShufflingDriver returns the app with a handle on a wrapped driver, and that driver's count of rows.
func (a *app) throughShufflingDriver() (*app, *atomic.Int64) {
	a.Helper()
	usual, err := a.db.DB()
	Must(a, err)
	connector := &shufflingConnector{driver: usual.Driver(), dsn: a.DSN}
	pool := sql.OpenDB(connector)
	a.Cleanup(func() { Must(a, pool.Close()) })
	db, err := gorm.Open(a.DialectorOn(pool), &gorm.Config{Logger: logger.Discard})
	Must(a, err)
	Must(a, db.Use(integrations.Plugin{}))
	return a.on(db), &connector.rows
}

func TestShufflingDriverShuffles(t *testing.T) {
	each(t, func(a *app) {
		if a.Kind == MySQL {
			a.Skip("MySQL has no RETURNING")
		}
		shuffled, rows := a.throughShufflingDriver()
		rows.Store(0)
		Equal(a, Column[string](a, shuffled.db, "INSERT INTO contacts (name) VALUES ('a'), (?) RETURNING name", "b"), []string{"b", "a"})
		Equal(a, rows.Load(), 2)
	})
}

// checkShuffledReturning creates and updates a batch of a model that has a Title, and checks that each ID and
// each caller's struct ends with its own row. row makes the ith row.
func checkShuffledReturning[T any](a *app, row func(i int) *T) {
	a.Helper()
	const n = 20
	shuffled, _ := a.throughShufflingDriver()
	titleOf := func(row any) reflect.Value { return reflect.ValueOf(row).Elem().FieldByName("Title") }
	for _, want := range []integrations.Outcome{created, updated} {
		records := numbered(n, func(i int) *T {
			r := row(i)
			titleOf(r).SetString(fmt.Sprint(want, i))
			return r
		})
		shuffled.batch(records, title, slices.Repeat([]integrations.Outcome{want}, n)...)
		stored, err := integrations.ResolveMany[T](a.ctx, a.db, a.in, externalIDs(records))
		Must(a, err)
		for i, r := range records {
			Equal(a, any(stored[r.ExternalID]), r.Row)
			Equal(a, titleOf(r.Row).String(), fmt.Sprint(want, i))
		}
	}
}

func TestShuffledReturningWithAutoIncrementKeys(t *testing.T) {
	type Counted struct {
		ID    uint
		Title string
	}
	type Mixed Counted
	each(t, func(a *app) {
		a.migrate(&Counted{}, &Mixed{})
		checkShuffledReturning(a, func(int) *Counted { return &Counted{} })
		checkShuffledReturning(a, func(i int) *Mixed { return &Mixed{ID: uint(i % 2 * (100_000 - 1000*i))} })
	})
}

func TestShuffledReturningWithPresetKeys(t *testing.T) {
	type Preset struct {
		ID    uint
		Title string
	}
	type Paired struct {
		Code  string `gorm:"primaryKey;size:9"`
		Part  int    `gorm:"primaryKey;autoIncrement:false"`
		Title string
	}
	type Respelt struct{ ID, Title string }
	each(t, func(a *app) {
		a.migrate(&Preset{}, &Paired{})
		checkShuffledReturning(a, func(i int) *Preset { return &Preset{ID: uint(i*7%20 + 1)} })
		checkShuffledReturning(a, func(i int) *Paired { return &Paired{Code: fmt.Sprint(i % 3), Part: -i} })

		// PostgreSQL gives such a key back in lower case.
		Exec(a, a.db, "CREATE TABLE respelts (title text, id "+a.Pick("uuid", "char(36)", "text")+" PRIMARY KEY)")
		checkShuffledReturning(a, func(i int) *Respelt { return &Respelt{ID: fmt.Sprintf("ABCDEF00-0000-4000-8000-%012X", i*7%20)} })
	})
}

func TestShuffledReturningWithKeysFromADefault(t *testing.T) {
	type Random struct {
		ID    string `gorm:"default:(uuid())"`
		Title string
	}
	each(t, func(a *app) {
		Exec(a, a.db, "CREATE TABLE randoms (title text, id "+
			a.Pick("uuid DEFAULT gen_random_uuid()", "char(36) DEFAULT (uuid())", "text DEFAULT (hex(randomblob(8)))")+" PRIMARY KEY)")
		checkShuffledReturning(a, func(int) *Random { return &Random{} })
	})
}

func TestShuffledReturningWithKeysThatDoNotAscend(t *testing.T) {
	type Descending struct {
		ID    int64
		Title string
	}
	each(t, func(a *app) {
		const sequence = "CREATE SEQUENCE down INCREMENT BY -1 MINVALUE 1 MAXVALUE 1000 START WITH 1000"
		switch a.Kind {
		case Postgres:
			Exec(a, a.db, sequence, "CREATE TABLE descendings (id bigint PRIMARY KEY DEFAULT nextval('down'), title text)")
		case MariaDB:
			Exec(a, a.db, sequence, "CREATE TABLE descendings (id bigint PRIMARY KEY DEFAULT NEXT VALUE FOR down, title text)")
		case SQLite: // which picks keys at random once the highest is taken
			Exec(a, a.db, "CREATE TABLE descendings (id integer PRIMARY KEY, title text)")
			a.create(&Descending{ID: math.MaxInt64})
		default:
			a.Skip("MySQL has no sequences")
		}
		checkShuffledReturning(a, func(int) *Descending { return &Descending{} })
	})
}

func TestShuffledReturningWithASequenceThatCycles(t *testing.T) {
	type Cycling struct {
		ID    int64
		Title string
	}
	t.Parallel()
	a := newApp(t, New(t, Postgres), integrations.Plugin{})
	Exec(a, a.db, "CREATE TABLE cyclings (id bigint GENERATED ALWAYS AS IDENTITY (MAXVALUE 100 START WITH 95 CYCLE) PRIMARY KEY, title text)")
	checkShuffledReturning(a, func(int) *Cycling { return &Cycling{} })
}

func TestShuffledReturningWithKeysFromATrigger(t *testing.T) {
	type Triggered struct {
		ID    int64
		Title string
	}
	for name, given := range map[string]int64{"for no key": 0, "in place of the given key": 1} {
		t.Run(name, func(t *testing.T) {
			each(t, func(a *app) {
				const trigger = "CREATE TRIGGER pick BEFORE INSERT ON triggereds FOR EACH ROW "
				switch a.Kind {
				case Postgres:
					a.migrate(&Triggered{})
					Exec(a, a.db, "CREATE FUNCTION pick() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id = 1000 - NEW.id; RETURN NEW; END'",
						trigger+"EXECUTE FUNCTION pick()")
				case MariaDB:
					a.migrate(&Triggered{})
					Exec(a, a.db, trigger+"SET NEW.id = crc32(NEW.title)")
				default:
					a.Skip("the database cannot report a key that a trigger set")
				}
				checkShuffledReturning(a, func(i int) *Triggered { return &Triggered{ID: given * int64(i+1)} })
			})
		})
	}
}

func TestShuffledReturningGivesHooksTheirOwnKeys(t *testing.T) {
	each(t, func(a *app) {
		checkShuffledReturning(a.hooked(func(name string, tx *gorm.DB, ticket *Ticket) error {
			if name != "AfterCreate" {
				return nil
			}
			return tx.Exec("UPDATE tickets SET slug = ? WHERE id = ?", ticket.Title, ticket.ID).Error
		}), func(int) *Ticket { return &Ticket{} })
		Equal(a, a.ticket("id7").Slug, fmt.Sprint(created, 7))
	})
}
