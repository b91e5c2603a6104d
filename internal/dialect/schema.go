package dialect

// Schema writes the DDL of the plugin's own tables.
type Schema interface {
	// Types are the column types of the stored format.
	Types(collation string) Types
	// ExactIDs reports whether an external_id column compares byte for byte.
	ExactIDs(externalID Column) bool
	// MigrationLock returns the statements that, first in a transaction, wait for the right to migrate, and
	// those that give it up if the transaction's end does not.
	MigrationLock() (acquire, release []string)
	// Objects is a query for a table's indexes, constraints and triggers, as an [Object] each.
	Objects(table Name) SQL
	// Convert brings one of the plugin's tables to the stored format, keeping every value.
	Convert(c Conversion) []string
}

// Types holds an SQL type for each kind of column in the stored format.
type Types struct{ ExternalID, InternalType, InternalID, Name, Time, Word, JSON string }

// ByColumn returns the types by column name, for both tables. The integers are left to GORM.
func (t Types) ByColumn() map[string]string {
	return map[string]string{
		"provider": t.Name, "name": t.Name,
		"external_id": t.ExternalID, "internal_type": t.InternalType, "internal_id": t.InternalID,
		"tombstoned_at": t.Time, "created_at": t.Time, "updated_at": t.Time,
		"merged_into": t.ExternalID, "tombstone_reason": t.Word, "patches": t.JSON, "models": t.JSON,
	}
}

// An Object is something defined on a table. Kind is one of the constants below.
type Object struct{ Kind, Name, Definition string }

// The kinds of Object.
const (
	PrimaryKey = "primary key"
	ForeignKey = "foreign key" // Definition is the table that it refers to
	Referrer   = "referrer"    // another table's foreign key to this one; Name is that table
	Index      = "index"       // Definition is its columns, with commas between them
	Attached   = "attached"    // on SQLite, an index or trigger; Definition is the SQL that makes it
)

// A Conversion says how a table differs from the stored format.
type Conversion struct {
	Table   Name
	Columns []Column // as they are
	Retype  []Retype // the columns of the stored format; a dialect alters those that need it
	// Rekey means that the primary key is to become the mapping's, and a surrogate id a plain column.
	Rekey   bool
	Objects []Object // all of the table's
	Drop    []Object // those to drop
}

// A Retype is a column, which is the zero Column if it is missing, and the type that it is to have.
type Retype struct {
	Name    string
	Column  Column
	Type    string
	NotNull bool
}

func (r Retype) missing() bool { return r.Column.Name == "" }

func (r Retype) definition() string {
	if r.NotNull {
		return r.Name + " " + r.Type + " NOT NULL"
	}
	return r.Name + " " + r.Type
}

const mappingKey = "PRIMARY KEY (integration_id, external_id, internal_type)"
