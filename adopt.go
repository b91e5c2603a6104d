package integrations

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
	"github.com/gorm-integrations/integrations/internal/table"
)

// mayAdopt reports whether a record with no row has one to adopt, or might once someone looks.
func (u *upsert) mayAdopt(r *record) bool {
	if r.candidates != nil {
		return !r.candidates.IsEmpty()
	}
	return r.flags.has(adoptBy) && !r.Deleted &&
		!slices.ContainsFunc(u.adoptFields, func(f *model.Field) bool { return f.IsBlank(u.conn.Ctx, r.given) })
}

// findAdoptable locks the candidates of each record that has no row.
func (u *upsert) findAdoptable(records []*record) error {
	var (
		tuples  [][]any
		names   []string
		groups  []*table.Match
		byTuple = map[string]*table.Match{}
	)
	for _, r := range records {
		if r.entry.Row != nil || !u.mayAdopt(r) {
			continue
		}
		tuple, err := u.scope.Table.Values(u.adoptFields, r.given)
		if err != nil {
			return err
		}
		plain := make([]any, len(tuple))
		for i, value := range tuple {
			plain[i] = dialect.Plain(value)
		}
		signature := fmt.Sprintf("%#v", plain)
		if byTuple[signature] == nil {
			byTuple[signature] = &table.Match{}
			tuples, groups, names = append(tuples, tuple), append(groups, byTuple[signature]), append(names, u.lockName(plain))
		}
		r.candidates = byTuple[signature]
	}
	if len(tuples) == 0 {
		return nil
	}
	// There may be no row to lock yet, and two integrations that both found none would both create one.
	if err := u.scope.LockNames(names); err != nil {
		return err
	}
	matches, err := u.scope.LockUnmapped(u.adoptFields, tuples)
	if err != nil {
		return err
	}
	for i, match := range matches {
		match.Rows = slices.DeleteFunc(match.Rows, func(row *model.Row) bool { return slices.Contains(u.unsavedHolders(row.Key), u.integration.ID) })
		*groups[i], matches[i] = match, match
	}
	return checkUncontested(records, matches)
}

// findAdoptableLate is for a record that has lost its row since findAdoptable looked.
func (u *upsert) findAdoptableLate(r *record) error {
	switch {
	case r.entry.Row != nil || r.candidates != nil || !u.mayAdopt(r):
		return nil
	case len(u.records) > 1: // a search would not see what the earlier records have mapped
		return errOutOfOrder
	}
	return u.findAdoptable(u.records)
}

// checkUncontested splits a batch in which one record could adopt the row that another's tombstone would take back.
func checkUncontested(records []*record, matches []table.Match) error {
	candidates := map[string]bool{}
	for _, match := range matches {
		for _, row := range match.Rows {
			candidates[row.Key] = true
		}
	}
	if slices.ContainsFunc(records, func(r *record) bool { return r.entry.Row != nil && candidates[r.entry.Key] }) {
		return errOutOfOrder
	}
	return nil
}

// lockName is the same for any values that a collation may take for equal: it ignores case, accents and spaces.
func (u *upsert) lockName(tuple []any) string {
	parts := make([]string, len(tuple))
	for i, value := range tuple {
		text := fmt.Sprint(value)
		if t, ok := value.(time.Time); ok {
			text = t.UTC().Format(time.DateTime)
		}
		parts[i] = u.adoptFields[i].DBName + "=" + strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || unicode.IsMark(r) {
				return -1
			}
			return r
		}, norm.NFKD.String(cases.Fold().String(text)))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\x00")
}

// adopt gives the record its one candidate, which no later record can then have.
func (u *upsert) adopt(r *record) error {
	match := r.candidates
	if match.More || len(match.Rows) > 1 {
		count := "2"
		if match.More {
			count = "over 2"
		}
		return conn.Blame(fmt.Errorf("%w: external ID %.60q could adopt %s rows of %s by %v, such as %q",
			ErrAmbiguousMatch, r.ExternalID, count, u.model.Type, u.adoptBy, model.Keys(match.Rows)))
	}
	row := match.Rows[0]
	if flaw := keytext.Flaw(row.Key, keytext.MaxLength); flaw != "" {
		return conn.Blame(fmt.Errorf("%w: the key %.60q of the row to adopt %s", ErrInvalidModel, row.Key, flaw))
	}
	*match = table.Match{}
	r.entry.Point(row)
	u.noteUnsaved(row.Key)
	r.compare(u.scope.Table)
	return nil
}
