package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-redsync/redsync/v4"
	"gorm.io/gorm"
)

// A PlainMapping is the mapping table that a team would write, with the same indexes as the plugin's.
type PlainMapping struct {
	IntegrationID uint64 `gorm:"primaryKey;autoIncrement:false"`
	ExternalID    string `gorm:"primaryKey;size:500"`
	InternalType  string `gorm:"primaryKey;size:100;index:plain_by_row,priority:2"`
	InternalID    string `gorm:"size:255;index:plain_by_row,priority:1"`
	CreatedAt     time.Time
	UpdatedAt     time.Time
}

// plain is the plain port: the job done by hand with GORM and redsync, on a table of its own.
type plain[T any] struct {
	*bench
	shape[T]
}

func (p plain[T]) table() string { return "plain_" + p.name }

func (p plain[T]) createTables() []string {
	check(p.bare.AutoMigrate(&PlainMapping{}))
	check(p.bare.Table(p.table()).AutoMigrate(new(T)))
	return []string{p.table(), "plain_mappings"}
}

func (p plain[T]) mappings() *gorm.DB {
	return p.bare.Model(&PlainMapping{}).Where("integration_id = ? AND internal_type = ?", p.in.ID, p.table())
}

func (p plain[T]) mapping(id string, row *T) PlainMapping {
	return PlainMapping{IntegrationID: p.in.ID, ExternalID: id, InternalType: p.table(), InternalID: p.key(row)}
}

func (p plain[T]) resolve(id string) (*T, error) {
	var m PlainMapping
	if err := p.mappings().Where("external_id = ?", id).Take(&m).Error; err != nil {
		return nil, err
	}
	row := new(T)
	return row, p.bare.Table(p.table()).Where(p.keyColumns+" IN ?", []any{p.parseKey(m.InternalID)}).Take(row).Error
}

func (p plain[T]) lock(id string) (unlock func()) {
	mutex := p.redsync.NewMutex("plain:"+p.name+":"+id, quickRetries...)
	check(mutex.LockContext(p.ctx))
	return func() { must(mutex.UnlockContext(p.ctx)) }
}

// upsert calls Updates on a row that exists unless same, which may be nil, says that nothing changed.
// It returns the row with its key.
func (p plain[T]) upsert(id string, row *T, same func(a, b *T) bool) (saved *T, created bool) {
	defer p.lock(id)()
	stored, err := p.resolve(id)
	switch {
	case errors.Is(err, gorm.ErrRecordNotFound):
		check(p.bare.Transaction(func(tx *gorm.DB) error {
			if err := tx.Table(p.table()).Create(row).Error; err != nil {
				return err
			}
			return tx.Create(new(p.mapping(id, row))).Error
		}))
		return row, true
	case err != nil:
		check(err)
	case same == nil || !same(stored, row):
		check(p.bare.Table(p.table()).Model(stored).Select(p.fields).Updates(row).Error)
	}
	return stored, false
}

// upserts is the loop that stands in for every kind of upsert.
func (p plain[T]) upserts(same func(a, b *T) bool) method[T] {
	return oneByOne(func(id string, row *T) { p.upsert(id, row, same) })
}

// remove deletes a row and its mapping. It keeps no tombstone.
func (p plain[T]) remove(id string) {
	defer p.lock(id)()
	var m PlainMapping
	check(p.mappings().Where("external_id = ?", id).Take(&m).Error)
	check(p.bare.Transaction(func(tx *gorm.DB) error {
		if err := tx.Table(p.table()).Where(p.keyColumns+" IN ?", []any{p.parseKey(m.InternalID)}).Delete(new(T)).Error; err != nil {
			return err
		}
		return tx.Where(&m, "IntegrationID", "ExternalID", "InternalType").Delete(&PlainMapping{}).Error
	}))
}

// claim maps an ID to a saved row. It takes no lock, as the mapping's key settles a race.
func (p plain[T]) claim(id string, row *T) {
	var m PlainMapping
	switch err := p.mappings().Where("external_id = ?", id).Take(&m).Error; {
	case errors.Is(err, gorm.ErrRecordNotFound):
		check(p.bare.Create(new(p.mapping(id, row))).Error)
	case err != nil:
		check(err)
	case m.InternalID != p.key(row):
		check(fmt.Errorf("%s belongs to another row", id))
	}
}

// sweep upserts a whole listing, and removes the records that it lacks.
func (p plain[T]) sweep(ids []string, rows []*T) func() {
	return func() {
		var mapped []string
		check(p.mappings().Pluck("external_id", &mapped).Error)
		seen := make(map[string]bool, len(ids))
		for i, id := range ids {
			p.upsert(id, rows[i], nil)
			seen[id] = true
		}
		for _, id := range mapped {
			if !seen[id] {
				p.remove(id)
			}
		}
	}
}

// With redsync's default delay, workers that contend would mostly sleep.
var quickRetries = []redsync.Option{redsync.WithTries(5000), redsync.WithRetryDelay(2 * time.Millisecond)}

func (p plain[T]) resolveMany(ids []string) map[string]*T {
	found := make(map[string]*T, len(ids))
	for chunk := range slices.Chunk(ids, 500) {
		var mappings []PlainMapping
		check(p.mappings().Select("external_id", "internal_id").Where("external_id IN ?", chunk).Find(&mappings).Error)
		keys, byKey := make([]any, len(mappings)), make(map[string]string, len(mappings))
		for i, m := range mappings {
			keys[i], byKey[m.InternalID] = p.parseKey(m.InternalID), m.ExternalID
		}
		if len(keys) == 0 {
			continue
		}
		var rows []*T
		check(p.bare.Table(p.table()).Where(p.keyColumns+" IN ?", keys).Find(&rows).Error)
		for _, row := range rows {
			found[byKey[p.key(row)]] = row
		}
	}
	return found
}

// orphans pages through 1,000 keys at a time, and compares in Go.
func (p plain[T]) orphans() (count int) {
	page := p.bare.Table(p.table()).Select(p.keyColumnList() + ", created_at").Order(p.keyColumnList()).Limit(1000).Session(&gorm.Session{})
	for next := page; ; {
		var rows []*T
		if check(next.Find(&rows).Error); len(rows) == 0 {
			return count
		}
		keys := make([]string, len(rows))
		for i, row := range rows {
			keys[i] = p.key(row)
		}
		var mapped []string
		check(p.bare.Model(&PlainMapping{}).Where("internal_type = ? AND internal_id IN ?", p.table(), keys).Pluck("internal_id", &mapped).Error)
		isMapped := make(map[string]bool, len(mapped))
		for _, key := range mapped {
			isMapped[key] = true
		}
		for _, key := range keys {
			if !isMapped[key] {
				count++
			}
		}
		next = page.Where(p.keyColumns+" > ?", p.parseKey(keys[len(keys)-1]))
	}
}

// seed stores rows quickly. It is not timed.
func (p plain[T]) seed(ids []string, rows []*T) {
	check(p.bare.Table(p.table()).CreateInBatches(rows, 250).Error)
	mappings := make([]PlainMapping, len(ids))
	for i, id := range ids {
		mappings[i] = p.mapping(id, rows[i])
	}
	if len(mappings) > 0 {
		check(p.bare.CreateInBatches(mappings, 1000).Error)
	}
}
