package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
)

// connection is the flags that every command has.
type connection struct {
	DSN    string `env:"DATABASE_URL" help:"The database: postgres://…, mysql://…, user:password@tcp(host)/db, or a SQLite file." placeholder:"DSN"`
	Prefix string `help:"The TablePrefix of your GORM naming strategy, for the plugin's two tables."`

	source source
}

func (c *connection) open(ctx context.Context, plugin integrations.Plugin) (db *gorm.DB, err error) {
	if c.DSN == "" {
		return nil, errors.New("name a database with --dsn or DATABASE_URL")
	}
	if c.source.pool == nil {
		if c.source, err = openSource(c.DSN); err != nil {
			return nil, err
		}
	}
	if err = c.source.pool.PingContext(ctx); err == nil {
		db, err = gorm.Open(c.source.dialector, &gorm.Config{Logger: logger.Discard, NamingStrategy: schema.NamingStrategy{TablePrefix: c.Prefix}})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", serverAnswer(err))
	}
	return db.WithContext(ctx), db.Use(plugin)
}

func (c *connection) close() error {
	if c.source.pool == nil {
		return nil
	}
	return c.source.pool.Close()
}

// tableFlags say what a table's name does not.
type tableFlags struct {
	Key  string `help:"The key column, or a,b in the order of the model's fields. Default: the recorded key, or the primary key." placeholder:"COLUMN"`
	Type string `help:"The mappings' internal_type. Default: the recorded type, or the table's name."`
}

func (f tableFlags) table(name string) integrations.Table {
	return integrations.Table{Name: name, Key: f.Key, Type: f.Type}
}

// findIntegration takes provider/name, an ID, or a name or provider that only one integration has.
func findIntegration(all []*integrations.Integration, given string) (*integrations.Integration, error) {
	matches := slices.DeleteFunc(slices.Clone(all), func(in *integrations.Integration) bool {
		names := []string{in.Provider + "/" + in.Name, in.Provider + ":" + in.Name, strconv.FormatUint(in.ID, 10), in.Name, in.Provider}
		return !slices.Contains(names, given)
	})
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("there is no integration %q; there are: %s", given, describe(all))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q could be any of these integrations; give provider/name: %s", given, describe(matches))
}

func describe(all []*integrations.Integration) string {
	const most = 20
	var names []string
	for _, in := range all[:min(len(all), most)] {
		names = append(names, fmt.Sprintf("%s/%s (%d)", in.Provider, in.Name, in.ID))
	}
	if len(all) > most {
		names = append(names, fmt.Sprint("and ", len(all)-most, " more"))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
