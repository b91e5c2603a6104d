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
// An upsert creates the row of an external ID, or updates the listed fields.
//
//	ticket := Ticket{Title: "Printer on fire", Status: "open"}
//	result, err := zendesk.UpsertByExternalID(ctx, db, "4521", &ticket, []string{"Title", "Status"})
//
// [Integration.UpsertManyByExternalID] applies a page of records, and a [Batcher] forms such batches from the
// calls of many goroutines. [AdoptBy] and [Integration.MapExternalID] tie an ID to a row that you already have.
//
// Each write is atomic. Given a transaction, it becomes part of it, and may return [ErrRetryTransaction].
// Where and Scopes on the *gorm.DB keep it to the rows that match.
//
// # Relations
//
// A record names its parents, links and children by their external IDs, in [With] or [Record.Related].
//
//	result, err := github.UpsertByExternalID(ctx, db, "7001", &issue, []string{"Title"},
//		integrations.With("Author", integrations.Record{ExternalID: "501", Row: &User{Login: "user-a"}}),
//		integrations.With("Labels", integrations.Record{ExternalID: "801", Row: &Label{Name: "bug"}}))
//
// # Events
//
// [AtVersion] makes events that arrive late harmless, and [Partial] those that carry only some fields.
// [Integration.DeleteByExternalID] and [Integration.MergeExternalID] follow the provider's deletes and merges.
// [Integration.BeginSweep] and [Integration.FinishSweep] delete what it no longer lists.
//
// # Reading
//
// [Resolve] and [ResolveMany] go from IDs to rows. [Integration.FindExternalID] goes back, and
// [Integration.ExternalIDOf] does so in a query of your own.
//
//	ticket, err := integrations.Resolve[Ticket](ctx, db, zendesk, "4521")
//
// [FindOrphans], [FindDangling] and [Integration.FindMissing] find where rows, mappings and the provider disagree.
//
// # Concurrency
//
// Everything here is safe for concurrent use, from any number of processes. The database's own locks keep
// the promise; [Plugin.Locker] only keeps waiting upserts off its connections.
package integrations
