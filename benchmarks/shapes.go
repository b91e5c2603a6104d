package main

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

// A shape is a model with what the contenders need to know of it.
type shape[T any] struct {
	name   string // the plugin's table
	fields []string
	// row makes record i as it is after some number of changes. Every synced field differs each time.
	row func(i, changes int) *T
	id  func(i int) string
	// summary, if it is set, stands in for the synced fields when a stored row is checked.
	summary func(*T) string

	keyColumns string // as SQL compares them: in parentheses if there are several
	key        func(*T) string
	parseKey   func(string) any
}

func (s shape[T]) keyColumnList() string { return strings.Trim(s.keyColumns, "()") }

// page returns n records from the first, with their IDs.
func (s shape[T]) page(first, n, changes int) (ids []string, rows []*T) {
	for i := first; i < first+n; i++ {
		ids, rows = append(ids, s.id(i)), append(rows, s.row(i, changes))
	}
	return ids, rows
}

// describe gives the same text for two rows if they hold the same data.
func (s shape[T]) describe(row *T) string {
	if row == nil {
		return "no row"
	}
	if s.summary != nil {
		return s.summary(row)
	}
	values := make([]any, len(s.fields))
	for i, name := range s.fields {
		switch value := reflect.ValueOf(row).Elem().FieldByName(name).Interface().(type) {
		case time.Time:
			values[i] = value.UnixMicro()
		case *string:
			if value != nil {
				values[i] = *value
			}
		default:
			values[i] = value
		}
	}
	return fmt.Sprint(values)
}

// numbered is the shape of a model that has the usual synced fields and a numeric key.
func numbered[T any](name string, key func(*T) uint64, row func(i, changes int) *T) shape[T] {
	return shape[T]{
		name: name, fields: syncedFields, id: sequentialID, row: row,
		keyColumns: "id", key: func(row *T) string { return formatInt(key(row)) }, parseKey: parseInt,
	}
}

// Synced is the three fields that most shapes sync, and the timestamps.
type Synced struct {
	Title     string `gorm:"size:200"`
	Status    string `gorm:"size:40"`
	Priority  int
	CreatedAt time.Time
	UpdatedAt time.Time
}

var syncedFields = []string{"Title", "Status", "Priority"}

func synced(i, changes int) Synced {
	return Synced{Title: fmt.Sprintf("Printer %d is on fire, day %d", i, changes), Status: fmt.Sprint("open-", i, "-", changes), Priority: i + changes}
}

func sequentialID(i int) string { return strconv.Itoa(4_000_000_000 + i) }

func parseInt(key string) any { return must(strconv.ParseUint(key, 10, 64)) }

func formatInt(id uint64) string { return strconv.FormatUint(id, 10) }

// A Ticket is the shape of the targets.
type Ticket struct {
	ID uint64
	Synced
}

var tickets = shape[Ticket]{
	name: "tickets", fields: syncedFields, id: sequentialID,
	row:        func(i, changes int) *Ticket { return &Ticket{Synced: synced(i, changes)} },
	keyColumns: "id", key: func(t *Ticket) string { return formatInt(t.ID) }, parseKey: parseInt,
}

// A Long has IDs of 400 characters, in no order.
type Long Ticket

var seed = maphash.MakeSeed()

var longs = shape[Long]{
	name: "longs", fields: syncedFields,
	id: func(i int) string {
		return strings.Repeat(fmt.Sprintf("%016x", maphash.Comparable(seed, i)), 25)
	},
	row:        func(i, changes int) *Long { return &Long{Synced: synced(i, changes)} },
	keyColumns: "id", key: func(t *Long) string { return formatInt(t.ID) }, parseKey: parseInt,
}

// A Device has a random UUID for its key.
type Device struct {
	ID UUID
	Synced
}

// A UUID takes each database's usual column type.
type UUID struct{ uuid.UUID }

// GormDBDataType implements GORM's interface.
func (UUID) GormDBDataType(db *gorm.DB, _ *schema.Field) string {
	return dbtest.Kind(db.Name()).Pick("uuid", "char(36)", "text")
}

var devices = shape[Device]{
	name: "devices", fields: syncedFields, id: sequentialID,
	row: func(i, changes int) *Device {
		return &Device{UUID{uuid.NewSHA1(uuid.Nil, []byte(strconv.Itoa(i)))}, synced(i, changes)}
	},
	keyColumns: "id", key: func(d *Device) string { return d.ID.String() }, parseKey: func(key string) any { return key },
}

// An Item has a composite key.
type Item struct {
	Tenant int    `gorm:"primaryKey;autoIncrement:false"`
	Code   string `gorm:"primaryKey;size:20"`
	Synced
}

var items = shape[Item]{
	name: "items", fields: syncedFields, id: sequentialID,
	row:        func(i, changes int) *Item { return &Item{1 + i%50, fmt.Sprint("c", i), synced(i, changes)} },
	keyColumns: "(tenant, code)", key: func(l *Item) string { return strconv.Itoa(l.Tenant) + "/" + l.Code },
	parseKey: func(key string) any {
		tenant, code, _ := strings.Cut(key, "/")
		return []any{parseInt(tenant), code}
	},
}

// An Article has hooks, one of which fills a column, and deletes softly.
type Article struct {
	ID uint64
	Synced
	Slug      string `gorm:"size:200"`
	Saved     bool   `gorm:"-"`
	DeletedAt gorm.DeletedAt
}

// BeforeSave is a hook.
func (a *Article) BeforeSave(*gorm.DB) error {
	a.Slug = strings.ToLower(a.Title)
	return nil
}

// AfterSave is a hook.
func (a *Article) AfterSave(*gorm.DB) error {
	a.Saved = true
	return nil
}

var articles = shape[Article]{
	name: "articles", fields: syncedFields, id: sequentialID,
	row:        func(i, changes int) *Article { return &Article{Synced: synced(i, changes)} },
	keyColumns: "id", key: func(a *Article) string { return formatInt(a.ID) }, parseKey: parseInt,
}

// A Wide syncs 60 columns.
type Wide struct {
	ID                                                                             uint64
	S0, S1, S2, S3, S4, S5, S6, S7, S8, S9, T0, T1, T2, T3, T4, T5, T6, T7, T8, T9 string  `gorm:"size:40"`
	U0, U1, U2, U3, U4, U5, U6, U7, U8, U9                                         *string `gorm:"size:40"`
	N0, N1, N2, N3, N4, N5, N6, N7, N8, N9, M0, M1, M2, M3, M4, M5, M6, M7, M8, M9 int64
	D0, D1, D2, D3, D4, D5, D6, D7, D8, D9                                         time.Time
	CreatedAt, UpdatedAt                                                           time.Time
}

const wideColumns = 60

func wides() shape[Wide] {
	s := shape[Wide]{name: "wides", id: sequentialID, keyColumns: "id", key: func(w *Wide) string { return formatInt(w.ID) }, parseKey: parseInt}
	for c := 1; c <= wideColumns; c++ {
		s.fields = append(s.fields, reflect.TypeFor[Wide]().Field(c).Name)
	}
	s.row = func(i, changes int) *Wide {
		w := &Wide{}
		for c := 1; c <= wideColumns; c++ {
			switch n := i + c + changes; field := reflect.ValueOf(w).Elem().Field(c).Addr().Interface().(type) {
			case *string:
				*field = fmt.Sprint("value ", n)
			case **string:
				*field = new(fmt.Sprint("value ", n))
			case *int64:
				*field = int64(n)
			case *time.Time:
				*field = time.Unix(1_700_000_000+int64(n), 0)
			}
		}
		return w
	}
	return s
}
