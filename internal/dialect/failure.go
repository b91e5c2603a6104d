package dialect

import (
	"path"
	"reflect"
	"strings"
)

// A Failure is what an error means for the transaction that met it.
type Failure int

// The kinds of failure.
const (
	// OtherFailure may be the fault of one row.
	OtherFailure Failure = iota
	// Contention means that the transaction lost to another, and may succeed if run again.
	Contention
	// Duplicate is a taken unique key. Only InnoDB tells it from OtherFailure; see [Writes.InsertNewMappings].
	Duplicate
	// Blameless is no row's fault, as with a missing column or a timeout.
	Blameless
)

// errorCode finds a driver's numeric code in err's tree without importing the driver: a Code method, or
// the struct field with the given name, of a type from a package that is named after the database.
func errorCode(err error, database, field string) (code int64, found bool) {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct && strings.Contains(path.Base(v.Type().PkgPath()), database) {
		if coded, ok := err.(interface{ Code() int }); ok {
			return int64(coded.Code()), true
		}
		if f, ok := v.Type().FieldByName(field); ok && len(f.Index) == 1 && f.Type.ConvertibleTo(reflect.TypeFor[int64]()) {
			return v.Field(f.Index[0]).Convert(reflect.TypeFor[int64]()).Int(), true
		}
	}
	switch wrapper := err.(type) { //nolint:errorlint // This is the walk that errors.As would do.
	case interface{ Unwrap() error }:
		return errorCode(wrapper.Unwrap(), database, field)
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			if code, found = errorCode(inner, database, field); found {
				break
			}
		}
	}
	return code, found
}
