package table

import (
	"fmt"
	"strings"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Member is a row of an association's target that goes with an owner: a child, or the far end of a link.
type Member struct {
	Key string
	// Referenced is, at the end of a link, the text of the fields to which the link refers.
	Referenced string
}

// Members returns, for each of the owner's rows, the rows of the target that go with it and that meet a
// condition. Soft-deleted children are left out; links to soft-deleted rows are not.
func (t *Table) Members(a *model.Association, owner *Table, rows []*model.Row, condition dialect.SQL) ([][]Member, error) {
	members := make([][]Member, len(rows))
	size := conn.ChunkSize / max(1, len(a.Referenced), len(a.OwnerSide.Referenced))
	for start := 0; start < len(rows); start += size {
		end := min(start+size, len(rows))
		if err := t.readMembers(a, owner, rows[start:end], condition, members[start:end]); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (t *Table) readMembers(a *model.Association, owner *Table, rows []*model.Row, condition dialect.SQL, members [][]Member) error {
	referenced := a.Referenced
	if a.Join != nil {
		referenced = a.OwnerSide.Referenced
	}
	tuples, err := owner.tuples(referenced, rows)
	if err != nil {
		return err
	}
	owners, err := owner.indexByText(referenced, rows)
	if err != nil {
		return err
	}
	selection := t.childSelection
	if a.Join != nil {
		selection = t.linkSelection
	}
	q, ownerColumns := selection(a, tuples)
	q.Where, q.Suffix = dialect.SQL{q.Where, " AND ", condition}, dialect.SQL{t.conn.LockClause(dialect.Latest)}
	ownerTexts, extra := owner.textColumns(referenced, ownerColumns)
	targetTexts, more := t.textColumns(a.TargetSide.Referenced, t.qualifiedAll(a.TargetSide.Referenced))
	return t.SelectKeys(q, append(extra, more...), func(key string, _ []string) error {
		at, found := owners.find(keytext.Join(ownerTexts))
		if !found {
			return fmt.Errorf("%w: the foreign key %q of %s is spelled unlike any key that the database matches it with",
				model.ErrInvalidModel, ownerTexts, a.Name)
		}
		member := Member{Key: key}
		if a.Join != nil {
			member.Referenced = keytext.Join(targetTexts)
		}
		members[at] = append(members[at], member)
		return nil
	})
}

// childSelection selects the children of the owners with some values, and returns the columns that hold those.
func (t *Table) childSelection(a *model.Association, owners [][]any) (Selection, []string) {
	columns := t.qualifiedAll(a.Foreign)
	where := dialect.OneOf(columns, owners)
	if a.TypeField != nil {
		where = append(where, " AND ", t.qualified(t.ColumnOf(a.TypeField)), " = ", dialect.Bind(a.TypeValue))
	}
	return Selection{From: dialect.SQL{t.SQL.Name}, Where: where}, columns
}

func (t *Table) qualifiedAll(fields []*model.Field) []string {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = t.qualified(t.ColumnOf(f))
	}
	return columns
}

// textColumns selects, as [model.Model.TextOf] spells them, some columns that hold values of the table's fields.
func (t *Table) textColumns(fields []*model.Field, columns []string) (texts []string, extra []ExtraColumn) {
	texts = make([]string, len(fields))
	for i, f := range fields {
		extra = append(extra, ExtraColumn{t.conn.Dialect.ToText(columns[i], t.keyPart(f)), &texts[i]})
	}
	return texts, extra
}

func (t *Table) keyPart(f *model.Field) dialect.KeyPart {
	return dialect.KeyPart{Column: *t.ColumnOf(f), Hex: f.HoldsBytes(*t.ColumnOf(f))}
}

// A textIndex finds a row by the text of some fields, also as a foreign key that ignores case or padding may spell it.
type textIndex struct{ exact, loose map[string]int }

func loosely(text string) string { return strings.ToLower(strings.TrimRight(text, " ")) }

func (t *Table) indexByText(fields []*model.Field, rows []*model.Row) (textIndex, error) {
	index := textIndex{make(map[string]int, len(rows)), make(map[string]int, len(rows))}
	for i, row := range rows {
		text, err := t.Model.TextOf(t.conn.Ctx, fields, row.Value)
		if err != nil {
			return index, conn.Blame(err)
		}
		index.exact[text], index.loose[loosely(text)] = i, i
	}
	return index, nil
}

func (index textIndex) find(text string) (at int, found bool) {
	if at, found = index.exact[text]; found {
		return at, true
	}
	at, found = index.loose[loosely(text)]
	return at, found
}
