package integrations_test

import (
	"fmt"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func TestRelationsByCompositeKeys(t *testing.T) {
	type Reel struct {
		Batch int `gorm:"primaryKey;autoIncrement:false"`
		Slot  int `gorm:"primaryKey;autoIncrement:false"`
		Name  string
	}
	type Splice struct {
		ID        uint
		Name      string
		CopyShelf int
		CopyBox   int
	}
	type Copy struct {
		Shelf       int `gorm:"primaryKey;autoIncrement:false"`
		Box         int `gorm:"primaryKey;autoIncrement:false"`
		Title       string
		MasterBatch *int
		MasterSlot  *int
		Master      *Reel    `gorm:"foreignKey:MasterBatch,MasterSlot;references:Batch,Slot"`
		Reels       []Reel   `gorm:"many2many:copy_reels"`
		Splices     []Splice `gorm:"foreignKey:CopyShelf,CopyBox;references:Shelf,Box"`
	}
	each(t, func(a *app) {
		a.migrate(&Reel{}, &Copy{}, &Splice{})
		// Any mix of the halves of two keys is the key of a third row.
		for id, key := range map[string][2]int{"r11": {1, 1}, "r12": {1, 2}, "r21": {2, 1}, "r22": {2, 2}} {
			a.upsert(id, &Reel{Batch: key[0], Slot: key[1], Name: id}, []string{"Name"}, created)
		}
		record := func(shelf, box int, master, reels, splices string) integrations.Record {
			return integrations.Record{ExternalID: fmt.Sprint("c", shelf, box), Row: &Copy{Shelf: shelf, Box: box}, Related: relations{
				"Master":  bareRefs(strings.Fields(master)...),
				"Reels":   bareRefs(strings.Fields(reels)...),
				"Splices": withNames[Splice](strings.Fields(splices)...),
			}}
		}
		stored := func(shelf, box int) []string {
			return []string{
				a.sortedTexts("SELECT r.name FROM copies c JOIN reels r ON r.batch = c.master_batch AND r.slot = c.master_slot WHERE c.shelf = ? AND c.box = ?", shelf, box),
				a.sortedTexts("SELECT r.name FROM copy_reels l JOIN reels r ON r.batch = l.reel_batch AND r.slot = l.reel_slot WHERE l.copy_shelf = ? AND l.copy_box = ?", shelf, box),
				a.sortedTexts("SELECT name FROM splices WHERE copy_shelf = ? AND copy_box = ?", shelf, box),
			}
		}
		a.batch([]integrations.Record{
			record(1, 1, "r11", "r12 r21", "x"), record(1, 2, "r12", "r11 r12 r21 r22", "y1 y2"), record(2, 1, "r21", "r12", "z"),
		}, title, created, created, created)

		for _, want := range []integrations.Outcome{updated, unchanged} {
			a.batch([]integrations.Record{record(1, 2, "r22", "r11 r22", "y2"), record(2, 1, "", "", "")}, title, want, want)
			Equal(a, stored(1, 1), []string{"r11", "r12 r21", "x"})
			Equal(a, stored(1, 2), []string{"r22", "r11 r22", "y2"})
			Equal(a, stored(2, 1), []string{"", "", ""})
			Equal(a, Count(a, a.db, "copies WHERE master_batch IS NULL AND master_slot IS NULL"), 1)
		}
	})
}

func TestRelationsByColumnsThatAreNotTheKey(t *testing.T) {
	type Country struct {
		ID   uint
		Name string
		Code string `gorm:"size:20;unique"`
	}
	type Showing struct {
		ID          uint
		Name        string
		TheatreSlug string `gorm:"size:20"`
	}
	type Theatre struct {
		ID       uint
		Title    string
		Slug     string    `gorm:"size:20;unique"`
		HomeCode *string   `gorm:"size:20"`
		Home     *Country  `gorm:"foreignKey:HomeCode;references:Code"`
		Markets  []Country `gorm:"many2many:theatre_markets;foreignKey:Slug;joinForeignKey:TheatreSlug;references:Code;joinReferences:CountryCode"`
		Showings []Showing `gorm:"foreignKey:TheatreSlug;references:Slug"`
	}
	each(t, func(a *app) {
		a.migrate(&Country{}, &Theatre{}, &Showing{})
		country := func(id, code string) []integrations.Record {
			return []integrations.Record{{ExternalID: id, Row: &Country{Code: code}}}
		}
		stored := func() []string {
			return []string{
				a.sortedTexts("SELECT home_code FROM theatres"),
				a.sortedTexts("SELECT country_code FROM theatre_markets WHERE theatre_slug = 'rex'"),
				a.sortedTexts("SELECT name FROM showings WHERE theatre_slug = 'rex'"),
			}
		}
		a.relate(integrations.Record{ExternalID: "t", Row: &Theatre{Slug: "rex"}, Related: relations{
			"Home": country("1", "FR"), "Markets": append(bareRefs("1"), country("2", "IT")...), "Showings": withNames[Showing]("noon"),
		}}, title, created)
		Equal(a, stored(), []string{"FR", "FR IT", "noon"})

		// Neither Slug nor Code is listed, so the stored values count, and not those given.
		for _, want := range []integrations.Outcome{updated, unchanged} {
			a.batch([]integrations.Record{{ExternalID: "t", Row: &Theatre{}, Related: relations{
				"Home": country("2", "ignored"), "Markets": bareRefs("2"), "Showings": withNames[Showing]("night"),
			}}}, title, want)
			Equal(a, stored(), []string{"IT", "IT", "night"})
		}
		Equal(a, []int{Count(a, a.db, "showings"), Count(a, a.db, "theatre_markets")}, []int{1, 1})
	})
}

func TestPolymorphicChildrenStayWithTheirOwnType(t *testing.T) {
	type Photo struct {
		ID        uint
		Name      string
		OwnerID   uint
		OwnerType string
	}
	type Venue struct {
		ID     uint
		Title  string
		Photos []Photo `gorm:"polymorphic:Owner"`
		Logo   *Photo  `gorm:"polymorphic:Owner;polymorphicValue:logo"`
	}
	type Gala struct {
		ID     uint
		Title  string
		Photos []Photo `gorm:"polymorphic:Owner"`
	}
	each(t, func(a *app) {
		a.migrate(&Venue{}, &Gala{}, &Photo{})
		owned := func(ownerType string) string {
			return a.sortedTexts("SELECT name FROM photos WHERE owner_id = 7 AND owner_type = ?", ownerType)
		}
		venue := func(related relations) integrations.Record {
			return integrations.Record{ExternalID: "v", Row: &Venue{ID: 7}, Related: related}
		}
		a.relate(venue(relations{"Photos": withNames[Photo]("hall", "bar"), "Logo": withNames[Photo]("sign")}), title, created)
		a.relate(integrations.Record{ExternalID: "g", Row: &Gala{ID: 7}, Related: relations{"Photos": withNames[Photo]("toast", "dance")}}, title, created)
		Equal(a, []string{owned("venues"), owned("logo"), owned("galas")}, []string{"bar hall", "sign", "dance toast"})

		// The photo that moves keeps its owner's key, and changes only its type.
		a.relate(venue(relations{"Photos": bareRefs("hall", "toast")}), title, updated, "Photos")
		a.relate(venue(relations{"Photos": bareRefs("hall", "toast"), "Logo": bareRefs("sign")}), title, unchanged)
		Equal(a, []string{owned("venues"), owned("logo"), owned("galas")}, []string{"hall toast", "sign", "dance"})
	})
}

// A Saga gets its key from a hook.
type Saga struct {
	ID       string `gorm:"size:40"`
	Name     string
	SourceID *string `gorm:"size:40"`
	Source   *Saga
	Spinoffs []*Saga `gorm:"many2many:saga_spinoffs"`
}

func (s *Saga) BeforeCreate(*gorm.DB) error {
	s.ID = "key of " + s.Name
	return nil
}

func TestRelationsByKeysThatAHookMakes(t *testing.T) {
	each(t, func(a *app) {
		a.migrate(&Saga{})
		for _, want := range []integrations.Outcome{created, unchanged} {
			a.relate(integrations.Record{ExternalID: "x", Row: &Saga{Name: "x"}, Related: relations{
				"Source": rowsOnly[Saga]("y"), "Spinoffs": rowsOnly[Saga]("z"),
			}}, []string{"Name"}, want)
			Equal(a, resolve[Saga](a, "x").SourceID, new("key of y"))
			Equal(a, a.sortedTexts("SELECT spinoff_id FROM saga_spinoffs WHERE saga_id = 'key of x'"), "key of z")
		}
	})
}

func TestTwoAssociationsShareOneRelatedRecord(t *testing.T) {
	type Deal struct {
		ID       uint
		Title    string
		BuyerID  *uint
		Buyer    *Studio
		SellerID *uint
		Seller   *Studio
		Bidders  []Studio `gorm:"many2many:deal_bidders"`
	}
	each(t, func(a *app) {
		a.migrate(&Studio{}, &Deal{})
		a.relate(integrations.Record{ExternalID: "d", Row: &Deal{}, Related: relations{
			"Buyer": bareRefs("x"), "Seller": withNames[Studio]("y"), "Bidders": append(rowsOnly[Studio]("x"), bareRefs("y")...),
		}}, title, created)
		deal := resolve[Deal](a, "d")
		Equal(a, []*uint{deal.BuyerID, deal.SellerID}, []*uint{&resolve[Studio](a, "x").ID, &resolve[Studio](a, "y").ID})
		Equal(a, Count(a, a.db, "deal_bidders"), 2)
		a.holds("studios", 2, 3)
	})
}
