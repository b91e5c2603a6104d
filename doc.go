// Package integrations is a GORM plugin that ties the IDs of providers such as Zendesk, Stripe or GitHub to
// your own rows. Within an integration and a model type, an external ID belongs to exactly one row, whatever
// races, crashes or replays happen. It works on PostgreSQL, MySQL, MariaDB and SQLite.
//
// # Setting up
//
//	db.Use(integrations.Plugin{})
//	db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Ticket{})
//	zendesk, err := integrations.FindOrCreate(ctx, db, "zendesk", "acme")
//
// Any model with a primary key of integers, strings or bytes will do. Its mappings are stored under its
// table name, or under what its MappingType() string method returns.
//
// # Writing
//
// [Integration.UpsertByExternalID] creates or updates the row of an ID, [Integration.UpsertManyByExternalID]
// does so for a batch, and [Integration.DeleteByExternalID] deletes one. [AtVersion] makes events that
// arrive late harmless. [Integration.MapExternalID] ties an ID to a row that you have saved yourself.
//
// Each write is atomic. Given a transaction, it becomes part of it, and may return [ErrRetryTransaction].
// Writes refuse a *gorm.DB that carries conditions.
//
// # Reading
//
// [Resolve] and [ResolveMany] go from IDs to rows, and [Integration.FindExternalID] goes back. [FindOrphans],
// [FindDangling] and [Integration.FindMissing] find where rows, mappings and the provider disagree.
//
// # Concurrency
//
// Everything here is safe for concurrent use, from any number of processes. The database's own locks keep
// the promise; [Plugin.Locker] only keeps waiting upserts off its connections.
package integrations
