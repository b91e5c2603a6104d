package integrations_test

import (
	"cmp"
	"crypto/rand"
	"maps"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// The grants in docs/guarantees.md.
var documentedGrants = map[string]string{
	"integrations":         "SELECT, INSERT, UPDATE",
	"integration_mappings": "SELECT, INSERT, UPDATE, DELETE",
	"contacts":             "SELECT, INSERT, UPDATE, DELETE",
}

func eachServer(t *testing.T, test func(a *app)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []Kind{Postgres, MariaDB, MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(newApp(t, New(t, kind), integrations.Plugin{}))
		})
	}
}

// withGrants returns the app as a user who has only these privileges, by table.
func (a *app) withGrants(grants map[string]string) *app {
	a.Helper()
	user, d := "user_"+strings.ToLower(rand.Text()[:12]), a.Database
	if a.Kind == Postgres {
		Exec(a, a.db, "CREATE ROLE "+user, "GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO "+user)
		a.Cleanup(func() { Exec(a, a.db, "DROP OWNED BY "+user, "DROP ROLE "+user) })
		d = d.With("role=" + user)
	} else {
		config, err := mysql.ParseDSN(d.DSN)
		Must(a, err)
		config.User, config.Passwd = user, rand.Text()
		d.DSN = config.FormatDSN()
		// An anonymous account on the client's host would outrank one for any host.
		user += "@'" + Column[string](a, a.db, "SELECT SUBSTRING_INDEX(USER(), '@', -1)")[0] + "'"
		Exec(a, a.db, "CREATE USER "+user+" IDENTIFIED BY '"+config.Passwd+"'")
		a.Cleanup(func() { Exec(a, a.db, "DROP USER "+user) })
	}
	for table, privileges := range grants {
		Exec(a, a.db, "GRANT "+privileges+" ON "+table+" TO "+user)
	}
	return a.on(d.Open(a.T, gorm.Config{}, integrations.Plugin{}))
}

// withOnly returns the app as a user who has the documented grants, but fewer on one table.
func (a *app) withOnly(privileges, table string) *app {
	a.Helper()
	grants := maps.Clone(documentedGrants)
	grants[table] = privileges
	return a.withGrants(grants)
}

func TestDocumentedGrantsAreEnough(t *testing.T) {
	eachServer(t, func(owner *app) {
		a, email := owner.withGrants(documentedGrants), []string{"Email"}
		a.in = a.integration("restricted")
		a.batch(numbered(3, func(i int) *Contact { return &Contact{Email: strings.Repeat("a", i+1)} }), email, created, created, created)
		a.upsert("id0", &Contact{Email: "changed"}, email, updated)
		a.create(&Contact{Email: "local"})
		a.upsert("adopter", &Contact{Email: "local"}, email, adopted, integrations.AdoptBy("Email"))
		a.remove("id1", &Contact{}, deleted)

		sweep, err := a.in.BeginSweep(a.ctx, a.db, &Contact{})
		Must(a, cmp.Or(err,
			a.in.MarkSeen(a.ctx, a.db, &Contact{}, []string{"id0", "adopter"}),
			errorOf(a.in.FinishSweep(a.ctx, a.db, &Contact{}, sweep)),
			errorOf(a.in.MergeExternalID(a.ctx, a.db, "id0", "survivor", &Contact{})),
			a.in.MapExternalID(a.ctx, a.db, "dangling", &Contact{ID: 99}),
			errorOf(integrations.PruneDangling(a.ctx, a.db, &Contact{})),
			a.in.UnmapExternalID(a.ctx, a.db, "adopter", &Contact{})))
		a.holds("contacts", 2, 4)
	})
}

func TestFirstWriteNeedsUpdateOnIntegrations(t *testing.T) {
	eachServer(t, func(owner *app) {
		a, email := owner.withOnly("SELECT, INSERT", "integrations"), []string{"Email"}
		Fails(a, errorOf(a.in.UpsertByExternalID(a.ctx, a.db, "a", &Contact{}, email)), nil, "denied", "integrations")
		a.holds("contacts", 0, 0)
	})
}

func TestLockingARowNeedsUpdateOnItsTable(t *testing.T) {
	eachServer(t, func(owner *app) {
		contact := &Contact{}
		owner.create(contact)
		a := owner.withOnly("SELECT, INSERT", "contacts")
		err := a.in.MapExternalID(a.ctx, a.db, "a", contact)
		if a.Kind == MariaDB { // which lets anyone lock what they can read
			Must(a, err)
		} else {
			Fails(a, err, nil, "denied", "contacts")
		}
	})
}

// MySQL shows a trigger only to those who may change it.
func TestKeysFromATriggerThatTheUserCannotSee(t *testing.T) {
	eachServer(t, func(owner *app) {
		if !owner.InnoDB() {
			owner.Skip("the catalog shows every trigger")
		}
		Exec(owner, owner.db, "CREATE TRIGGER keyed BEFORE INSERT ON contacts FOR EACH ROW SET NEW.id = 100 - LENGTH(NEW.email)")
		a := owner.withGrants(documentedGrants)
		a.batch(numbered(3, func(i int) *Contact { return &Contact{Email: "aaa"[:i+1]} }), email, created, created, created)
		for id, want := range map[string]string{"id0": "a", "id1": "aa", "id2": "aaa"} {
			Equal(a, resolve[Contact](a, id).Email, want)
		}
	})
}
