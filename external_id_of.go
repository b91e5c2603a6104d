package integrations

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/utils"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// ExternalIDOf is an SQL expression for the external ID of each row of a model, in a query of your own. It is
// what [Integration.FindExternalID] would give, or NULL, and it uses the mapping table's index.
//
//	id := zendesk.ExternalIDOf(&Ticket{})
//	db.Model(&Ticket{}).Select("tickets.*, ? AS zendesk_id", id).Scan(&page)
//	db.Where("? IS NULL", id).Find(&unpushed)
//	db.Order(clause.OrderBy{Expression: id}).Find(&sorted)
//
// It refers to the model's table by its name, or by the alias that Table or an association in Joins gives it.
// Bad input fails the query.
func (in *Integration) ExternalIDOf(model any) clause.Expression {
	if in == nil {
		return externalIDOf{model: model}
	}
	return externalIDOf{new(*in), model}
}

type externalIDOf struct {
	integration *Integration
	model       any
}

// Build implements [clause.Expression].
func (e externalIDOf) Build(builder clause.Builder) {
	stmt, ok := builder.(*gorm.Statement)
	if !ok {
		_ = builder.AddError(fmt.Errorf("%w: ExternalIDOf needs a GORM statement", ErrInvalidDB))
		return
	}
	if err := e.build(stmt); err != nil {
		_ = stmt.AddError(err)
		// GORM drops the errors of a subquery, so the SQL must fail too.
		_, _ = stmt.WriteString("integrations_external_id_of_failed()")
	}
}

func (e externalIDOf) build(stmt *gorm.Statement) error {
	rowType, err := model.StructType(e.model)
	if err != nil {
		return err
	}
	// The table's columns are needed also to write a statement that is not to run.
	ctx := cmp.Or(stmt.Context, stmt.Statement.Context) // the statement of a join's condition has none
	db := stmt.Session(&gorm.Session{NewDB: true, Context: ctx})
	db.DryRun, db.Error = false, nil
	return e.integration.lookUp(ctx, db, rowType, func(scope *mapping.Scope) error {
		alias, err := aliasIn(stmt, scope.Table.Model)
		if err == nil {
			scope.ExternalIDOfRow(alias).Build(stmt)
		}
		return err
	})
}

// aliasIn returns the name by which a statement knows a model's table.
func aliasIn(stmt *gorm.Statement, m *model.Model) (string, error) {
	joining := "" // the alias of the join whose condition the statement is, if it is one
	if outer := stmt.Statement; outer != stmt && stmt.Schema == nil && len(outer.Joins) > 0 {
		joining, stmt = stmt.Table, outer
	}
	aliases := joinedAliases(stmt, m)
	switch {
	case slices.Contains(aliases, joining):
		return joining, nil
	case stmt.Table != "" && (isOnTable(stmt, m.Table.Table) || stmt.Schema != nil && stmt.Schema.Table == m.Schema.Table):
		return dialect.ParseName(stmt.Table).Table, nil
	case len(aliases) > 1:
		return "", fmt.Errorf("%w: the query joins %s as %q, and ExternalIDOf cannot tell which is meant", ErrInvalidDB, m.Table, aliases)
	case len(aliases) == 1:
		return aliases[0], nil
	}
	return m.Table.Table, nil
}

// joinedAliases returns the aliases under which a statement's Joins bring in a model's table.
func joinedAliases(stmt *gorm.Statement, m *model.Model) []string {
	aliases := map[string]bool{}
	for _, join := range stmt.Joins {
		path, joined := strings.Split(join.Name, "."), stmt.Schema
		for i := 0; i < len(path) && joined != nil && joined.Relationships.Relations[path[i]] != nil; i++ {
			joined = joined.Relationships.Relations[path[i]].FieldSchema
			alias := utils.JoinNestedRelationNames(path[:i+1])
			if i == len(path)-1 {
				alias = cmp.Or(join.Alias, alias)
			}
			if joined.Table == m.Schema.Table {
				aliases[alias] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(aliases))
}
