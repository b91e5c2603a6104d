package table

import (
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
)

// anyTime scans a creation time however it is stored: as a time, as text, or as a count since 1970.
type anyTime struct{ time.Time }

func (t *anyTime) Scan(src any) error {
	t.Time = time.Time{}
	switch v := dialect.Plain(src).(type) {
	case time.Time:
		t.Time = v
	case uint64:
		return t.Scan(int64(v)) //nolint:gosec // No count of nanoseconds is that large.
	case int64:
		// A date within centuries of today has about 10 digits in seconds, 13 in milliseconds, and so on.
		for v != 0 && v < 1e17 && v > 0 {
			v *= 1000
		}
		if v > 0 {
			t.Time = time.Unix(0, v)
		}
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
