package integrations

import (
	"cmp"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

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
	db := stmt.Session(&gorm.Session{NewDB: true, Context: stmt.Context})
	db.DryRun, db.Error = false, nil
	return e.integration.lookUp(stmt.Context, db, rowType, func(scope *mapping.Scope) error {
		scope.ExternalIDOfRow(aliasIn(stmt, scope.Table.Model)).Build(stmt)
		return nil
	})
}

// aliasIn returns the name by which a statement knows a model's table.
func aliasIn(stmt *gorm.Statement, m *model.Model) string {
	if stmt.Table != "" && isOnTable(stmt, m.Table.Table) {
		return stmt.Table
	}
	if stmt.Schema != nil {
		for _, join := range stmt.Joins {
			relation := stmt.Schema.Relationships.Relations[join.Name]
			if relation != nil && relation.FieldSchema.Table == m.Schema.Table {
				return cmp.Or(join.Alias, join.Name)
			}
		}
	}
	return m.Table.Table
}
