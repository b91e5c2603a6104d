// Command sync stores a GitHub "list issues" reply in SQLite twice, to show that the second pass writes nothing.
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

// An Author is a local row. It needs no column for GitHub's ID.
type Author struct {
	ID    uint
	Login string
}

// An Issue refers to its author by the local key.
type Issue struct {
	ID       uint
	Number   int
	Title    string
	State    string
	ClosedAt *time.Time
	AuthorID *uint
	Author   *Author
}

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
	if err := db.AutoMigrate(&integrations.Integration{}, &integrations.IntegrationMapping{}, &Author{}, &Issue{}); err != nil {
		return err
	}
	github, err := integrations.FindOrCreate(ctx, db, "github", "example")
	if err != nil {
		return err
	}

	for pass := 1; pass <= 2; pass++ {
		authors, issues, err := sync(ctx, db, github, reply)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "pass %d\n  authors: %s\n  issues:  %s\n", pass, tally(authors), tally(issues))
	}
	orphans := 0
	for _, model := range []any{&Author{}, &Issue{}} {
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

// sync stores the authors first, which gives the issues their keys.
func sync(ctx context.Context, db *gorm.DB, in *integrations.Integration, reply []githubIssue) (authors, issues []integrations.Result, err error) {
	byID := map[int64]*Author{}
	var records []integrations.Record
	for _, issue := range reply {
		if user := issue.User; user != nil && byID[user.ID] == nil {
			byID[user.ID] = &Author{Login: user.Login}
			records = append(records, integrations.Record{ExternalID: fmt.Sprint(user.ID), Row: byID[user.ID]})
		}
	}
	if authors, err = upsert(ctx, db, in, records, "Login"); err != nil {
		return nil, nil, err
	}

	records = nil
	for _, issue := range reply {
		row := &Issue{Number: issue.Number, Title: issue.Title, State: issue.State, ClosedAt: issue.ClosedAt}
		if issue.User != nil {
			row.AuthorID = &byID[issue.User.ID].ID
		}
		// With a version, an older copy of an issue cannot overwrite a newer one.
		records = append(records, integrations.Record{ExternalID: fmt.Sprint(issue.ID), Row: row, Version: max(0, issue.UpdatedAt.UnixMicro())})
	}
	issues, err = upsert(ctx, db, in, records, "Number", "Title", "State", "ClosedAt", "AuthorID")
	return authors, issues, err
}

func upsert(
	ctx context.Context, db *gorm.DB, in *integrations.Integration, records []integrations.Record, fields ...string,
) ([]integrations.Result, error) {
	var all []integrations.Result
	for batch := range slices.Chunk(records, 500) {
		results, err := in.UpsertManyByExternalID(ctx, db, batch, fields)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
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
