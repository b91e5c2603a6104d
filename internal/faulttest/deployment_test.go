//go:build unix

package faulttest

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/gorm"
	"gorm.io/gorm/schema"
	"gorm.io/plugin/dbresolver"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/migrate"
)

// A Member has the column types that drivers encode in more than one way.
type Member struct {
	ID        uint
	Email     string `gorm:"size:50;unique"`
	Active    bool
	Score     float64
	Photo     []byte
	Seen      *time.Time
	DeletedAt gorm.DeletedAt
}

// exercise makes every kind of call, and then puts the handles under load.
func exercise(t *testing.T, dbs ...*gorm.DB) {
	t.Helper()
	ctx, db := t.Context(), dbs[0]
	l := newLoad(t, db)
	Must(t, db.AutoMigrate(&Member{}))
	batch := func(db *gorm.DB, n byte, emails ...string) (outcomes []integrations.Outcome) {
		var records []integrations.Record
		for i, email := range emails {
			seen := time.Unix(int64(n)+int64(i), 0)
			row := &Member{Email: email, Active: i%2 == 0, Score: float64(n) / 4, Photo: []byte{0xff, n, byte(i)}, Seen: &seen}
			records = append(records, integrations.Record{ExternalID: fmt.Sprint(`é😀'\`, i), Row: row})
		}
		results, err := l.in.UpsertManyByExternalID(ctx, db, records, []string{"Email", "Active", "Score", "Photo", "Seen"},
			integrations.ContinueOnError(), integrations.AdoptBy("Email"))
		Must(t, err)
		for _, result := range results {
			outcomes = append(outcomes, result.Outcome)
		}
		return outcomes
	}
	type outcomes = []integrations.Outcome
	const created, updated, unchanged = integrations.Created, integrations.Updated, integrations.Unchanged
	Must(t, db.Create(&Member{Email: "a"}).Error)
	Equal(t, batch(db, 1, "a", "é", "c", "c"), outcomes{integrations.Adopted, created, created, 0})
	Must(t, db.Transaction(func(tx *gorm.DB) error {
		Equal(t, batch(tx, 2, "a", "é", "c", "c"), outcomes{updated, updated, updated, 0})
		Fails(t, l.in.MapExternalID(ctx, tx, `é😀'\1`, &Member{ID: 1}), integrations.ErrMappingAlreadyClaimed)
		return l.in.MapExternalID(ctx, tx, "dangling", &Member{ID: 999})
	}))
	Equal(t, batch(db, 2, "a", "é", "c"), outcomes{unchanged, unchanged, unchanged})

	member, err := integrations.Resolve[Member](ctx, db, l.in, `é😀'\1`)
	Must(t, err)
	id, err := l.in.FindExternalID(ctx, db, member)
	Must(t, err)
	Equal(t, []any{member.Email, member.Photo, id}, []any{"é", []byte{0xff, 2, 1}, `é😀'\1`})
	_, err = l.in.DeleteByExternalID(ctx, db, id, member)
	Must(t, errors.Join(err, l.in.UnmapExternalID(ctx, db, `é😀'\0`, member)))
	Equal(t, Collect(t, l.in.FindOrphans(ctx, db, member)), []integrations.Orphan{{Key: "1"}})
	pruned, err := integrations.PruneDangling(ctx, db, member)
	Must(t, err)
	report, err := migrate.Backfill(ctx, db, l.in, member, "email")
	Must(t, err)
	Equal(t, []int64{pruned, report.Mapped}, []int64{1, 3})

	l.run(ctx, t, 15, append(dbs, dbs...)...)
	l.check(t, db)
	Must(t, db.Delete(l.in).Error)
	Equal(t, Count(t, db, db.NamingStrategy.TableName("IntegrationMapping")), 0)
	checkIdle(t, dbs...)
}

func TestGORMSettings(t *testing.T) {
	for name, config := range map[string]gorm.Config{
		"PrepareStmt":              {PrepareStmt: true},
		"SkipDefaultTransaction":   {SkipDefaultTransaction: true},
		"DisableNestedTransaction": {DisableNestedTransaction: true},
		"TranslateError":           {TranslateError: true},
		"table prefix":             {NamingStrategy: schema.NamingStrategy{TablePrefix: "app_", SingularTable: true}},
		"the rest":                 {QueryFields: true, PropagateUnscoped: true, FullSaveAssociations: true, CreateBatchSize: 2},
	} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, d Database) { exercise(t, handles(t, d, 2, config, integrations.Plugin{})...) })
		})
	}
}

func TestConnectionSettings(t *testing.T) {
	for _, params := range [][3]string{ // for PostgreSQL, InnoDB and SQLite
		{"default_transaction_isolation=serializable", "clientFoundRows=true", "_txlock=immediate"},
		{"TimeZone=Asia/Tokyo", "loc=Asia%2FTokyo&interpolateParams=true", "_busy_timeout=1&_loc=auto"},
		{"standard_conforming_strings=off", "sql_mode=%27ANSI_QUOTES,NO_BACKSLASH_ESCAPES%27", "_foreign_keys=on"},
	} {
		t.Run(strings.Join(params[:], " "), func(t *testing.T) {
			Each(t, func(t *testing.T, d Database) {
				exercise(t, handles(t, d.With(d.Pick(params[0], params[1], params[2])), 2, gorm.Config{}, integrations.Plugin{})...)
			})
		})
	}
}

func TestPoolOfOne(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		db := d.Open(t, gorm.Config{}, integrations.Plugin{})
		pool, err := db.DB()
		Must(t, err)
		pool.SetMaxOpenConns(1)
		exercise(t, db, db)
	})
}

func TestLatin1Database(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		admin := d.Open(t, gorm.Config{})
		switch name := admin.Migrator().CurrentDatabase(); {
		case d.Kind == Postgres:
			Exec(t, admin, "CREATE DATABASE "+name+"_latin1 ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
			t.Cleanup(func() { Exec(t, admin, "DROP DATABASE "+name+"_latin1 WITH (FORCE)") })
			d.DSN = strings.Replace(d.DSN, name, name+"_latin1", 1)
		case d.InnoDB():
			// The load's own column must hold the IDs that it checks.
			Must(t, admin.AutoMigrate(&Plain{}, &Hooked{}))
			Exec(t, admin, "ALTER DATABASE "+name+" CHARACTER SET latin1")
		default:
			t.Skip("SQLite has only Unicode")
		}
		exercise(t, d.Open(t, gorm.Config{}, integrations.Plugin{}))
	})
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	// The modes in which pgx keeps no statement on a connection, as this PgBouncer may require.
	for _, mode := range []string{"simple_protocol", "exec"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d, s := New(t, Postgres), newServer(t, "pgbouncer")
			target, err := pgconn.ParseConfig(d.DSN)
			Must(t, err)
			_, port, _ := net.SplitHostPort(s.address)
			login := fmt.Sprintf("host=%s port=%d user=%s", target.Host, target.Port, target.User)
			if target.Password != "" {
				login += " password=" + target.Password
			}
			config := filepath.Join(s.dir, "pgbouncer.ini")
			Must(t, os.WriteFile(config, fmt.Appendf(nil, "[databases]\n* = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
				"unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n", login, port), 0o644))
			pooled := d.Through(t, s.start(config).address).With("default_query_exec_mode=" + mode)
			dbs := handles(t, pooled, 3, gorm.Config{}, integrations.Plugin{})
			Together(t, len(dbs), func(i int) error { return migrate.Up(t.Context(), dbs[i]) })
			exercise(t, dbs...)
		})
	}
}

func TestCallersTransactionsAtEveryIsolationLevel(t *testing.T) {
	for _, level := range []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
		t.Run(level.String(), func(t *testing.T) {
			Each(t, func(t *testing.T, d Database) {
				dbs := handles(t, d, 4, gorm.Config{}, integrations.Plugin{})
				l := newLoad(t, dbs[0])
				// attempt reads first, which fixes its snapshot. It reports whether to try again.
				attempt := func(db *gorm.DB, writes []write) (again bool, err error) {
					tx := db.Begin(&sql.TxOptions{Isolation: level})
					defer tx.Rollback()
					if err = tx.Take(&integrations.Integration{}).Error; err == nil {
						err = l.send(t.Context(), tx, writes)
					}
					if err != nil {
						return errors.Is(err, integrations.ErrRetryTransaction), err
					}
					err = tx.Commit().Error // where PostgreSQL may find a conflict too
					return err != nil && strings.Contains(err.Error(), "40001"), err
				}
				Together(t, len(dbs), func(i int) error {
					for range 15 * *soak {
						writes := l.next()
						again, err := attempt(dbs[i], writes)
						for try := 0; again && try < 500; try++ {
							time.Sleep(rand.N(10 * time.Millisecond))
							again, err = attempt(dbs[i], writes)
						}
						if err != nil {
							return err
						}
						l.acknowledge(writes)
					}
					return nil
				})
				l.check(t, dbs[0])
			})
		})
	}
}

// The replica is a copy that stopped at version 1 of one record.
func TestStaleReplicaDecidesNoWrite(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		ctx, stale := t.Context(), New(t, d.Kind)
		primary, replica := d.Open(t, gorm.Config{}, integrations.Plugin{}), stale.Open(t, gorm.Config{}, integrations.Plugin{})
		l := newLoad(t, primary)
		Must(t, newLoad(t, replica).do(ctx, replica, []write{{false, "1", 1}}))
		Must(t, l.do(ctx, primary, []write{{false, "1", 1}}))
		Must(t, l.do(ctx, primary, []write{{false, "1", 2}, {false, "2", 2}}))
		replicaPool, err := replica.DB()
		Must(t, err)
		db := d.Open(t, gorm.Config{}, dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{stale.DialectorOn(replicaPool)}}), integrations.Plugin{})

		for want, db := range map[int64]*gorm.DB{1: db, 2: db.Clauses(dbresolver.Write)} {
			row, err := integrations.Resolve[Plain](ctx, db, l.in, "1")
			Must(t, err)
			Equal(t, row.Version, want)
		}
		for _, want := range []integrations.Outcome{integrations.Updated, integrations.Unchanged} {
			result, err := l.in.UpsertByExternalID(ctx, db, "1", &Plain{Owner: "1", Version: 1}, fields)
			Must(t, err)
			Equal(t, result.Outcome, want)
		}
		Fails(t, l.send(ctx, db.Clauses(dbresolver.Read), l.next()), integrations.ErrInvalidDB, "dbresolver.Read")
		Must(t, l.do(ctx, db, []write{{false, "1", 3}, {false, "2", 3}}))

		Exec(t, replica, "DELETE FROM plains", "INSERT INTO integrations (id, provider, name) VALUES (7, 'only', 'there')")
		pruned, err := integrations.PruneDangling(ctx, db, &Plain{})
		Must(t, err)
		in, err := integrations.FindOrCreate(ctx, db, "only", "there")
		Must(t, err)
		Equal(t, []any{pruned, in.ID}, []any{int64(0), uint64(2)})
		l.run(ctx, t, 15, db, db, db)
		l.check(t, primary)
		Equal(t, Count(t, replica, "integration_mappings"), 1)
	})
}
