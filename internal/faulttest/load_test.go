//go:build unix

package faulttest

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

var soak = flag.Int("soak", 1, "how many times longer to run")

func TestMain(m *testing.M) {
	if os.Getenv(workerDSN) != "" {
		work()
	}
	SaySkipped()
	// The clients would log every fault.
	_ = mysql.SetLogger(&mysql.NopLogger{})
	logging.Disable()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1")) // PrepareStmt's, which never ends
}

// A Plain row says whose it is and which version wrote it. With no hooks, a new one is claimed last.
type Plain struct {
	ID      uint
	Owner   string `gorm:"size:50"`
	Version int64
}

// A Hooked row is claimed first. Its hook calls the function in its context.
type Hooked Plain

type hookKey struct{}

func (*Hooked) AfterSave(tx *gorm.DB) error {
	if hook, ok := tx.Statement.Context.Value(hookKey{}).(func()); ok {
		hook()
	}
	return nil
}

func withHook(ctx context.Context, hook func()) context.Context {
	return context.WithValue(ctx, hookKey{}, hook)
}

var fields = []string{"Owner", "Version"}

// A write is one record of either model.
type write struct {
	Hooked  bool
	ID      string
	Version int64
}

func (w write) row() any {
	row := &Plain{Owner: w.ID, Version: w.Version}
	if w.Hooked {
		return (*Hooked)(row)
	}
	return row
}

// A load makes versioned upserts, and remembers which were acknowledged.
type load struct {
	in    *integrations.Integration
	clock atomic.Int64
	mu    sync.Mutex
	acked map[write]int64 // the highest version, by model and ID
}

func newLoad(t *testing.T, db *gorm.DB) *load {
	t.Helper()
	Must(t, migrate.Up(t.Context(), db))
	Must(t, db.AutoMigrate(&Plain{}, &Hooked{}))
	in, err := integrations.FindOrCreate(t.Context(), db, "faults", "test")
	Must(t, err)
	return &load{in: in, acked: map[write]int64{}}
}

// next returns one write or several. Their IDs drift, so that workers keep meeting on both new and old ones.
func (l *load) next() []write {
	now, hooked := l.clock.Add(1), rand.N(2) == 0
	writes := make([]write, 1+rand.N(2)*rand.N(6))
	for i := range writes {
		writes[i] = write{hooked, fmt.Sprint("é😀", now/4+rand.N[int64](4)), now}
	}
	return writes
}

func (l *load) send(ctx context.Context, db *gorm.DB, writes []write) (err error) {
	if w := writes[0]; len(writes) == 1 {
		_, err = l.in.UpsertByExternalID(ctx, db, w.ID, w.row(), fields, integrations.AtVersion(w.Version))
		return err
	}
	records := make([]integrations.Record, len(writes))
	for i, w := range writes {
		records[i] = integrations.Record{ExternalID: w.ID, Row: w.row(), Version: w.Version}
	}
	_, err = l.in.UpsertManyByExternalID(ctx, db, records, fields)
	return err
}

func (l *load) acknowledge(writes []write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range writes {
		key := write{Hooked: w.Hooked, ID: w.ID}
		l.acked[key] = max(l.acked[key], w.Version)
	}
}

func (l *load) do(ctx context.Context, db *gorm.DB, writes []write) error {
	err := l.send(ctx, db, writes)
	if err == nil {
		l.acknowledge(writes)
	}
	return err
}

// run has one worker for each handle make some calls, none of which may fail.
func (l *load) run(ctx context.Context, t *testing.T, calls int, dbs ...*gorm.DB) {
	t.Helper()
	Together(t, len(dbs), func(i int) error {
		for range calls * *soak {
			if err := l.do(ctx, dbs[i], l.next()); err != nil {
				return err
			}
		}
		return nil
	})
}

// check is the invariant: no duplicate, no orphan, no placeholder, and no acknowledged write lost. It reads
// with plain SQL, so that it does not depend on the code that it checks.
func (l *load) check(t *testing.T, db *gorm.DB) {
	t.Helper()
	stored := map[write]int64{}
	for _, hooked := range []bool{false, true} {
		table := db.NamingStrategy.TableName(map[bool]string{false: "Plain", true: "Hooked"}[hooked])
		var rows []Plain
		var mappings []integrations.IntegrationMapping
		Must(t, db.Table(table).Find(&rows).Error)
		Must(t, db.Find(&mappings, "internal_type = ?", table).Error)
		want, got := map[string]string{}, map[string]string{}
		for _, row := range rows {
			want[row.Owner] = fmt.Sprint(row.ID, "@", row.Version)
			stored[write{Hooked: hooked, ID: row.Owner}] = row.Version
		}
		for _, m := range mappings {
			got[m.ExternalID] = fmt.Sprint(m.InternalID, "@", *cmp.Or(m.Version, new(int64)))
		}
		Equal(t, len(want), len(rows))
		Equal(t, got, want)
	}
	if len(l.acked) == 0 {
		t.Fatal("no write was acknowledged")
	}
	for key, version := range l.acked {
		if stored[key] < version {
			t.Fatalf("%+v was acknowledged at version %d, and is stored at %d", key, version, stored[key])
		}
	}
}

// checkIdle checks that no connection is left in use. A cancelled transaction ends in the background.
func checkIdle(t *testing.T, dbs ...*gorm.DB) {
	t.Helper()
	for _, db := range dbs {
		pool, err := db.DB()
		Must(t, err)
		eventually(t, "every connection to be idle", func() bool { return pool.Stats().InUse == 0 })
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// handles opens a database several times, as separate processes would.
func handles(t *testing.T, d Database, n int, config gorm.Config, plugin integrations.Plugin) []*gorm.DB {
	t.Helper()
	dbs := make([]*gorm.DB, n)
	for i := range dbs {
		dbs[i] = d.Open(t, config, plugin)
	}
	return dbs
}
