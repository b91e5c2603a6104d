package main

import "gorm.io/gorm/clause"

// An OwnTicket has its external ID in a unique column.
type OwnTicket struct {
	Ticket
	ExternalID string `gorm:"size:500;uniqueIndex"`
}

// ownColumn is the practical limit: no mapping table, and one statement for a batch.
type ownColumn struct{ *bench }

func (ownColumn) table() string { return "own_tickets" }

func (o ownColumn) createTables() []string {
	check(o.bare.AutoMigrate(&OwnTicket{}))
	return []string{o.table()}
}

func (o ownColumn) seed(ids []string, rows []*Ticket) { o.batch(ids, rows)() }

func (o ownColumn) batch(ids []string, rows []*Ticket) func() {
	own := make([]OwnTicket, len(ids))
	for i, id := range ids {
		own[i] = OwnTicket{*rows[i], id}
	}
	return func() {
		check(o.bare.Clauses(clause.OnConflict{
			Columns:   []clause.Column{{Name: "external_id"}},
			DoUpdates: clause.AssignmentColumns([]string{"title", "status", "priority", "updated_at"}),
		}).Create(&own).Error)
	}
}

func (o ownColumn) resolveMany(ids []string) map[string]*Ticket {
	var rows []*OwnTicket
	check(o.bare.Where("external_id IN ?", ids).Find(&rows).Error)
	found := make(map[string]*Ticket, len(rows))
	for _, row := range rows {
		found[row.ExternalID] = &row.Ticket
	}
	return found
}
