package integrations_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// An idOfLine is a row of a list page.
type idOfLine struct {
	Title     string
	ZendeskID *string
}

// idOfPage runs a query that selects title and zendesk_id. It returns a line such as "one=b" for each row.
func idOfPage(a *app, query *gorm.DB) []string {
	a.Helper()
	var page []idOfLine
	Must(a, query.Scan(&page).Error)
	return idOfLines(page)
}

func idOfLines(page []idOfLine) (lines []string) {
	for _, line := range page {
		lines = append(lines, line.Title+"="+*cmp.Or(line.ZendeskID, new("NULL")))
	}
	return lines
}

// idOfTitles returns the titles of the Tickets that a query finds.
func idOfTitles(a *app, query *gorm.DB) (titles []string) {
	a.Helper()
	var rows []Ticket
	Must(a, query.Find(&rows).Error)
	for _, row := range rows {
		titles = append(titles, row.Title)
	}
	return titles
}

// idOfFixture makes three Tickets, and returns the expression and the page that it should give.
func idOfFixture(a *app) (id clause.Expression, page []string) {
	a.Helper()
	a.put("b", "one", created)
	a.create(&Ticket{Title: "local"})
	a.put("a", "three", created)
	return a.in.ExternalIDOf(&Ticket{}), []string{"one=b", "local=NULL", "three=a"}
}

func TestExternalIDOfInSelectWhereAndOrder(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		Equal(a, idOfPage(a, a.db.Model(&Ticket{}).Select("tickets.*, ? AS zendesk_id", id).Order("id")), want)
		Equal(a, idOfTitles(a, a.db.Where("? IS NULL", id)), []string{"local"})
		Equal(a, idOfTitles(a, a.db.Where("? = ?", id, "a")), []string{"three"})
		Equal(a, idOfTitles(a, a.db.Where("? IN ?", id, []string{"b", "c"}).Or("title = ?", "local").Order("id")), []string{"one", "local"})
		Equal(a, idOfTitles(a, a.db.Where("? IS NOT NULL", id).Order(clause.OrderBy{Expression: id})), []string{"three", "one"})

		descending := clause.OrderBy{Expression: gorm.Expr("? DESC", id)}
		all := a.db.Model(&Ticket{}).Select("title, ? AS zendesk_id", id).Where("? <> ?", id, "c").Order(descending).Limit(1)
		Equal(a, idOfPage(a, all), []string{"one=b"})
	})
}

func TestExternalIDOfInOtherStatements(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		Equal(a, idOfPage(a, a.db.Raw("SELECT title, ? AS zendesk_id FROM tickets ORDER BY id", id)), want)
		Equal(a, idOfPage(a, a.db.Table("tickets").Select("title, ? AS zendesk_id", id).Order("id")), want)
		Equal(a, idOfTitles(a, a.db.Where("id IN (?)", a.db.Model(&Ticket{}).Select("id").Where("? IS NULL", id))), []string{"local"})

		var pushed int64
		Must(a, a.db.Model(&Ticket{}).Where("? IS NOT NULL", id).Count(&pushed).Error)
		Equal(a, pushed, 2)
		Must(a, a.db.Model(&Ticket{}).Where("? IS NULL", id).Update("title", "queued").Error)
		Must(a, a.db.Unscoped().Where("? = ?", id, "b").Delete(&Ticket{}).Error)
		Equal(a, idOfTitles(a, a.db.Order("id")), []string{"queued", "three"})
	})
}

func TestExternalIDOfIsWhatFindExternalIDGives(t *testing.T) {
	each(t, func(a *app) {
		other := a.integration("other")
		local := func(text string) *Ticket {
			row := &Ticket{Title: text}
			a.create(row)
			return row
		}
		// The first Ticket shares its key with a Contact.
		a.upsert("contact", &Contact{Email: "a"}, email, created)
		local("unmapped")
		Must(a, other.MapExternalID(a.ctx, a.db, "theirs", local("another integration's")))
		Must(a, a.in.MapExternalID(a.ctx, a.db, "a later one", a.put("the oldest", "two IDs", created)))
		Must(a, a.in.MapExternalID(a.ctx, a.db, "remaining", a.put("detached", "one ID left", created)))
		a.remove("detached", &Ticket{}, integrations.Detached)
		a.put("tombstone", "deleted upstream", created)
		a.remove("tombstone", &Ticket{}, deleted)
		Must(a, a.db.Delete(a.put("still mapped", "deleted locally", created)).Error)
		a.put("old name", "renamed", created)
		mergeTickets(a, "old name", "new name", nil)
		mergeTickets(a, "merged", "new name", a.put("merged", "displaced", created))
		gone := a.put("replaced", "gone", created)
		Must(a, a.db.Unscoped().Delete(gone).Error)
		a.create(&Ticket{ID: gone.ID, Title: "under a reused key", CreatedAt: gone.CreatedAt.Add(time.Second)})

		want := []string{
			"unmapped=NULL", "another integration's=NULL", "two IDs=the oldest", "one ID left=remaining", "deleted upstream=NULL",
			"deleted locally=still mapped", "renamed=new name", "displaced=NULL", "under a reused key=NULL",
		}
		Equal(a, idOfPage(a, a.db.Unscoped().Model(&Ticket{}).Select("title, ? AS zendesk_id", a.in.ExternalIDOf(&Ticket{})).Order("id")), want)
		var rows []Ticket
		Must(a, a.db.Unscoped().Order("id").Find(&rows).Error)
		for i, row := range rows {
			id, err := a.in.FindExternalID(a.ctx, a.db, &row)
			if !errors.Is(err, gorm.ErrRecordNotFound) {
				Must(a, err)
			}
			Equal(a, row.Title+"="+cmp.Or(id, "NULL"), want[i])
		}
		onlyTheirs := a.db.Where("? IS NULL AND ? = ?", a.in.ExternalIDOf(&Ticket{}), other.ExternalIDOf(Ticket{}), "theirs")
		Equal(a, idOfTitles(a, onlyTheirs), []string{"another integration's"})
	})
}

func TestExternalIDOfIsComparedAndOrderedByteForByte(t *testing.T) {
	each(t, func(a *app) {
		ids := []string{"10", "9", "A", "B", "a", "a ", `é'"\?@x`, "😀"}
		for _, externalID := range slices.Backward(ids) {
			a.put(externalID, externalID, created)
		}
		id := a.in.ExternalIDOf(&Ticket{})
		Equal(a, idOfTitles(a, a.db.Order(clause.OrderBy{Expression: id})), ids)
		for _, want := range ids {
			Equal(a, idOfPage(a, a.db.Model(&Ticket{}).Select("title, ? AS zendesk_id", id).Where("? = ?", id, want)), []string{want + "=" + want})
		}
	})
}

func TestExternalIDOfWithJoins(t *testing.T) {
	type Reply struct {
		ID       uint
		Title    string
		TicketID uint
		Ticket   *Ticket
	}
	each(t, func(a *app) {
		ticketID, _ := idOfFixture(a)
		a.migrate(&Reply{})
		// No reply has the key of its ticket.
		a.upsert("r1", &Reply{Title: "first", TicketID: a.ticket("a").ID}, title, created)
		a.create(&Reply{Title: "second", TicketID: a.ticket("b").ID})
		replyID := a.in.ExternalIDOf(&Reply{})

		joined := a.db.Model(&Reply{}).Joins("JOIN tickets ON tickets.id = replies.ticket_id").Order("replies.id").Session(&gorm.Session{})
		Equal(a, idOfPage(a, joined.Select("replies.title, ? AS zendesk_id", replyID)), []string{"first=r1", "second=NULL"})
		Equal(a, idOfPage(a, joined.Select("replies.title, ? AS zendesk_id", ticketID)), []string{"first=a", "second=b"})

		outer := a.db.Model(&Ticket{}).Joins("LEFT JOIN replies ON tickets.id = replies.ticket_id").Order("tickets.id")
		Equal(a, idOfPage(a, outer.Select("tickets.title, ? AS zendesk_id", replyID)), []string{"one=NULL", "local=NULL", "three=r1"})

		var unpushed Reply
		Must(a, a.db.Joins("Ticket").Where("? IS NULL", replyID).Take(&unpushed).Error)
		Equal(a, []string{unpushed.Title, unpushed.Ticket.Title}, []string{"second", "one"})

		withMappings := a.db.Joins("JOIN integration_mappings ON integration_mappings.external_id = ?", ticketID).Order("tickets.id")
		Equal(a, idOfTitles(a, withMappings), []string{"one", "three"})
	})
}

func TestExternalIDOfFollowsTheQuerysAlias(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		for _, table := range []string{"tickets AS t", "tickets t", "tickets AS m"} {
			Equal(a, idOfPage(a, a.db.Model(&Ticket{}).Table(table).Select("title, ? AS zendesk_id", id).Order("id")), want)
			Equal(a, idOfPage(a, a.db.Table(table).Select("title, ? AS zendesk_id", id).Order("id")), want)
			Equal(a, idOfTitles(a, a.db.Table(table).Where("? IS NULL", id)), []string{"local"})
		}
		// The alias is another table's.
		a.create(&Contact{Email: "three"})
		joined := a.db.Table("contacts AS c").Joins("JOIN tickets ON tickets.title = c.email")
		Equal(a, idOfPage(a, joined.Select("title, ? AS zendesk_id", id)), []string{"three=a"})
	})
}

func TestExternalIDOfWithGenerics(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		var page []idOfLine
		Must(a, gorm.G[Ticket](a.db).Select("title, ? AS zendesk_id", id).Order("id").Scan(a.ctx, &page))
		Equal(a, idOfLines(page), want)

		rows, err := gorm.G[Ticket](a.db).Where("? IS NOT NULL", id).Order(clause.OrderBy{Expression: id}).Find(a.ctx)
		Must(a, err)
		Equal(a, rows, []Ticket{*a.ticket("a"), *a.ticket("b")})
	})
}

func TestExternalIDOfInADryRun(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		query := func(db *gorm.DB) *gorm.DB {
			return db.Model(&Ticket{}).Select("title, ? AS zendesk_id", id).Order("id").Find(&[]idOfLine{})
		}
		// Neither handle has made a call, so neither knows the table.
		dbs := a.processes(2)
		Equal(a, idOfPage(a, a.db.Raw(dbs[0].ToSQL(query))), want)

		dry := query(dbs[1].Session(&gorm.Session{DryRun: true}))
		Must(a, dry.Error)
		Equal(a, idOfPage(a, a.db.Raw(dry.Explain(dry.Statement.SQL.String(), dry.Statement.Vars...))), want)
	})
}

func TestExternalIDOfInATransactionOnAPoolOfOne(t *testing.T) {
	each(t, func(a *app) {
		id, want := idOfFixture(a)
		db := a.Open(a.T, gorm.Config{PrepareStmt: true}, integrations.Plugin{})
		pool, err := db.DB()
		Must(a, err)
		pool.SetMaxOpenConns(1)
		Must(a, db.Transaction(func(tx *gorm.DB) error {
			Equal(a, idOfPage(a, tx.Model(&Ticket{}).Select("title, ? AS zendesk_id", id).Order("id")), want)
			a.on(tx).put("c", "uncommitted", created)
			Equal(a, idOfTitles(a, tx.Where("? = ?", id, "c")), []string{"uncommitted"})
			return nil
		}))
	})
}

func TestExternalIDOfWithATablePrefixAndAMappingType(t *testing.T) {
	each(t, func(a *app) {
		a = a.on(a.Open(a.T, gorm.Config{NamingStrategy: schema.NamingStrategy{TablePrefix: "app_"}}, integrations.Plugin{}))
		a.migrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Customer{})
		a.in = a.integration("prefixed")
		a.upsert("c1", &Customer{Name: "a"}, []string{"Name"}, created)
		Equal(a, idOfPage(a, a.db.Model(&Customer{}).Select("name AS title, ? AS zendesk_id", a.in.ExternalIDOf(&Customer{}))), []string{"a=c1"})
	})
}

func TestBadExternalIDOfFailsItsQuery(t *testing.T) {
	type Keyless struct{ Title string }
	each(t, func(a *app) {
		id, _ := idOfFixture(a)
		deleteUnpushed := func(db *gorm.DB, id clause.Expression) error {
			return db.Where("? IS NULL", id).Delete(&Ticket{}).Error
		}
		for _, model := range []any{nil, "tickets", &Keyless{}} {
			Fails(a, deleteUnpushed(a.db, a.in.ExternalIDOf(model)), integrations.ErrInvalidModel)
		}
		for _, in := range []*integrations.Integration{nil, {}} {
			Fails(a, deleteUnpushed(a.db, in.ExternalIDOf(&Ticket{})), integrations.ErrInvalidIntegration)
		}
		Fails(a, deleteUnpushed(a.Open(a.T, gorm.Config{}), id), integrations.ErrPluginNotRegistered)
		Equal(a, len(idOfTitles(a, a.db)), 3)
	})
}

// checkIDOfKeys checks the results and the plan for a model that has a Title. row makes a row with the ith
// key. All but every tenth are mapped, with their title as the ID.
func checkIDOfKeys[T any](a *app, row func(i int, title string) *T) {
	a.Helper()
	var records []integrations.Record
	var want []string
	for i := range 300 {
		text := fmt.Sprintf("t%03d", i)
		if i%10 == 1 {
			a.create(row(i, text))
			want = append(want, text+"=NULL")
		} else {
			records = append(records, integrations.Record{ExternalID: text, Row: row(i, text)})
			want = append(want, text+"="+text)
		}
	}
	a.batch(records, title)
	id := a.in.ExternalIDOf(new(T))
	Equal(a, idOfPage(a, a.db.Model(new(T)).Select("title, ? AS zendesk_id", id).Order("title")), want)

	byKey := regexp.MustCompile(a.Pick(
		`Index Cond: [^\n]*internal_id[^\n]* = `,
		` ref \S+ idx_integration_mappings_row `,
		`SEARCH \S+ USING (COVERING )?INDEX idx_integration_mappings_row \(internal_id=\?`))
	dry := a.db.Session(&gorm.Session{DryRun: true})
	for _, query := range []*gorm.DB{dry.Select("?", id), dry.Where("? IS NULL", id), dry.Where("? = ?", id, "t000"), dry.Order(clause.OrderBy{Expression: id})} {
		query = query.Find(new([]T))
		Must(a, query.Error)
		if plan := explain(a, query.Statement.SQL.String(), query.Statement.Vars); !byKey.MatchString(plan) {
			a.Errorf("the mappings of %T are not searched by key:\n%s\n%s", new(T), query.Statement.SQL.String(), plan)
		}
	}
}

func TestExternalIDOfIntegerKeys(t *testing.T) {
	type Signed struct {
		Number int64 `gorm:"primaryKey;autoIncrement:false"`
		Title  string
	}
	type Unsigned struct {
		ID    uint64
		Title string
	}
	type Referenced struct {
		Ref   Reference `gorm:"primaryKey;autoIncrement:false"`
		Title string
	}
	each(t, func(a *app) {
		a.migrate(&Signed{}, &Unsigned{}, &Referenced{})
		top := uint64(math.MaxInt64)
		if a.InnoDB() {
			top = math.MaxUint64 - 1
		}
		checkIDOfKeys(a, func(_ int, title string) *Ticket { return &Ticket{Title: title} })
		checkIDOfKeys(a, func(i int, title string) *Signed { return &Signed{math.MinInt64 + int64(i), title} })
		checkIDOfKeys(a, func(i int, title string) *Unsigned { return &Unsigned{top - uint64(i), title} })
		checkIDOfKeys(a, func(i int, title string) *Referenced { return &Referenced{Reference{int64(i + 1)}, title} })
	})
}

func TestExternalIDOfUUIDAndBinaryKeys(t *testing.T) {
	type Device struct {
		ID    uuid.UUID
		Title string
	}
	type Sorted struct {
		ID    ULID `gorm:"size:16"`
		Title string
	}
	type Hashed struct {
		Hash  []byte `gorm:"primaryKey;size:8"`
		Title string
	}
	each(t, func(a *app) {
		a.migrate(&Sorted{}, &Hashed{})
		Exec(a, a.db, "CREATE TABLE devices (title text, id "+a.Pick("uuid", "char(36) CHARACTER SET ascii", "text")+" PRIMARY KEY)")
		checkIDOfKeys(a, func(i int, title string) *Device { return &Device{uuid.NewSHA1(uuid.Nil, fmt.Append(nil, i)), title} })
		checkIDOfKeys(a, func(i int, title string) *Sorted { return &Sorted{ULID{0xAB, byte(i >> 8), byte(i)}, title} })
		checkIDOfKeys(a, func(i int, title string) *Hashed { return &Hashed{[]byte{0, 0xFF, byte(i >> 8), byte(i), 0}, title} })
	})
}

func TestExternalIDOfCompositeKeys(t *testing.T) {
	type Slot struct {
		Tenant int    `gorm:"primaryKey;autoIncrement:false"`
		Code   string `gorm:"primaryKey;size:20;column:the code"`
		Hash   []byte `gorm:"primaryKey;size:4"`
		Title  string
	}
	codes := []string{"a,b", "plain", `"<é>\`, "", "\x1b\n\u2028", "a/b, c", "😀"}
	each(t, func(a *app) {
		a.migrate(&Slot{})
		checkIDOfKeys(a, func(i int, title string) *Slot {
			return &Slot{i / len(codes), codes[i%len(codes)], []byte{0xFE}, title}
		})
	})
}

func TestExternalIDOfTextKeysInAnyCollation(t *testing.T) {
	type Coded struct {
		Code  string `gorm:"primaryKey"`
		Title string
	}
	for _, c := range []struct {
		plugin  string
		columns [3]string // for PostgreSQL, InnoDB and SQLite
	}{
		{"", [3]string{"text", "varchar(20) COLLATE utf8mb4_unicode_ci", "text"}},
		{"", [3]string{`varchar(20) COLLATE "POSIX"`, "varchar(20) CHARACTER SET latin1", "text COLLATE NOCASE"}},
		{"utf8mb4_general_ci", [3]string{`text COLLATE "C"`, "varchar(20) COLLATE utf8mb4_unicode_ci", "text COLLATE RTRIM"}},
		{"utf8mb4_unicode_ci", [3]string{"varchar(20)", "varchar(20) COLLATE utf8mb4_bin", "varchar(20)"}},
	} {
		t.Run(c.plugin+" "+strings.Join(c.columns[:], ", "), func(t *testing.T) {
			eachWith(t, integrations.Plugin{Collation: c.plugin}, func(a *app) {
				Exec(a, a.db, "CREATE TABLE codeds (title text, code "+a.Pick(c.columns[0], c.columns[1], c.columns[2])+" PRIMARY KEY)")
				// "0" is mapped and "00" is not.
				checkIDOfKeys(a, func(i int, title string) *Coded {
					return &Coded{cmp.Or(map[int]string{0: "0", 1: "00"}[i], fmt.Sprint("Clé", i)), title}
				})
			})
		})
	}
}

func TestExternalIDOfKeysThatDifferOnlyInCase(t *testing.T) {
	type Cased struct {
		Code  string `gorm:"primaryKey"`
		Title string
	}
	eachWith(t, integrations.Plugin{Collation: "utf8mb4_general_ci"}, func(a *app) {
		Exec(a, a.db, "CREATE TABLE caseds (title text, code varchar(9) "+a.Pick("", "COLLATE utf8mb4_bin", "")+" PRIMARY KEY)")
		a.upsert("1", &Cased{"abc", "lower"}, title, created)
		a.create(&Cased{"ABC", "upper"})
		query := a.db.Model(&Cased{}).Select("title, ? AS zendesk_id", a.in.ExternalIDOf(&Cased{})).Order("title")
		Equal(a, idOfPage(a, query), []string{"lower=1", "upper=NULL"})
	})
}
