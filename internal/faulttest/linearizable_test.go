//go:build unix

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/locker/redislock"
)

const (
	historyWorkers = 4
	historyCalls   = 12 // for each worker
)

// noLock is a Locker that lets everyone in.
type noLock struct{}

func (noLock) Lock(context.Context, string, time.Duration) (func(context.Context) error, error) {
	return func(context.Context) error { return nil }, nil
}

// A mix is a kind of history.
type mix struct {
	name         string
	verbs        []string // each in the proportion that it is called
	integrations int
	spareRows    uint // how many of them are claimed
}

var mixes = []mix{
	{"upserts", []string{"upsert", "upsert", "upsert", "batch", "batch", "resolve", "delete", "claim", "remap", "unmap"}, 1, 3},
	{"shared rows", []string{"remap", "remap", "remap", "claim", "delete", "delete", "upsert", "batch", "resolve", "unmap"}, 2, 2},
	{"adoption", []string{"adopt", "adopt", "adopt", "adopt", "upsert", "resolve", "delete", "claim", "unmap", "unmap"}, 2, 3},
	{"change feeds", []string{"feed", "feed", "feed", "feed", "upsert", "resolve", "delete", "claims", "claims", "unmap"}, 1, 3},
	// With no claims, so that no merge meets a shared row or a dangling mapping.
	{"merges", []string{"merge", "merge", "upsert", "upsert", "batch", "feed", "resolve", "delete", "unmap", "unmap"}, 1, 1},
	{"a Batcher", []string{"queue", "queue", "queue", "queue", "queue", "queue", "upsert", "resolve", "delete", "remap"}, 1, 3},
}

// mixOf gives two seeds in a row the same mix, one for each model.
func mixOf(seed uint64) mix { return mixes[seed/2%uint64(len(mixes))] }

func (m mix) randomCall(random *rand.Rand) call {
	c := call{Verb: m.verbs[random.IntN(len(m.verbs))], Integration: random.IntN(m.integrations), Records: make([]record, 1)}
	if c.Verb == "batch" || c.Verb == "feed" || c.Verb == "claims" {
		c.Records = make([]record, 2+random.IntN(2))
	}
	for i := range c.Records {
		c.Records[i] = record{
			ID: random.IntN(idCount), Value: []string{"x", "y", "z"}[random.IntN(3)], Count: random.Int64N(2),
			Version: random.Int64N(2) * random.Int64N(6), Row: spareKeys + random.UintN(m.spareRows),
		}
		switch r := &c.Records[i]; c.Verb {
		case "merge": // into the other of the two
			r.ID = random.IntN(2)
		case "feed", "queue":
			r.Patch = []string{"", patchFields[0], patchFields[1]}[random.IntN(3)]
			r.Deleted = r.Patch == "" && random.IntN(2) == 0
		}
	}
	return c
}

func recordOf[T Plain | Hooked](r record) integrations.Record {
	given := integrations.Record{ExternalID: fmt.Sprint(r.ID), Row: &T{Owner: r.Value, Version: r.Count}, Version: r.Version, Deleted: r.Deleted}
	if r.Patch != "" {
		given.Fields = []string{r.Patch}
	}
	return given
}

// claimMany claims a row for each record, in one batch.
func claimMany[T Plain | Hooked](ctx context.Context, db *gorm.DB, in *integrations.Integration, c call) ([]answer, error) {
	records := make([]integrations.Record, len(c.Records))
	for i, r := range c.Records {
		records[i] = integrations.Record{ExternalID: fmt.Sprint(r.ID), Row: &T{ID: r.Row}}
	}
	results, err := in.MapExternalIDs(ctx, db, records, integrations.ContinueOnError())
	answers := make([]answer, len(results))
	for i, result := range results {
		answers[i].Outcome = result.Outcome
		if claim, lost := errors.AsType[*integrations.ClaimError](result.Err); lost {
			answers[i].Displaced = claim.ClaimedBy
		} else {
			err = errors.Join(err, result.Err)
		}
	}
	return answers, err
}

// perform makes a call on the model T. All workers share the batcher, so that their records meet in its batches.
func perform[T Plain | Hooked](ctx context.Context, db *gorm.DB, in *integrations.Integration, batcher *integrations.Batcher, c call) (answers []answer, err error) {
	records := make([]integrations.Record, len(c.Records))
	for i, r := range c.Records {
		records[i] = recordOf[T](r)
	}
	id, row, version := records[0].ExternalID, records[0].Row, integrations.AtVersion(records[0].Version)
	results := make([]integrations.Result, 1)
	var key string
	switch c.Verb {
	case "upsert":
		results[0], err = in.UpsertByExternalID(ctx, db, id, row, fields, version)
	case "adopt":
		results[0], err = in.UpsertByExternalID(ctx, db, id, row, fields, version, integrations.AdoptBy("Owner"))
		if errors.Is(err, integrations.ErrAmbiguousMatch) {
			return []answer{{Refused: true}}, nil
		}
	case "batch", "feed":
		results, err = in.UpsertManyByExternalID(ctx, db, records, fields)
	case "queue":
		results[0], err = batcher.Upsert(ctx, records[0])
	case "resolve":
		if err = in.ResolveMapping(ctx, db, id, row); errors.Is(err, gorm.ErrRecordNotFound) {
			return []answer{{}}, nil
		}
	case "delete":
		results[0], err = in.DeleteByExternalID(ctx, db, id, row, version)
		return []answer{{Outcome: results[0].Outcome}}, err
	case "claim":
		err = in.MapExternalID(ctx, db, id, &T{ID: c.Records[0].Row})
		if claim, lost := errors.AsType[*integrations.ClaimError](err); lost {
			key, err = claim.ClaimedBy, nil
		}
		return []answer{{Displaced: key}}, err
	case "remap":
		key, err = in.RemapExternalID(ctx, db, id, &T{ID: c.Records[0].Row})
		return []answer{{Displaced: key}}, err
	case "claims":
		return claimMany[T](ctx, db, in, c)
	case "merge":
		key, err = in.MergeExternalID(ctx, db, id, fmt.Sprint(1-c.Records[0].ID), row)
		if errors.Is(err, integrations.ErrInvalidExternalID) {
			return []answer{{Refused: true}}, nil
		}
		return []answer{{Displaced: key}}, err
	case "unmap":
		return []answer{{}}, in.UnmapExternalID(ctx, db, id, row)
	}
	for i, result := range results {
		a := answer{Outcome: result.Outcome}
		if stored := Plain(*records[i].Row.(*T)); stored.ID != 0 && !c.Records[i].Deleted {
			a.Row, a.Value, a.Count = stored.ID, stored.Owner, stored.Version
		}
		answers = append(answers, a)
	}
	return answers, err
}

// linearizable records one concurrent history, ending with a look at every row, and checks it. A call that
// fails has rolled back, so it is left out, and its error is returned.
func linearizable[T Plain | Hooked](ctx context.Context, t *testing.T, dbs []*gorm.DB, in *integrations.Integration, seed uint64) (bool, error) {
	t.Helper()
	Exec(t, dbs[0], "DELETE FROM integration_mappings", "DELETE FROM plains", "DELETE FROM hookeds")
	for i, value := range spareValues {
		Must(t, dbs[0].Create(&T{ID: spareKeys + uint(i), Owner: value}).Error)
	}
	second, err := integrations.FindOrCreate(ctx, dbs[0], "faults", "second")
	Must(t, err)
	both := [integrationCount]*integrations.Integration{in, second}
	batcher, err := in.NewBatcher(ctx, dbs[0], new(T), fields)
	Must(t, err)
	start := time.Now()
	histories, errs := make([][]porcupine.Operation, len(dbs)), make([]error, len(dbs))
	Together(t, len(dbs), func(w int) error {
		random := rand.New(rand.NewPCG(seed, uint64(w)))
		for range historyCalls {
			c, began := mixOf(seed).randomCall(random), time.Since(start)
			answers, err := perform[T](ctx, dbs[w], both[c.Integration], batcher, c)
			if errs[w] = errors.Join(errs[w], err); err == nil {
				histories[w] = append(histories[w], porcupine.Operation{ClientId: w, Input: c, Output: answers, Call: int64(began), Return: int64(time.Since(start))})
			}
		}
		return nil
	})
	var rows []answer
	Must(t, dbs[0].Model(new(T)).Select("id AS row_key, owner AS value, version AS count").Order("id").Scan(&rows).Error)
	end := int64(time.Since(start))
	history := append(slices.Concat(histories...), porcupine.Operation{Input: call{Verb: "rows"}, Output: rows, Call: end, Return: end + 1})
	verdict := porcupine.CheckOperationsTimeout(specification, history, time.Minute)
	Equal(t, verdict == porcupine.Unknown, false)
	return verdict == porcupine.Ok, errors.Join(errs...)
}

func TestHistoriesAreLinearizable(t *testing.T) {
	for _, lock := range []string{"no lock", "Redis"} {
		t.Run(lock, func(t *testing.T) {
			Each(t, func(t *testing.T, d Database) {
				plugin := integrations.Plugin{Locker: noLock{}}
				if lock == "Redis" {
					plugin.Locker = redislock.New(newClient(t, Redis(t)))
				}
				dbs := handles(t, d, historyWorkers, gorm.Config{}, plugin)
				in := newLoad(t, dbs[0]).in
				for seed := range uint64(4 * len(mixes) * *soak) {
					check := linearizable[Plain]
					if seed%2 == 1 {
						check = linearizable[Hooked]
					}
					ok, err := check(t.Context(), t, dbs, in, seed)
					if Must(t, err); !ok {
						t.Fatalf("the history of seed %d (%s) is not linearizable", seed, mixOf(seed).name)
					}
				}
			})
		})
	}
}

// The check above can fail: it does once FOR UPDATE is taken out.
func TestHistoriesNeedTheRowLock(t *testing.T) {
	Each(t, func(t *testing.T, d Database) {
		if d.Kind == SQLite {
			t.Skip("SQLite has no row locks")
		}
		dbs := handles(t, d, historyWorkers, gorm.Config{}, integrations.Plugin{Locker: noLock{}})
		for _, db := range dbs {
			c, err := conn.Open(t.Context(), db)
			Must(t, err)
			c.Dialect = withoutRowLocks{c.Dialect}
		}
		in, slow := newLoad(t, dbs[0]).in, withHook(t.Context(), func() { time.Sleep(2 * time.Millisecond) })
		for seed := range uint64(200) {
			if ok, _ := linearizable[Hooked](slow, t, dbs, in, seed); !ok {
				return
			}
		}
		t.Fatal("every history passed without the row lock")
	})
}

type withoutRowLocks struct{ dialect.Dialect }

func (withoutRowLocks) LockClause(dialect.Lock) string { return "" }
