package integrations_test

import (
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

// A NestedFolder takes its children along when it is deleted.
type NestedFolder struct {
	ID, ParentID uint
	Title        string
	DeletedAt    gorm.DeletedAt
}

func (f *NestedFolder) AfterDelete(tx *gorm.DB) error {
	return tx.Model(&NestedFolder{}).Where("parent_id = ?", f.ID).Update("deleted_at", time.Now()).Error
}

func TestDeleteOfAFeedWaitsForTheRecordsBeforeIt(t *testing.T) {
	fields := []string{"Title", "ParentID"}
	each(t, func(a *app) {
		a.migrate(&NestedFolder{})
		from, to := &NestedFolder{Title: "from"}, &NestedFolder{Title: "to"}
		a.upsert("from", from, fields, created)
		a.upsert("to", to, fields, created)
		a.upsert("child", &NestedFolder{Title: "child", ParentID: from.ID}, fields, created)
		a.batch([]integrations.Record{
			{ExternalID: "child", Row: &NestedFolder{Title: "renamed", ParentID: from.ID}},
			{ExternalID: "child", Row: &NestedFolder{Title: "renamed", ParentID: to.ID}},
			{ExternalID: "from", Row: &NestedFolder{}, Deleted: true},
		}, fields, updated, updated, deleted)
		Equal(a, Column[string](a, a.db, "SELECT title FROM nested_folders WHERE deleted_at IS NULL ORDER BY id"), []string{"to", "renamed"})
	})
}

func TestRecordOfAFeedSeesWhatAnEarlierDeleteTookAlong(t *testing.T) {
	type Branch struct {
		ID       uint
		ParentID *uint
		Title    string
	}
	each(t, func(a *app) {
		a = a.inAnotherProcess(a.Pick("", "", "_foreign_keys=1&_pragma=foreign_keys(1)"))
		Exec(a, a.db, `CREATE TABLE branches (id int PRIMARY KEY, parent_id int, title text,
			FOREIGN KEY (parent_id) REFERENCES branches (id) ON DELETE CASCADE)`)
		a.upsert("parent", &Branch{ID: 1}, title, created)
		a.upsert("child", &Branch{ID: 2, ParentID: new(uint(1))}, title, created)
		a.batch([]integrations.Record{
			{ExternalID: "parent", Row: &Branch{}, Deleted: true},
			{ExternalID: "child", Row: &Branch{ID: 2, Title: "child"}},
		}, title)
		Equal(a, Column[string](a, a.db, "SELECT title FROM branches"), []string{"child"})
	})
}
