package table

import (
	"database/sql"
	"hash/maphash"
	"slices"

	"gorm.io/gorm"
)

// Another process may alter a table at any time. Every result brings the types of its columns, so each read
// for a write checks that they are ones that the catalog has been seen to agree with.

// fetchRows runs db's statement, whose result starts with the model's columns. If their types show that the
// table has been altered, the error is [ErrRunAgain].
func (t *Table) fetchRows(db *gorm.DB, extra int, each func(*sql.Rows) error) error {
	var digest uint64
	inspect := func(rows *sql.Rows) (err error) {
		digest, err = digestTypes(rows, extra)
		return err
	}
	if err := t.conn.FetchTyped(db, !t.hasFloat32, inspect, each); err != nil {
		return err
	}
	if _, confirmed := t.confirmedTypes.Load(digest); confirmed {
		return nil
	}
	if err := t.CheckUnaltered(); err != nil {
		return err
	}
	t.confirmedTypes.Store(digest, true)
	return nil
}

var digestSeed = maphash.MakeSeed()

// digestTypes sums up the types of all but the last few columns of a result.
func digestTypes(rows *sql.Rows, skipLast int) (uint64, error) {
	types, err := rows.ColumnTypes()
	if err != nil || len(types) == 0 { // a failed query has none
		return 0, err
	}
	var digest maphash.Hash
	digest.SetSeed(digestSeed)
	for _, column := range types[:len(types)-skipLast] {
		precision, scale, _ := column.DecimalSize()
		_, _ = digest.WriteString(column.DatabaseTypeName())
		maphash.WriteComparable(&digest, [2]int64{precision, scale})
	}
	return digest.Sum64(), nil
}

// CheckUnaltered asks the catalog again, and returns [ErrRunAgain] if its answer has changed.
func (t *Table) CheckUnaltered() error {
	columns, err := t.reread(t.conn)
	if err == nil && !slices.Equal(columns, t.columns) {
		return ErrRunAgain
	}
	return err
}
