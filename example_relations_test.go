package integrations_test

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/gorm-integrations/integrations"
)

type Issue struct {
	ID       uint
	Title    string
	AuthorID *uint
	Author   *User
	Labels   []Label `gorm:"many2many:issue_labels"`
}

type User struct {
	ID    uint
	Login string
}

type Label struct {
	ID   uint
	Name string
}

func ExampleWith() {
	ctx, db := context.Background(), openInMemory()

	check(db.Use(integrations.Plugin{}))
	check(db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Issue{}))
	github, err := integrations.FindOrCreate(ctx, db, "github", "acme")
	check(err)

	issue := Issue{Title: "Export stops at 10,000 rows"}
	result, err := github.UpsertByExternalID(ctx, db, "7001", &issue, []string{"Title"},
		integrations.With("Author", integrations.Record{ExternalID: "501", Row: &User{Login: "user-a"}}),
		integrations.With("Labels", integrations.Record{ExternalID: "801", Row: &Label{Name: "bug"}}))
	check(err)

	stored, err := integrations.Resolve[Issue](ctx, db.Preload("Author").Preload("Labels"), github, "7001")
	check(err)
	fmt.Println(result.Outcome, stored.Author.Login, stored.Labels[0].Name)
	// Output: Created user-a bug
}

func ExampleRecord_related() {
	ctx, db, github := setUp(&Issue{})
	_, err := github.UpsertByExternalID(ctx, db, "801", &Label{Name: "bug"}, []string{"Name"})
	check(err)

	results, err := github.UpsertManyByExternalID(ctx, db, []integrations.Record{{
		ExternalID: "7001",
		Row:        &Issue{Title: "Export stops at 10,000 rows"},
		Related: map[string][]integrations.Record{
			"Author": {{ExternalID: "501", Row: &User{Login: "user-a"}, Fields: []string{"Login"}}},
			"Labels": {{ExternalID: "801"}, {ExternalID: "802", Row: &Label{Name: "export"}}},
		},
	}}, []string{"Title"})
	check(err)
	related := results[0].Related
	fmt.Println(related["Author"][0].Outcome, related["Labels"][0].Outcome, related["Labels"][1].Outcome)
	// Output: Created Unchanged Created
}

// A remoteIssue names its author by ID alone.
type remoteIssue struct{ ID, Title, AuthorID string }

func fetchUser(_ context.Context, id string) (*User, error) {
	fmt.Println("fetching user", id)
	return &User{Login: "user-" + id}, nil
}

func storeIssue(ctx context.Context, db *gorm.DB, github *integrations.Integration, issue remoteIssue) error {
	upsert := func(author ...integrations.Record) error {
		_, err := github.UpsertByExternalID(ctx, db, issue.ID, &Issue{Title: issue.Title}, []string{"Title"},
			integrations.With("Author", author...))
		return err
	}
	if issue.AuthorID == "" {
		return upsert()
	}
	err := upsert(integrations.Record{ExternalID: issue.AuthorID})
	if !errors.Is(err, integrations.ErrMissingReference) {
		return err
	}
	user, err := fetchUser(ctx, issue.AuthorID)
	if err != nil {
		return err
	}
	return upsert(integrations.Record{ExternalID: issue.AuthorID, Row: user})
}

// A child names its parent by external ID, and fetches it only if it has not arrived yet.
func Example_foreignKeys() {
	ctx, db, github := setUp(&Issue{})
	for _, issue := range []remoteIssue{{"1", "First", "501"}, {"2", "Second", "501"}, {"3", "Anonymous", ""}} {
		check(storeIssue(ctx, db, github, issue))
	}

	var issues []Issue
	check(db.Preload("Author").Find(&issues).Error)
	for _, issue := range issues {
		fmt.Println(issue.Title, issue.Author)
	}
	// Output:
	// fetching user 501
	// First &{1 user-501}
	// Second &{1 user-501}
	// Anonymous <nil>
}
