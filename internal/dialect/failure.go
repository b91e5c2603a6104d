package dialect

import (
	"errors"
	"path"
	"reflect"
	"strings"

	"gorm.io/gorm"
)

// A Failure is what an error means for the transaction that met it.
type Failure int

// The kinds of failure.
const (
	// NotFromDatabase is an error that no database or driver is known to have caused, or no error.
	NotFromDatabase Failure = iota
	// Blameless is any error of the database's that is none of the kinds below. No row is at fault.
	Blameless
	// Contention means that the transaction lost to another, and may succeed if run again.
	Contention
	// LockUnavailable means that a statement gave up waiting for another transaction's lock.
	LockUnavailable
	// SchemaMismatch means that the statement does not fit a table, which may have been altered.
	SchemaMismatch
	// BadValue is a value that its column, or the driver, cannot take.
	BadValue
	// Violation is a row that a constraint or a trigger refused.
	Violation
	// Duplicate is the Violation of a unique key. Only InnoDB needs to tell it; see [Writes.InsertNewMappings].
	Duplicate
	// OutOfView is a row that row-level security, or a view's check option, would hide once it was written.
	OutOfView
)

// IsRowsFault reports whether the data of one row can cause the failure.
func (f Failure) IsRowsFault() bool {
	return f == BadValue || f == Violation || f == Duplicate || f == OutOfView
}

// classifyClientError covers the errors that have no code: those that GORM has translated, and those with
// which database/sql or a driver refuses an argument.
func classifyClientError(err error) Failure {
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return Duplicate
	}
	if errors.Is(err, gorm.ErrForeignKeyViolated) || errors.Is(err, gorm.ErrCheckConstraintViolated) {
		return Violation
	}
	for _, phrase := range []string{"sql: converting argument", "failed to encode args", "unable to encode", "year is not in the range"} {
		if strings.Contains(err.Error(), phrase) {
			return BadValue
		}
	}
	return NotFromDatabase
}

// driverError finds, without importing the driver, the struct in err's tree that has the named field and
// whose package is named after the database. It returns the zero Value if there is none.
func driverError(err error, database, field string) reflect.Value {
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Kind() == reflect.Struct && strings.Contains(path.Base(v.Type().PkgPath()), database) {
		if f, ok := v.Type().FieldByName(field); ok && len(f.Index) == 1 {
			return v
		}
	}
	switch wrapper := err.(type) { //nolint:errorlint // This is the walk that errors.As would do.
	case interface{ Unwrap() error }:
		return driverError(wrapper.Unwrap(), database, field)
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			if found := driverError(inner, database, field); found.IsValid() {
				return found
			}
		}
	}
	return reflect.Value{}
}

func (postgres) Classify(err error) Failure {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return classifyClientError(err)
	}
	if v := driverError(err, "pg", "Routine"); v.IsValid() && v.FieldByName("Routine").String() == "ExecWithCheckOptions" {
		return OutOfView // its code is that of any denied permission
	}
	state := server.SQLState()
	switch class := state[:min(2, len(state))]; {
	case state == "40001", state == "40P01":
		return Contention
	case state == "55P03":
		return LockUnavailable
	case class == "42", state == "0A000": // the latter is a cached plan whose result has changed
		return SchemaMismatch
	case class == "22", state == "54000": // the latter is a value too large for an index
		return BadValue
	case class == "23", state == "P0001": // the latter is RAISE in a trigger
		return Violation
	}
	return Blameless
}

func (mysql) Classify(err error) Failure {
	v := driverError(err, "mysql", "SQLState")
	if !v.IsValid() {
		return classifyClientError(err)
	}
	switch v.FieldByName("Number").Uint() {
	case 1213, 1020: // deadlock, row changed since the snapshot
		return Contention
	case 1205, 3572:
		return LockUnavailable
	case 1062:
		return Duplicate
	case 1369:
		return OutOfView
	case 1054, 1146, 1176: // no such column, table or index
		return SchemaMismatch
	case 1052: // an ambiguous column, which has the state of a constraint
		return Blameless
	case 1118, 1265, 1267, 1270, 1300, 1366, 3854, 3988: // a row too large, a value cut, a character that does not fit
		return BadValue
	case 1364, 1644, 3819: // no default for a column left out, SIGNAL in a trigger, a check
		return Violation
	}
	state, _ := reflect.TypeAssert[[5]byte](v.FieldByName("SQLState"))
	switch string(state[:2]) {
	case "22":
		return BadValue
	case "23":
		return Violation
	}
	return Blameless
}

func (sqlite) Classify(err error) Failure {
	var code int64
	if v := driverError(err, "sqlite", "Code"); v.IsValid() {
		code = v.FieldByName("Code").Int()
	} else if v := driverError(err, "sqlite", "code"); v.IsValid() { // the pure-Go driver
		code = v.FieldByName("code").Int()
	} else {
		return classifyClientError(err)
	}
	switch code & 0xff {
	case 5, 6: // BUSY, LOCKED
		return Contention
	case 1: // ERROR
		return SchemaMismatch
	case 18, 20: // TOOBIG, MISMATCH
		return BadValue
	case 19: // CONSTRAINT
		return Violation
	}
	return Blameless
}
