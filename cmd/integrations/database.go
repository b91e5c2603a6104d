package main

import (
	"context"
	"strconv"
	"strings"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A database is one whose tables are in the stored format, with its integrations and what they have recorded.
type database struct {
	gorm  *gorm.DB
	conn  *conn.Conn
	store *mapping.Store
	// integrations are those that the command is about, in order: all, or the one that is chosen.
	integrations []*integrations.Integration
	chosen       *integrations.Integration // by --integration, or nil
	byID         map[uint64]*integrations.Integration
	records      map[uint64]mapping.RecordedModels

	// What has been asked already.
	located map[dialect.Name]dialect.Name
	shared  map[string]place
	scopes  map[string]*mapping.Scope
}

// openDatabase connects, and reads the integrations. integration is the value of --integration, or "".
func (c *connection) openDatabase(ctx context.Context, plugin integrations.Plugin, integration string) (*database, error) {
	db, err := c.open(ctx, plugin)
	if err != nil {
		return nil, err
	}
	d := &database{
		gorm: db, store: mapping.StoreOf(db.Config), byID: map[uint64]*integrations.Integration{},
		located: map[dialect.Name]dialect.Name{}, shared: map[string]place{}, scopes: map[string]*mapping.Scope{},
	}
	if d.conn, err = conn.Open(ctx, db); err != nil {
		return nil, err
	}
	if err := mapping.CheckFormat(d.conn); err != nil {
		return nil, err
	}
	if err := db.Order("id").Find(&d.integrations).Error; err != nil {
		return nil, err
	}
	for _, in := range d.integrations {
		d.byID[in.ID] = in
	}
	if integration != "" {
		if d.chosen, err = findIntegration(d.integrations, integration); err != nil {
			return nil, err
		}
		d.integrations = []*integrations.Integration{d.chosen}
	}
	d.records, err = mapping.RecordsByIntegration(d.conn)
	return d, err
}

// label names an integration as --integration takes it. One that is gone has only its ID.
func (d *database) label(integrationID uint64) string {
	if in := d.byID[integrationID]; in != nil {
		return in.Provider + "/" + in.Name
	}
	return strconv.FormatUint(integrationID, 10)
}

// locate returns the full name of a table, or the zero Name if there is none.
func (d *database) locate(name dialect.Name) (dialect.Name, error) {
	if full, known := d.located[name]; known || !d.canExist(name) {
		return full, nil
	}
	full, err := table.Locate(d.conn, name)
	if err == nil {
		d.located[name] = full
	}
	return full, err
}

// canExist reports whether a table could have a name.
func (d *database) canExist(name dialect.Name) bool {
	return mapping.Storable(name.String()) && d.conn.Dialect.CanName(name)
}

// noteLeftovers points out what the Laravel package has left that the plugin will not find.
func (d *database) noteLeftovers(out *output) error {
	for _, in := range d.integrations {
		if strings.HasSuffix(in.Provider, " ") || strings.HasSuffix(in.Name, " ") {
			out.note("integration %d is %q of %q; your application cannot find it until you remove the space at the end, in %s",
				in.ID, in.Name, in.Provider, d.store.Integrations)
		}
	}
	found, err := mapping.FindLaravelTables(d.conn)
	for _, laravel := range found {
		out.note("%s is the Laravel package's; the plugin uses %s, and sees none of its mappings", laravel.Mappings, d.store.Mappings)
	}
	return err
}
