package integrations_test

import (
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestHardDeleteSparesAnotherTenantsLinks(t *testing.T) {
	type Badge struct{ ID uint }
	type Holder struct {
		ID       uint
		TenantID int
		Title    string
		Badges   []Badge `gorm:"many2many:holder_badges"`
	}
	each(t, func(a *app) {
		Exec(a, a.db,
			"CREATE TABLE holders (tenant_id int, id int, title text, PRIMARY KEY (tenant_id, id))",
			"CREATE TABLE holder_badges (tenant_id int, holder_id int, badge_id int)",
			"INSERT INTO holder_badges VALUES (1, 1, 1)")
		one, two := a.asIntegration("one").forTenant(1), a.asIntegration("two").forTenant(2)
		one.upsert("a", &Holder{ID: 1, TenantID: 1}, title, created)
		two.upsert("a", &Holder{ID: 1, TenantID: 2}, title, created)
		two.remove("a", &Holder{}, deleted)
		Equal(a, Count(a, a.db, "holder_badges WHERE tenant_id = 1"), 1)
	})
}

func TestHardDeleteSparesAnotherModelsLinksInASharedJoinTable(t *testing.T) {
	type Keyword struct{ ID uint }
	type Story struct {
		ID       uint
		Title    string
		Keywords []Keyword `gorm:"many2many:taggables;joinForeignKey:TaggableID"`
	}
	type Video struct {
		ID       uint
		Title    string
		Keywords []Keyword `gorm:"many2many:taggables;joinForeignKey:TaggableID"`
	}
	each(t, func(a *app) {
		Exec(a, a.db,
			"CREATE TABLE stories (id int PRIMARY KEY, title text)",
			"CREATE TABLE videos (id int PRIMARY KEY, title text)",
			"CREATE TABLE taggables (keyword_id int, taggable_id int, taggable_type varchar(20))",
			"INSERT INTO taggables VALUES (1, 1, 'video')")
		a.upsert("story", &Story{ID: 1}, title, created)
		a.upsert("video", &Video{ID: 1}, title, created)
		a.remove("story", &Story{}, deleted)
		Equal(a, Count(a, a.db, "taggables WHERE taggable_type = 'video'"), 1)
	})
}
