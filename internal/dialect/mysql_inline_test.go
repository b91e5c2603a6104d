package dialect_test

import (
	"database/sql"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
	"unicode/utf8"

	"gorm.io/gorm"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
	"github.com/gorm-integrations/integrations/internal/dialect"
)

// A session is a connection with settings that bear on how a literal is read.
type session struct {
	name    string
	pool    *sql.DB
	dialect dialect.Dialect
	// doubleByte means that UTF-8 may be malformed text, which the server may refuse in a literal and cut short when it is bound.
	doubleByte bool
}

const badValue = "a bad value"

var (
	sqlModes = map[Kind][]string{
		MySQL:   {"", "TRADITIONAL", "ANSI", "NO_BACKSLASH_ESCAPES", "TIME_TRUNCATE_FRACTIONAL"},
		MariaDB: {"", "TRADITIONAL", "ANSI", "NO_BACKSLASH_ESCAPES", "TIME_ROUND_FRACTIONAL", "EMPTY_STRING_IS_NULL", "ORACLE"},
	}
	// In these, the second byte of a character may be that of a backslash.
	doubleByteSets = []string{"gbk", "big5", "sjis"}
	characterSets  = append([]string{"utf8mb4", "utf8mb3", "latin1", "binary"}, doubleByteSets...)

	columnTypes = map[string]string{
		"words": "longtext", "bytes": "longblob", "whole": "bigint", "positive": "bigint unsigned", "moment": "datetime(6)", "seconds": "datetime",
	}
)

// openSessions returns a session for each SQL mode and for each character set, on MySQL and on MariaDB.
func openSessions(tb testing.TB) (sessions []session) {
	tb.Helper()
	zone, err := time.LoadLocation("Asia/Kathmandu")
	Must(tb, err)
	for _, kind := range Available() {
		if !kind.InnoDB() {
			continue
		}
		d := New(tb, kind).With("loc=" + url.QueryEscape(zone.String()))
		db := d.Open(tb, gorm.Config{})
		for column, columnType := range columnTypes {
			Exec(tb, db, fmt.Sprintf("CREATE TABLE in_%s (value %s)", column, columnType))
		}
		var settings []string
		for _, mode := range sqlModes[kind] {
			settings = append(settings, "sql_mode="+url.QueryEscape("'"+mode+"'"))
		}
		for _, set := range characterSets {
			settings = append(settings, "charset="+set)
		}
		for _, setting := range settings {
			pool, err := d.With(setting).Open(tb, gorm.Config{}).DB()
			Must(tb, err)
			doubleByte := slices.Contains(doubleByteSets, strings.TrimPrefix(setting, "charset="))
			sessions = append(sessions, session{fmt.Sprint(kind, " with ", setting), pool, dialect.MySQL(kind == MariaDB, false, zone), doubleByte})
		}
	}
	if sessions == nil {
		tb.Skip("it needs MySQL or MariaDB")
	}
	return sessions
}

// stored returns what an INSERT leaves in a table, and undoes it.
func (s session) stored(t *testing.T, table, insert string, args ...any) string {
	t.Helper()
	tx, err := s.pool.BeginTx(t.Context(), nil)
	Must(t, err)
	defer func() { Must(t, tx.Rollback()) }()
	if _, err := tx.ExecContext(t.Context(), insert, args...); err != nil {
		if failure := s.dialect.Classify(err); failure != dialect.BadValue {
			return err.Error()
		}
		return badValue
	}
	var rows int
	var value []byte
	Must(t, tx.QueryRowContext(t.Context(), "SELECT COUNT(*), CAST(MAX(value) AS BINARY) FROM "+table).Scan(&rows, &value))
	return fmt.Sprintf("%d row with %q (NULL: %t)", rows, value, value == nil)
}

// storesAlike checks that a value, if it is inlined, has the effect in each column that it has when bound.
func (s session) storesAlike(t *testing.T, value any, columns ...string) {
	t.Helper()
	for _, column := range columns {
		// A literal that ended early or late would take the second argument with it.
		table := "in_" + column
		insert, args := "INSERT INTO "+table+" VALUES (?) ON DUPLICATE KEY UPDATE value = ?", []any{value, "0"}
		inlined, ok := s.dialect.Inline(insert, args)
		if !ok {
			return
		}
		got, want := s.stored(t, table, inlined), s.stored(t, table, insert, args...)
		mayRefuse := s.doubleByte && utf8.RuneCountInString(inlined) != len(inlined)
		if got != want && (!mayRefuse || got != badValue) {
			t.Errorf("%s: %q\ninlined: %s\n  bound: %s", s.name, inlined, got, want)
		}
	}
}

func FuzzInlinedValueEqualsBoundValue(f *testing.F) {
	numbers := []int64{0, 1, -1, math.MinInt64, math.MaxInt64, 1_798_859_045_999_999_000}
	for i, text := range []string{
		"", "a ", "'", `''"`, `\`, `\'`, `a\nb`, "?", "\x00", "\xbf'", "\n\r\x1a", "%_", "/* -- #", "é", "😀", "中'", "ぁ'", "中", "007",
	} {
		number := numbers[i%len(numbers)]
		f.Add(text, number, number/1e9, number%1e9/1000*1000)
	}
	f.Add("half a microsecond", int64(1), int64(1_798_859_045), int64(999_999_500))
	f.Add("year 2", int64(2), time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), int64(1000))
	f.Add("year 1", int64(3), time.Time{}.Unix(), int64(0))
	f.Add("year 9999", int64(4), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC).Unix(), int64(0))
	sessions := openSessions(f)
	f.Fuzz(func(t *testing.T, text string, number, seconds, nanoseconds int64) {
		for _, s := range sessions {
			s.storesAlike(t, text, "words", "bytes")
			s.storesAlike(t, number, "whole", "words")
			s.storesAlike(t, uint64(number), "positive")
			s.storesAlike(t, []any{true, false, nil}[uint64(number)%3], "whole")
			s.storesAlike(t, time.Unix(seconds, nanoseconds).UTC(), "moment", "seconds")
		}
	})
}

func TestWhatIsInlined(t *testing.T) {
	moment := time.Date(2027, 1, 2, 3, 4, 5, 600, time.UTC)
	d := dialect.MySQL(false, false, time.FixedZone("", 3600))
	inlined, ok := d.Inline("SELECT ?, ?, ?, ?, ?", []any{nil, int64(-1), uint64(math.MaxUint64), "it's?", moment})
	Equal(t, []any{inlined, ok}, []any{"SELECT NULL, -1, 18446744073709551615, 'it''s?', '2027-01-02 04:04:05.000001'", true})

	for name, value := range map[string]any{
		"a backslash": `\`, "a NUL": "\x00", "invalid UTF-8": "\xbf", "bytes": []byte("a"), "a float": 0.1, "the zero time": time.Time{},
		"quotes that double past the packet limit": strings.Repeat("'", 5<<20),
	} {
		if _, ok := d.Inline("SELECT ?", []any{value}); ok {
			t.Errorf("%s is inlined", name)
		}
	}
	if _, ok := d.Inline("SELECT `why?` FROM t WHERE id = ?", []any{int64(1)}); ok {
		t.Error("a statement with a question mark in a name is inlined")
	}
	if _, ok := dialect.MySQL(false, false, nil).Inline("SELECT ?", []any{moment}); ok {
		t.Error("a time is inlined although the driver's zone is not known")
	}
}
