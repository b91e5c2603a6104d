package main

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gorm-integrations/integrations"
)

// A Contact has 14 synced fields, and so 91 pairs of them.
type Contact struct {
	ID                                                     uint64
	F0, F1, F2, F3, F4, F5, F6, F7, F8, F9, G0, G1, G2, G3 string   `gorm:"size:40"`
	Patched                                                []string `gorm:"-"` // the fields that change in this record
	CreatedAt, UpdatedAt                                   time.Time
}

const contactColumns = 14

// contacts changes one pair of fields in each record, and another pair in the next.
func contacts() shape[Contact] {
	var fields []string
	var pairs [][]string
	for c := 1; c <= contactColumns; c++ {
		name := reflect.TypeFor[Contact]().Field(c).Name
		for _, earlier := range fields {
			pairs = append(pairs, []string{earlier, name})
		}
		fields = append(fields, name)
	}
	s := numbered("contacts", func(c *Contact) uint64 { return c.ID }, func(i, changes int) *Contact {
		c := &Contact{Patched: pairs[i%len(pairs)]}
		for _, name := range fields {
			value := fmt.Sprint(name, " of ", i)
			if slices.Contains(c.Patched, name) {
				value += fmt.Sprint(", day ", changes)
			}
			c.field(name).SetString(value)
		}
		return c
	})
	s.fields = fields
	return s
}

func (c *Contact) field(name string) reflect.Value {
	return reflect.ValueOf(c).Elem().FieldByName(name)
}

// patchRecord holds only the fields that change, so writing any other would show.
func patchRecord(id string, c *Contact) integrations.Record {
	patch := &Contact{}
	for _, name := range c.Patched {
		patch.field(name).Set(c.field(name))
	}
	return integrations.Record{ExternalID: id, Row: patch, Fields: c.Patched}
}

// patchOperations apply a page of patches that has 91 different field lists.
func patchOperations(b *bench) []operation {
	c := newContest(b, contacts())
	plainPatches := oneByOne(func(id string, row *Contact) {
		port := c.plain
		port.fields = row.Patched
		port.upsert(id, row, nil)
	})
	op := func(name string, m method[Contact]) operation {
		return againstPlain(name, c.ours.writes(changed(pageSize), m), c.theirs.writes(changed(b.sample), plainPatches))
	}
	return []operation{
		op("91 field lists", c.plugin.batchOf(integrations.Updated, patchRecord)),
		op("91 field lists, with versions", c.plugin.versioned(integrations.Updated, patchRecord)),
		op("91 field lists, delivered again", c.plugin.replayed(integrations.Unchanged, 0, patchRecord)),
	}
}
