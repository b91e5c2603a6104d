package integrations

import "github.com/gorm-integrations/integrations/internal/model"

// inRounds plans each record in order and writes them together, except that a record whose row has a write
// pending waits for the next round. Each record thus sees what it would have seen had it come by itself.
// Most batches take one round; an ID that changes n times takes n.
func inRounds(records []*record, plan func(*record) error, write func(round []*record) error) error {
	link(records)
	for queue, first := records, true; len(queue) > 0; first = false {
		var round []*record
		for i := 0; i < len(queue); i++ {
			r := queue[i]
			if r.waits {
				continue
			}
			if err := plan(r); err != nil {
				return err
			}
			switch {
			case r.writesRow():
				round = append(round, r)
			case r.next != nil && first: // it is further along the queue, in its place
				r.next.waits = false
			case r.next != nil:
				r.next.waits, queue = false, append(queue, r.next)
			}
		}
		if err := write(round); err != nil {
			return err
		}
		queue = nil
		for _, r := range round {
			if r.next != nil {
				r.next.waits, queue = false, append(queue, r.next)
			}
		}
	}
	return nil
}

// link chains the records that share an ID or, since several IDs may point at one row, a row.
func link(records []*record) {
	type target struct {
		row        *model.Row
		externalID string
	}
	if len(records) == 1 {
		return
	}
	last := make(map[target]*record, len(records))
	for _, r := range records {
		t := target{row: r.entry.Row}
		if t.row == nil {
			t.externalID = r.ExternalID
		}
		if earlier := last[t]; earlier != nil {
			earlier.next, r.waits = r, true
		}
		last[t] = r
	}
}
