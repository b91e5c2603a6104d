package integrations_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A MarkedRow says who made it. No update lists Maker, and no two rows have the same one.
type MarkedRow struct {
	ID           uint
	Maker, Title string
	CreatedAt    time.Time
}

type softMarkedRow struct {
	MarkedRow
	DeletedAt gorm.DeletedAt
}

func (r *MarkedRow) marks() *MarkedRow { return r }

type markedModel interface{ marks() *MarkedRow }

// A markedID is an external ID of one of two integrations.
type markedID struct {
	integration int
	external    string
}

// An expectedRow is one row over its whole life. Another under the same key is another expectedRow.
type expectedRow struct {
	key          uint
	maker, title string
	deleted      bool              // softly
	holders      map[markedID]bool // every ID that it has had
}

type expectedMapping struct {
	row       *expectedRow
	tombstone bool
	overtaken bool // a row that took its key has been given an ID
}

// A markedHistory makes random calls, and keeps what the database must hold after each.
type markedHistory struct {
	*app
	random       *rand.Rand
	integrations [2]*integrations.Integration
	table        string
	soft         bool
	serial       int
	rows         map[uint]*expectedRow
	mappings     map[markedID]expectedMapping
}

var markedExternalIDs = []string{"a", "b", "c"}

func (h *markedHistory) model(row MarkedRow) markedModel {
	if h.soft {
		return &softMarkedRow{MarkedRow: row}
	}
	return &row
}

// draft returns a row with a maker and a title that no other has had.
func (h *markedHistory) draft(maker any) markedModel {
	h.serial++
	return h.model(MarkedRow{Maker: fmt.Sprint(maker, h.serial), Title: fmt.Sprint("title ", h.serial)})
}

func (h *markedHistory) anyID() markedID {
	return markedID{h.random.IntN(2), markedExternalIDs[h.random.IntN(len(markedExternalIDs))]}
}

// anyRow returns nil if the table is empty.
func (h *markedHistory) anyRow() *expectedRow {
	keys := slices.Sorted(maps.Keys(h.rows))
	if len(keys) == 0 {
		return nil
	}
	return h.rows[keys[h.random.IntN(len(keys))]]
}

// rowOf returns the row that an ID points at, if that still exists, and otherwise any row that took its key.
func (h *markedHistory) rowOf(id markedID) (own, replacement *expectedRow) {
	row := h.mappings[id].row
	switch {
	case row == nil:
		return nil, nil
	case h.rows[row.key] == row:
		return row, nil
	}
	return nil, h.rows[row.key]
}

// sharers returns the other live IDs of a row.
func (h *markedHistory) sharers(id markedID, row *expectedRow) (ids []markedID) {
	for other, m := range h.mappings {
		if other != id && m.row == row && !m.tombstone {
			ids = append(ids, other)
		}
	}
	return ids
}

func (h *markedHistory) point(id markedID, row *expectedRow) {
	h.mappings[id], row.holders[id] = expectedMapping{row: row}, true
	for other, m := range h.mappings {
		if _, replacement := h.rowOf(other); replacement == row {
			m.overtaken = true
			h.mappings[other] = m
		}
	}
}

func (h *markedHistory) add(row *MarkedRow) *expectedRow {
	if h.rows[row.ID] != nil {
		h.Fatalf("%s was given the key of %s", row.Maker, h.rows[row.ID].maker)
	}
	h.rows[row.ID] = &expectedRow{key: row.ID, maker: row.Maker, title: row.Title, holders: map[markedID]bool{}}
	return h.rows[row.ID]
}

// refused checks a write's error, which must be there if and only if the ID's row was replaced. The mapping
// may have let go of the key instead if it is a tombstone, or is overtaken.
func (h *markedHistory) refused(id markedID, err error) bool {
	_, replacement := h.rowOf(id)
	if replacement == nil || err == nil && (h.mappings[id].tombstone || h.mappings[id].overtaken) {
		Must(h, err)
		return false
	}
	Fails(h, err, integrations.ErrRowReplaced)
	return true
}

func (h *markedHistory) upsertSome() {
	way, integration := writeWays[h.random.IntN(len(writeWays))], h.random.IntN(2)
	records, given := make([]integrations.Record, 1), []MarkedRow(nil)
	if way.batch {
		records = make([]integrations.Record, 2+h.random.IntN(3))
	}
	for i := range records {
		id := markedID{integration, h.anyID().external}
		row := h.draft(id)
		records[i], given = integrations.Record{ExternalID: id.external, Row: row}, append(given, *row.marks())
	}
	in, results := h.integrations[integration], make([]integrations.Result, 1)
	way.within(h.app, func(a *app) {
		var err error
		if way.batch {
			results, err = in.UpsertManyByExternalID(a.ctx, a.db, records, title, integrations.ContinueOnError())
			Must(a, err)
		} else {
			results[0], err = in.UpsertByExternalID(a.ctx, a.db, records[0].ExternalID, records[0].Row, title)
			results[0].Err = err
		}
	})
	for i, r := range records {
		id := markedID{integration, r.ExternalID}
		h.Logf("upsert %v %s: %v, %v", id, way.name, results[i].Outcome, results[i].Err)
		if !h.refused(id, results[i].Err) {
			h.expectUpsert(id, given[i], r.Row.(markedModel).marks(), results[i].Outcome)
		}
	}
}

func (h *markedHistory) expectUpsert(id markedID, given MarkedRow, returned *MarkedRow, outcome integrations.Outcome) {
	row, _ := h.rowOf(id)
	want := updated
	switch {
	case row == nil:
		want = created
	case h.mappings[id].tombstone:
		want = restored
		taken := slices.ContainsFunc(h.sharers(id, row), func(other markedID) bool { return other.integration == id.integration })
		// A tombstone may have let go of a row that has had other IDs.
		if taken || len(row.holders) > 1 && outcome == created {
			want = created
		}
	case row.deleted:
		want = skipped
	}
	Equal(h, outcome, want)

	if outcome == created {
		given.ID = returned.ID
		row = h.add(&given)
		maps.DeleteFunc(h.mappings, func(_ markedID, m expectedMapping) bool { return m.row != nil && m.row.key == row.key })
	}
	if outcome != skipped {
		row.title, row.deleted = given.Title, false
		h.point(id, row)
	}
	Equal(h, []string{returned.Maker, returned.Title}, []string{row.maker, row.title})
}

func (h *markedHistory) deleteOne() {
	id := h.anyID()
	result, err := h.integrations[id.integration].DeleteByExternalID(h.ctx, h.db, id.external, h.model(MarkedRow{}))
	h.Logf("delete %v: %v, %v", id, result.Outcome, err)
	if h.refused(id, err) {
		return
	}
	row, _ := h.rowOf(id)
	switch {
	case row == nil || row.deleted || h.mappings[id].tombstone: // there is nothing of this ID's to delete
	case len(h.sharers(id, row)) > 0:
		Equal(h, result.Outcome, integrations.Detached)
	case h.soft:
		Equal(h, result.Outcome, deleted)
		row.deleted = true
	default:
		Equal(h, result.Outcome, deleted)
		delete(h.rows, row.key)
	}
	h.mappings[id] = expectedMapping{row: row, tombstone: true}
}

func (h *markedHistory) claimOne() {
	id, row := h.anyID(), h.anyRow()
	if row == nil {
		return
	}
	h.Logf("claim %v for row %d", id, row.key)
	in, model := h.integrations[id.integration], h.model(MarkedRow{ID: row.key})
	own, _ := h.rowOf(id)
	switch {
	case own == nil || h.random.IntN(2) == 0:
		Must(h, errorOf(in.RemapExternalID(h.ctx, h.db, id.external, model)))
	case own == row || h.mappings[id].tombstone:
		Must(h, in.MapExternalID(h.ctx, h.db, id.external, model))
	default:
		Fails(h, in.MapExternalID(h.ctx, h.db, id.external, model), integrations.ErrMappingAlreadyClaimed)
		return
	}
	h.point(id, row)
}

func (h *markedHistory) unmapOne() {
	id := h.anyID()
	h.Logf("unmap %v", id)
	Must(h, h.integrations[id.integration].UnmapExternalID(h.ctx, h.db, id.external, h.model(MarkedRow{})))
	delete(h.mappings, id)
}

func (h *markedHistory) prune() {
	h.Log("prune")
	Must(h, errorOf(integrations.PruneDangling(h.ctx, h.db, h.model(MarkedRow{}))))
	maps.DeleteFunc(h.mappings, func(id markedID, m expectedMapping) bool {
		own, _ := h.rowOf(id)
		return own == nil && !m.tombstone
	})
}

// createByHand makes a row of the application's own, under a key that the database picks if key is 0.
func (h *markedHistory) createByHand(key uint) {
	row := h.draft("the application ")
	row.marks().ID = key
	h.create(row)
	h.Logf("the application creates row %d", h.add(row.marks()).key)
}

func (h *markedHistory) changeARowByHand() {
	row := h.anyRow()
	if row == nil {
		return
	}
	model := h.model(MarkedRow{ID: row.key})
	switch {
	case row.deleted && h.random.IntN(3) > 0:
		h.Logf("the application restores row %d", row.key)
		Must(h, h.db.Unscoped().Model(model).Update("deleted_at", nil).Error)
		row.deleted = false
	case h.soft && h.random.IntN(2) == 0:
		h.Logf("the application soft-deletes row %d", row.key)
		Must(h, h.db.Delete(model).Error)
		row.deleted = true
	default:
		h.Logf("the application deletes row %d", row.key)
		Must(h, h.db.Unscoped().Delete(model).Error)
		delete(h.rows, row.key)
		if h.random.IntN(2) == 0 {
			h.createByHand(row.key)
		}
	}
}

func (h *markedHistory) truncate() {
	h.Log("the application truncates the table")
	h.truncateTable(h.table)
	clear(h.rows)
}

// checkRows checks that the table holds just what is expected: that no call wrote or deleted another's row.
func (h *markedHistory) checkRows() {
	var stored []softMarkedRow
	Must(h, h.db.Raw("SELECT * FROM "+h.table).Scan(&stored).Error)
	got, want := map[uint]string{}, map[uint]string{}
	for _, row := range stored {
		got[row.ID] = fmt.Sprintln(row.Maker, row.Title, row.DeletedAt.Valid)
	}
	for key, row := range h.rows {
		want[key] = fmt.Sprintln(row.maker, row.title, row.deleted)
	}
	Equal(h, got, want)
}

// checkLookUps checks that each ID reads its own row or none.
func (h *markedHistory) checkLookUps() {
	got, want := map[markedID]string{}, map[markedID]string{}
	for integration, in := range h.integrations {
		for _, external := range markedExternalIDs {
			id, found := markedID{integration, external}, h.model(MarkedRow{})
			if err := in.ResolveMapping(h.ctx, h.db, external, found); !errors.Is(err, gorm.ErrRecordNotFound) {
				Must(h, err)
				got[id] = found.marks().Maker
			}
			if row, _ := h.rowOf(id); row != nil && !row.deleted && !h.mappings[id].tombstone {
				want[id] = row.maker
			}
		}
	}
	Equal(h, got, want)
}

func (h *markedHistory) run(steps int) {
	actions := slices.Concat(
		slices.Repeat([]func(){h.upsertSome}, 6),
		slices.Repeat([]func(){h.deleteOne, h.claimOne, h.changeARowByHand}, 3),
		[]func(){h.unmapOne, h.prune, h.truncate, func() { h.createByHand(0) }})
	for range steps {
		actions[h.random.IntN(len(actions))]()
		h.checkRows()
		h.checkLookUps()
	}
}

func TestNoCallTouchesAnotherRecordsRow(t *testing.T) {
	const seeds, steps = 6, 60
	each(t, func(a *app) {
		// The clock ticks at each reading, so that no two rows are made at one time.
		now := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
		a = a.on(a.Open(a.T, gorm.Config{NowFunc: func() time.Time {
			now = now.Add(time.Second)
			return now
		}}, integrations.Plugin{}))
		a.migrate(&MarkedRow{}, &softMarkedRow{})
		for seed := range uint64(seeds) {
			table := []string{"marked_rows", "soft_marked_rows"}[seed%2]
			a.startingEmpty(fmt.Sprint("seed ", seed), []string{table}, func(a *app) {
				h := &markedHistory{
					app: a, random: rand.New(rand.NewPCG(seed, 0)), table: table, soft: seed%2 == 1,
					integrations: [2]*integrations.Integration{a.in, a.integration("other")},
					rows:         map[uint]*expectedRow{}, mappings: map[markedID]expectedMapping{},
				}
				h.run(steps)
			})
		}
	})
}
