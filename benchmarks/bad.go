package main

import (
	"math/rand/v2"

	"github.com/gorm-integrations/integrations"
)

// A Payment has a constraint, so only the database can tell that one is bad.
type Payment struct {
	ID uint64
	Synced
	Amount int `gorm:"check:amount >= 0"`
}

// isBad picks three of every ten records, in no pattern, and none of those that are seeded.
func isBad(number int) bool {
	random := rand.New(rand.NewPCG(1, uint64(number/10))) //nolint:gosec // Not a secret.
	return number >= smallTable && random.Perm(10)[number%10] < 3
}

// continueOnError races a page of new records, 30% of them bad, with single upserts of such records.
func continueOnError(b *bench) operation {
	payments := numbered("payments", func(p *Payment) uint64 { return p.ID }, func(i, changes int) *Payment {
		if isBad(i) {
			return &Payment{Synced: synced(i, changes), Amount: -1}
		}
		return &Payment{Synced: synced(i, changes), Amount: i}
	})
	payments.fields = append([]string{"Amount"}, syncedFields...)
	s := newSide(b, payments, plugin[Payment]{b, payments}, smallTable)

	batch := func(ids []string, rows []*Payment) func() {
		all := makeRecords(ids, rows, plainRecord)
		return func() {
			for i, result := range must(b.in.UpsertManyByExternalID(b.ctx, b.db, all, payments.fields, integrations.ContinueOnError())) {
				expect("rejected", result.Err != nil, rows[i].Amount < 0)
			}
		}
	}
	singles := oneByOne(func(id string, row *Payment) {
		_, err := b.in.UpsertByExternalID(b.ctx, b.db, id, row, payments.fields)
		if row.Amount >= 0 {
			check(err)
		}
		expect("rejected", err != nil, row.Amount < 0)
	})
	return operation{
		name:      "ContinueOnError, 30% bad",
		ours:      s.writes(freshExcept(pageSize, isBad), batch),
		baselines: []baseline{{versusSingles, s.writes(freshExcept(b.sample, isBad), singles)}},
	}
}
