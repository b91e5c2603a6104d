package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

// An Employee belongs to the tenant that its column names.
type Employee struct {
	ID     uint
	Tenant string `gorm:"size:50"`
	Email  string `gorm:"size:100"`
}

func syncByColumn(ctx context.Context, db *gorm.DB, tenant, id, email string) (integrations.Result, error) {
	hr, err := integrations.FindOrCreate(ctx, db, "hr", tenant)
	if err != nil {
		return integrations.Result{}, err
	}
	employee := Employee{Tenant: tenant, Email: email}
	return hr.UpsertByExternalID(ctx, db.Where("tenant = ?", tenant), id, &employee, []string{"Email"}, integrations.AdoptBy("Email"))
}

// Each tenant has an integration, and a condition keeps its writes to its own rows.
func Example_tenantsByColumn() {
	ctx, db, _ := setUp(&Employee{})
	check(db.Create(&Employee{Tenant: "acme", Email: "a@example.com"}).Error)

	for _, tenant := range []string{"globex", "acme"} {
		result, err := syncByColumn(ctx, db, tenant, "7", "a@example.com")
		check(err)
		fmt.Println(tenant, result.Outcome)
	}

	check(db.Model(&Employee{}).Where("tenant = 'globex'").Update("tenant", "initech").Error)
	_, err := syncByColumn(ctx, db, "globex", "7", "b@example.com")
	fmt.Println(errors.Is(err, integrations.ErrRowHidden))
	// Output:
	// globex Created
	// acme Adopted
	// true
}

const employeePolicy = `
ALTER TABLE employees ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON employees USING (tenant = current_setting('app.tenant'));`

func syncUnderPolicy(ctx context.Context, db *gorm.DB, tenant, id, email string) (result integrations.Result, err error) {
	hr, err := integrations.FindOrCreate(ctx, db, "hr", tenant)
	if err != nil {
		return result, err
	}
	err = db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec("SELECT set_config('app.tenant', ?, true)", tenant).Error; err != nil {
			return err
		}
		result, err = hr.UpsertByExternalID(ctx, tx, id, &Employee{Tenant: tenant, Email: email}, []string{"Email"})
		return err
	})
	return result, err
}

func syncInSchema(ctx context.Context, db *gorm.DB, tenant, id, email string) (result integrations.Result, err error) {
	hr, err := integrations.FindOrCreate(ctx, db, "hr", tenant)
	if err != nil {
		return result, err
	}
	err = db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec("SELECT set_config('search_path', quote_ident(?) || ', public', true)", tenant).Error; err != nil {
			return err
		}
		result, err = hr.UpsertByExternalID(ctx, tx, id, &Employee{Email: email}, []string{"Email"})
		return err
	})
	return result, err
}

func openPostgres() *gorm.DB {
	db, err := gorm.Open(postgres.Open(os.Getenv("DATABASE_URL")))
	check(err)
	check(db.Use(integrations.Plugin{}))
	return db
}

// This needs PostgreSQL, with employeePolicy and a role that it binds. TestRowLevelSecurityRecipe runs it there.
func Example_tenantsByRowLevelSecurity() {
	result, err := syncUnderPolicy(context.Background(), openPostgres(), "acme", "7", "a@example.com")
	log.Println(result.Outcome, err)
}

// This needs PostgreSQL, with a table of employees in the schema acme. TestSchemaRecipe runs it there.
func Example_tenantsBySchema() {
	result, err := syncInSchema(context.Background(), openPostgres(), "acme", "7", "a@example.com")
	log.Println(result.Outcome, err)
}
