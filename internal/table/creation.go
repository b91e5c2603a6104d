package table

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/model"
)

// A Creation is the column that holds the time at which a row was made. The zero Creation is none.
type Creation struct {
	Column string
	Unit   time.Duration // what the column counts if it is a number, or 0 if no model has said
	// Form tells columns whose microseconds can be compared from those whose cannot.
	Form string
	// Micros is the time in microseconds, as SQL. It is empty if the column cannot tell one row from another.
	Micros string

	qualified string
	// readable means that microsOf gives the same as Micros, so that a query which has the column needs no more.
	readable bool
	step     int64 // the microseconds between two times that the column can hold
}

// The forms of a creation time.
const (
	formCount     = "count"
	formInstant   = "instant"
	formWallClock = "wall clock"
)

func (s *Shape) setCreation(d dialect.Dialect, column *dialect.Column, unit time.Duration) {
	if column.Family == dialect.Other && column.Type == "" { // it is not in the table
		return
	}
	c := Creation{Column: column.Name, Unit: unit, qualified: s.qualified(column), step: 1}
	switch column.Family { //nolint:exhaustive // No other column holds a time that can be compared.
	case dialect.Integer:
		c.Micros, c.Form = d.CountAsMicroseconds(c.qualified, unit), formCount
	case dialect.Instant, dialect.WallClock:
		c.Micros, c.Form = d.Microseconds(c.qualified, *column), formInstant
		if column.Family == dialect.WallClock || strings.HasPrefix(column.Type, "datetime") && column.Scale >= 0 {
			c.Form = formWallClock
		}
		if column.Scale >= 0 {
			c.step = int64(math.Pow10(6 - column.Scale))
		}
	case dialect.LocalDate, dialect.WallDate:
		c.Micros, c.Form = d.Microseconds(c.qualified, *column), formWallClock
	}
	if unit == 0 || column.SetOnUpdate {
		c.Micros, c.Form = "", ""
	}
	// MySQL's TIMESTAMP comes in the connection's zone, which the driver does not know.
	c.readable = c.Form == formWallClock || c.Form == formInstant && (column.Cast != "" || column.Scale < 0)
	s.Creation = c
}

// microsOf is Micros for a value that the driver has read.
func (c *Creation) microsOf(value any) int64 {
	t, ok := value.(time.Time)
	if !ok {
		return 0
	}
	if c.Form == formWallClock {
		t = dialect.WallTime(t)
	}
	return t.UnixMicro()
}

// IsLater reports whether a row was made after the time that a mapping remembers. Less than one step of the
// column is no difference, since lowering its precision rounds the times that it holds.
func (c *Creation) IsLater(row *model.Row, remembered int64) bool {
	return remembered > 0 && row.CreatedAt >= remembered+c.step
}

// IsLaterSQL is IsLater as a condition, which is NULL if either time is.
func (c *Creation) IsLaterSQL(remembered string) string {
	return c.Micros + " >= " + remembered + " + " + strconv.FormatInt(c.step, 10)
}

// A timeScanner reads a creation time however it is stored: as a time, as text, or as a count since 1970.
type timeScanner struct {
	time.Time
	unit time.Duration
}

func (t *timeScanner) Scan(src any) error {
	t.Time = time.Time{}
	switch v := dialect.Plain(src).(type) {
	case time.Time:
		t.Time = v
	case uint64:
		t.setCount(int64(v)) //nolint:gosec // No count of nanoseconds is that large.
	case int64:
		t.setCount(v)
	case []byte:
		return t.Scan(string(v))
	case string:
		for _, layout := range []string{time.RFC3339, time.DateTime + "Z07:00", time.DateTime, time.DateOnly} {
			if parsed, err := time.Parse(layout, v); err == nil {
				t.Time = parsed
			}
		}
	}
	return nil
}

// setCount leaves the time zero if no model has said what the column counts.
func (t *timeScanner) setCount(count int64) {
	if count != 0 && t.unit != 0 {
		perSecond := int64(time.Second / t.unit)
		t.Time = time.Unix(count/perSecond, count%perSecond*int64(t.unit))
	}
}
