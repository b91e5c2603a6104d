package table

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/keytext"
	"github.com/gorm-integrations/integrations/internal/model"
)

const linkAlias = "_integrations_link"

// linkSelection selects the rows that are linked to the owners with some values, and returns the columns that
// hold those. The join table's columns get names that no condition on the target will use.
func (t *Table) linkSelection(a *model.Association, owners [][]any) (Selection, []string) {
	var list, ownerColumns, matches []string
	for i, column := range t.joinColumns(a.OwnerSide) {
		alias := linkAlias + "_owner" + strconv.Itoa(i)
		list, ownerColumns = append(list, column+" AS "+alias), append(ownerColumns, alias)
	}
	for i, column := range t.joinColumns(a.TargetSide) {
		alias := linkAlias + "_target" + strconv.Itoa(i)
		list, matches = append(list, column+" AS "+alias), append(matches, t.qualified(t.ColumnOf(a.TargetSide.Referenced[i]))+" = "+alias)
	}
	name := dialect.ParseName(a.Join.Table)
	ofOwners := dialect.OneOf(t.joinColumns(a.OwnerSide), owners)
	links := dialect.SQL{"SELECT ", strings.Join(list, ","), " FROM ", name.Quoted(t.conn.Dialect), " WHERE ", ofOwners}
	if live := liveLinks(t.conn.Statement(), a.Join, name); live != nil {
		links = append(links, " AND ", live)
	}
	links = append(links, t.conn.LockClause(dialect.Latest))
	from := dialect.SQL{"(", links, ") AS " + linkAlias + " JOIN ", t.SQL.Name, " ON ", strings.Join(matches, " AND ")}
	return Selection{From: from, Where: dialect.SQL{"true"}, Deleted: true}, ownerColumns
}

// liveLinks is the condition that a join model adds to queries, as one that deletes softly does, or nil.
func liveLinks(db *gorm.DB, join *schema.Schema, name dialect.Name) clause.Expression {
	stmt := db.Statement
	stmt.Table, stmt.Schema = name.Table, join
	for _, c := range join.QueryClauses {
		stmt.AddClause(c)
	}
	return takeWhere(stmt)
}

func (t *Table) joinColumns(side model.JoinSide) []string {
	columns := make([]string, len(side.Foreign))
	for i, f := range side.Foreign {
		columns[i] = t.conn.Dialect.Quote(f.DBName)
	}
	return columns
}

// A Link joins an owner to a row of the target. One to add has the row, and one to remove its [Member.Referenced].
type Link struct {
	Owner, Target *model.Row
	Referenced    string
}

// linksPerStatement keeps a condition of many alternatives within SQLite's limit on depth.
const linksPerStatement = 250

// RemoveLinks deletes links to the table's rows through GORM, softly if the join model does so.
func (t *Table) RemoveLinks(a *model.Association, owner *Table, links []Link) error {
	return t.removeLinks(a, owner, links, func(db *gorm.DB) *gorm.DB { return db })
}

func (t *Table) removeLinks(a *model.Association, owner *Table, links []Link, narrow func(*gorm.DB) *gorm.DB) error {
	columns := slices.Concat(t.joinColumns(a.OwnerSide), t.joinColumns(a.TargetSide))
	for chunk := range slices.Chunk(links, linksPerStatement) {
		tuples := make([][]any, len(chunk))
		for i, link := range chunk {
			tuple, err := owner.Values(a.OwnerSide.Referenced, link.Owner.Value)
			if err != nil {
				return err
			}
			for part, text := range keytext.Split(link.Referenced, len(a.TargetSide.Referenced)) {
				tuple = append(tuple, t.keyPart(a.TargetSide.Referenced[part]).Arg(text))
			}
			tuples[i] = tuple
		}
		db := narrow(t.conn.Statement().Table(a.Join.Table)).Where(dialect.OneOf(columns, tuples))
		if err := db.Delete(reflect.New(a.Join.ModelType).Interface()).Error; err != nil {
			return blameHooks(a.Join, err)
		}
	}
	return nil
}

// AddLinks creates links to the table's rows through GORM, with the join model's hooks.
func (t *Table) AddLinks(a *model.Association, owner *Table, links []Link) error {
	// A soft-deleted link would stand in the way of a new one with its key.
	if len(a.Join.DeleteClauses) > 0 {
		purge := func(db *gorm.DB) *gorm.DB { return db.Session(&gorm.Session{SkipHooks: true}).Unscoped() }
		if err := t.removeLinks(a, owner, links, purge); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(links, t.conn.Traits.MaxParams/(2*len(a.Join.Fields))) {
		rows := reflect.New(reflect.SliceOf(a.Join.ModelType))
		rows.Elem().Set(reflect.MakeSlice(rows.Type().Elem(), len(chunk), len(chunk)))
		for i, link := range chunk {
			row := rows.Elem().Index(i)
			if err := errors.Join(t.fillSide(row, a.OwnerSide, link.Owner), t.fillSide(row, a.TargetSide, link.Target)); err != nil {
				return conn.Blame(err)
			}
		}
		if err := t.conn.Statement().Table(a.Join.Table).Omit(clause.Associations).Create(rows.Interface()).Error; err != nil {
			return blameHooks(a.Join, err)
		}
	}
	return nil
}

func (t *Table) fillSide(link reflect.Value, side model.JoinSide, row *model.Row) error {
	for i, f := range side.Foreign {
		if err := f.Set(t.conn.Ctx, link, side.Referenced[i].Get(row.Value).Interface()); err != nil {
			return err
		}
	}
	return nil
}

// blameHooks takes an error from writing links for a record's, if a hook of the join model may have returned it.
func blameHooks(join *schema.Schema, err error) error {
	if join.BeforeSave || join.BeforeCreate || join.AfterCreate || join.AfterSave || join.BeforeDelete || join.AfterDelete {
		return conn.Blame(err)
	}
	return err
}
