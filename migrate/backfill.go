package migrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/mapping"
)

// A BackfillOption changes what [Backfill] does.
type BackfillOption func(*backfill)

// DryRun reports what Backfill would do, and writes nothing.
func DryRun() BackfillOption { return func(b *backfill) { b.dryRun = true } }

// OnProgress calls report with the totals so far after each chunk is committed.
func OnProgress(report func(BackfillReport)) BackfillOption {
	return func(b *backfill) { b.onProgress = report }
}

// OnProblem calls report for every row that is left unmapped. [BackfillReport] lists only the first.
func OnProblem(report func(Problem)) BackfillOption {
	return func(b *backfill) { b.onProblem = report }
}

// Backfill maps each row of a model or integrations.Table to the external ID in its column, which holds
// text or integers. Soft-deleted rows are mapped too, so that a sync does not make them again. Where and
// Scopes on db narrow it to the rows that match.
//
// It commits a chunk at a time, can be run again, and is safe beside live upserts. It never moves a mapping
// or picks between rows: what it cannot map, it reports. With an error, the report covers what was committed.
func Backfill(
	ctx context.Context, db *gorm.DB, in *integrations.Integration, model any, column string, opts ...BackfillOption,
) (BackfillReport, error) {
	if in == nil || in.ID == 0 {
		return BackfillReport{}, mapping.ErrUnsavedIntegration
	}
	c, err := conn.OpenToWrite(ctx, db)
	if err != nil {
		return BackfillReport{}, err
	}
	b := &backfill{conn: c}
	for _, opt := range opts {
		if opt != nil {
			opt(b)
		}
	}
	purpose := mapping.ToMap
	if b.dryRun {
		purpose = mapping.ToPrune // the same checks, and no record
	}
	if b.scope, err = mapping.BindTable(c, mapping.NewIdentity(in.ID, in.Provider, in.Name, in.CreatedAt), model, purpose); err != nil {
		return BackfillReport{}, err
	}
	err = b.run(column)
	return b.report, err
}

type backfill struct {
	conn    *conn.Conn
	scope   *mapping.Scope
	integer bool // the column is a number
	// duplicates holds digests, which take the same room however long the IDs are.
	duplicates map[[16]byte]struct{}
	report     BackfillReport

	dryRun     bool
	onProgress func(BackfillReport)
	onProblem  func(Problem)
}

func digest(id string) [16]byte {
	sum := sha256.Sum256([]byte(id))
	return [16]byte(sum[:])
}

func (b *backfill) run(name string) error {
	t := b.scope.Table
	column, err := t.Column(name)
	if err != nil {
		return err
	}
	if !column.Family.Exact() || column.Family == dialect.Decimal && column.Scale != 0 {
		return fmt.Errorf("%w: the column %q is a %s, which may not hold an ID exactly; it must be text or an integer",
			integrations.ErrInvalidField, name, column.Type)
	}
	b.integer = column.Family == dialect.Integer || column.Family == dialect.Decimal
	b.duplicates = map[[16]byte]struct{}{}
	if err := findDuplicates(t, column, func(id string) { b.duplicates[digest(id)] = struct{}{} }); err != nil {
		return err
	}
	for page, err := range columnValues(t, column) {
		if err == nil {
			err = b.chunk(page)
		}
		if err != nil {
			return err
		}
		if b.onProgress != nil {
			b.onProgress(b.report)
		}
	}
	return nil
}

// flaw says why a row cannot be mapped, whatever the mappings hold.
func (b *backfill) flaw(row columnValue) ProblemKind {
	_, duplicate := b.duplicates[digest(row.Value)]
	switch {
	case row.Value == "" || b.integer && row.Value == "0":
		return Empty
	case mapping.StoreOf(b.conn.Config()).CheckID(row.Value) != nil || keytext.Flaw(row.Key, keytext.MaxLength) != "":
		return Invalid
	case duplicate:
		return Duplicate
	}
	return 0
}

func (b *backfill) chunk(rows []columnValue) error {
	flaws, keys := make([]ProblemKind, len(rows)), make(map[string]columnValue, len(rows))
	for i, row := range rows {
		flaws[i] = b.flaw(row)
		if flaws[i] == 0 {
			keys[row.Value] = row
		}
	}
	found, err := b.claim(keys)
	if err != nil {
		return err
	}
	for i, row := range rows {
		b.report.Rows++
		switch before := found[row.Value]; {
		case flaws[i] != 0:
			b.problem(Problem{Kind: flaws[i], Key: row.Key, ExternalID: row.Value})
		case before.IsFree() && keys[row.Value].Key == row.Key:
			b.report.Mapped++
		case b.scope.Table.SQL.IsKey(before.Key, row.Key):
			b.report.AlreadyMapped++
		default:
			b.problem(Problem{Kind: Claimed, Key: row.Key, ExternalID: row.Value, ClaimedBy: before.Key})
		}
	}
	return nil
}

// claim maps each ID that is free to its key, and returns the mappings as it found them. It locks only the
// IDs that look free, so a second run holds up no upsert.
func (b *backfill) claim(keys map[string]columnValue) (map[string]mapping.Mapping, error) {
	seen := mapping.NewEntries(slices.Collect(maps.Keys(keys)))
	if err := b.scope.Read(seen); err != nil {
		return nil, err
	}
	found := make(map[string]mapping.Mapping, len(seen))
	var free []string
	for _, e := range seen {
		found[e.ExternalID] = e.Mapping
		if e.IsFree() {
			free = append(free, e.ExternalID)
		}
	}
	if b.dryRun || len(free) == 0 {
		return found, nil
	}
	return found, mapping.WriteTx(b.conn, dialect.ReadCommitted, func() error {
		entries := mapping.NewEntries(free)
		return b.scope.Edit(entries, mapping.LockAny, func() error {
			for _, e := range entries {
				found[e.ExternalID] = e.Mapping
				if e.IsFree() {
					e.Key, e.RowCreatedAt = keys[e.ExternalID].Key, keys[e.ExternalID].CreatedAt
				}
			}
			return nil
		})
	})
}

func (b *backfill) problem(p Problem) {
	b.report.add(p)
	if b.onProblem != nil {
		b.onProblem(p)
	}
}
