package integrations

import (
	"fmt"
	"slices"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// candidates are the rows that the records with some values in their [AdoptBy] fields could adopt.
type candidates struct{ rows []*model.Row }

// mayAdopt reports whether a record with no row has one to adopt, or might once someone looks.
func (u *upsert) mayAdopt(r *record) bool {
	if r.candidates != nil {
		return len(r.candidates.rows) > 0
	}
	return r.flags.has(adoptBy) && !slices.ContainsFunc(u.adoptFields, func(f *model.Field) bool { return f.IsBlank(u.conn.Ctx, r.given) })
}

// findAdoptable locks the candidates of each record that has no row.
func (u *upsert) findAdoptable(records []*record) error {
	var (
		tuples  [][]any
		groups  []*candidates
		byTuple = map[string]*candidates{}
	)
	for _, r := range records {
		if r.entry.Row != nil || !u.mayAdopt(r) {
			continue
		}
		tuple, signature := make([]any, len(u.adoptFields)), ""
		for i, f := range u.adoptFields {
			value, err := f.Value(u.conn.Ctx, r.given)
			if err != nil {
				return blamed(u.conn, err)
			}
			tuple[i], signature = value, signature+fmt.Sprintf("%#v,", dialect.Plain(value))
		}
		if byTuple[signature] == nil {
			byTuple[signature] = &candidates{}
			tuples, groups = append(tuples, tuple), append(groups, byTuple[signature])
		}
		r.candidates = byTuple[signature]
	}
	if len(tuples) == 0 {
		return nil
	}
	matches, err := u.scope.LockUnmapped(u.adoptFields, tuples)
	if err != nil {
		return blamed(u.conn, err) // a value may be one that its column cannot hold
	}
	for i, rows := range matches {
		groups[i].rows = rows
	}
	return u.disown(records, slices.Concat(matches...))
}

// disown takes a row that is about to be adopted away from any tombstone that points at it, whose ID would
// otherwise take it back. There is one only if the application has restored the row of a deleted record.
func (u *upsert) disown(records []*record, rows []*model.Row) error {
	keys := model.Keys(rows)
	ids, err := u.scope.Tombstones(keys)
	switch {
	case err != nil || len(ids) == 0:
		return err
	case len(records) > 1: // the deleted record may be among them
		return blamed(u.conn, errOutOfOrder)
	case u.decide(records[0]) != Adopted:
		return nil
	}
	entries := mapping.NewEntries(ids)
	return u.scope.Edit(entries, mapping.LockExisting, func() error {
		for _, e := range entries {
			if e.Tombstone && slices.Contains(keys, e.Key) {
				e.Key = ""
			}
		}
		return nil
	})
}

// adopt gives the record its one candidate, which no later record can then have.
func (u *upsert) adopt(r *record) error {
	rows := r.candidates.rows
	if len(rows) > 1 {
		return fmt.Errorf("%w: external ID %.60q could adopt %d rows of %s by %v, such as %q and %q",
			ErrAmbiguousMatch, r.ExternalID, len(rows), u.model.Type, u.adoptBy, rows[0].Key, rows[1].Key)
	}
	if flaw := keytext.Flaw(rows[0].Key, keytext.MaxLength); flaw != "" {
		return fmt.Errorf("%w: the key %.60q of the row to adopt %s", ErrInvalidModel, rows[0].Key, flaw)
	}
	r.entry.Row, r.candidates.rows = rows[0], nil
	return nil
}
