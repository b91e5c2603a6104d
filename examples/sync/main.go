// Command sync stores a GitHub "list issues" reply in SQLite: each issue with its author, milestone, labels and
// assignees. It does so twice, to show that the second pass writes none of those rows.
//
// The reply is the whole listing. With -db, a later one removes the issues that it leaves out, and takes off
// the labels and assignees that an issue has lost.
//
//	go run ./examples/sync [-db PATH] [FILE]
//	gh api --paginate 'repos/OWNER/REPO/issues?state=all' | go run ./examples/sync -
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/gorm-integrations/integrations"
)

// A User is a local row. It needs no column for GitHub's ID, and nor do the other models.
type User struct {
	ID    uint
	Login string
}

// A Milestone groups issues.
type Milestone struct {
	ID    uint
	Title string
	State string
}

// A Label is shared by issues.
type Label struct {
	ID   uint
	Name string
}

// An Issue has ordinary GORM associations, by local keys.
type Issue struct {
	ID          uint
	Number      int
	Title       string
	State       string
	ClosedAt    *time.Time
	AuthorID    *uint
	Author      *User
	MilestoneID *uint
	Milestone   *Milestone
	Labels      []Label `gorm:"many2many:issue_labels"`
	Assignees   []User  `gorm:"many2many:issue_assignees"`
}

// pageSize is that of GitHub's largest page.
const pageSize = 100

func main() {
	log.SetFlags(0)
	path := flag.String("db", "", "the SQLite file to keep; by default a temporary one")
	flag.Parse()
	file := flag.Arg(0)
	if flag.NArg() > 0 {
		_ = flag.CommandLine.Parse(flag.Args()[1:]) // flags may follow the file; an error exits
	}
	if flag.NArg() > 0 {
		log.Fatal("usage: sync [-db PATH] [FILE]")
	}
	if err := run(context.Background(), os.Stdout, file, *path); err != nil {
		log.Fatal("sync: ", err)
	}
}

func run(ctx context.Context, out io.Writer, file, path string) error {
	reply, err := readReply(file)
	if err != nil {
		return err
	}
	if path == "" {
		dir, err := os.MkdirTemp("", "sync")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		path = filepath.Join(dir, "issues.db")
	}
	db, err := gorm.Open(sqlite.Open("file:"+url.PathEscape(path)), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := db.Use(integrations.Plugin{}); err != nil {
		return err
	}
	if err := db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Issue{}); err != nil {
		return err
	}
	github, err := integrations.FindOrCreate(ctx, db, "github", "example")
	if err != nil {
		return err
	}

	for pass := 1; pass <= 2; pass++ {
		results, removed, err := sync(ctx, db, github, reply)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "pass %d\n  issues:  %s\n  related: %s\n  removed: %d\n", pass, tally(results), tally(relatedResults(results)), removed)
	}
	orphans := 0
	for _, model := range []any{&User{}, &Milestone{}, &Label{}, &Issue{}} {
		for _, err := range github.FindOrphans(ctx, db, model) {
			if err != nil {
				return err
			}
			orphans++
		}
	}
	fmt.Fprintln(out, "orphans:", orphans)
	return nil
}

// sync stores each page in one call. The sweep around them deletes the issues that no page listed.
func sync(
	ctx context.Context, db *gorm.DB, github *integrations.Integration, reply []githubIssue,
) (results []integrations.Result, removed int64, err error) {
	sweep, err := github.BeginSweep(ctx, db, &Issue{})
	if err != nil {
		return nil, 0, err
	}
	for page := range slices.Chunk(reply, pageSize) {
		records := make([]integrations.Record, len(page))
		for i, issue := range page {
			records[i] = issueRecord(issue)
		}
		pageResults, err := github.UpsertManyByExternalID(ctx, db, records, []string{"Number", "Title", "State", "ClosedAt"})
		if err != nil {
			return nil, 0, err
		}
		results = append(results, pageResults...)
	}
	removed, err = github.FinishSweep(ctx, db, &Issue{}, sweep)
	return results, removed, err
}

// issueRecord names every association, since an empty list is what clears one.
func issueRecord(issue githubIssue) integrations.Record {
	var author, milestone, labels, assignees []integrations.Record
	if user := issue.User; user != nil {
		author = append(author, relatedRecord(user.ID, &User{Login: user.Login}, "Login"))
	}
	if m := issue.Milestone; m != nil {
		milestone = append(milestone, relatedRecord(m.ID, &Milestone{Title: m.Title, State: m.State}, "Title", "State"))
	}
	for _, label := range issue.Labels {
		labels = append(labels, relatedRecord(label.ID, &Label{Name: label.Name}, "Name"))
	}
	for _, user := range issue.Assignees {
		assignees = append(assignees, relatedRecord(user.ID, &User{Login: user.Login}, "Login"))
	}
	return integrations.Record{
		ExternalID: fmt.Sprint(issue.ID),
		Row:        &Issue{Number: issue.Number, Title: issue.Title, State: issue.State, ClosedAt: issue.ClosedAt},
		Version:    max(0, issue.UpdatedAt.UnixMicro()), // so that an older copy of an issue cannot overwrite a newer one
		Related:    map[string][]integrations.Record{"Author": author, "Milestone": milestone, "Labels": labels, "Assignees": assignees},
	}
}

func relatedRecord(id int64, row any, fields ...string) integrations.Record {
	return integrations.Record{ExternalID: fmt.Sprint(id), Row: row, Fields: fields}
}

// relatedResults has a result for each time that an issue names a user, a milestone or a label.
func relatedResults(results []integrations.Result) (related []integrations.Result) {
	for _, result := range results {
		for _, ofAssociation := range result.Related {
			related = append(related, ofAssociation...)
		}
	}
	return related
}

func tally(results []integrations.Result) string {
	counts := map[integrations.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[outcome], " ", strings.ToLower(outcome.String())))
	}
	if counts[integrations.Created]+counts[integrations.Updated] == 0 {
		parts = append(parts, "nothing written")
	}
	return strings.Join(parts, ", ")
}
