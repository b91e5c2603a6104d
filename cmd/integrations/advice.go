package main

import "strings"

// advice turns the ways out that the library's errors give a programmer into ones for an operator. Of two phrases
// that start alike, the longer comes first.
var advice = strings.NewReplacer(
	"run AutoMigrate with both of the plugin's models, migrate.Up or integrations migrate", "run integrations migrate",
	"run migrate.Up", "run integrations migrate",
	"create the plugin's tables with AutoMigrate instead", "let your application create the plugin's tables instead",
	"set the table prefix to", "give --prefix",
	"set a table prefix", "give --prefix",
	"rename the type to the table's name, or call migrate.Register with its model", "run integrations rename-type, or "+letItWrite,
	"call migrate.Register with its model", letItWrite,
	"call migrate.Register", "have your application register the model again",
	"which migrate.FindConflicts lists", "which integrations rename-type lists",
	"its own MappingType", "its own type",
	"call UnmapExternalID", "have your application unmap its ID",
	"name the key's columns in", "give --key with its columns in",
	"name its key column", "give --key",
	"; get one from FindOrCreate", "",
	". Get one from FindOrCreate", "",
	"MaxExternalIDLength is", "--max-length is",
)

const letItWrite = "let your application write to the table once, which records its model"

// explain returns an error as the command prints it.
func explain(err error) string {
	return advice.Replace(strings.TrimPrefix(err.Error(), "integrations: "))
}
