package main

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const sampleOutput = `pass 1
  issues:  4 created, 1 unchanged
  related: 7 created, 8 unchanged
  removed: 0
pass 2
  issues:  5 unchanged, nothing written
  related: 15 unchanged, nothing written
  removed: 0
orphans: 0
`

var sampleIssues = []string{
	"1 by user-a for v1.0 [bug export] [user-b user-c]",
	"2 by user-b for v1.0 [bug] []",
	"3 by user-a for none [enhancement] [user-c]",
	"4 by none for none [] []",
}

func syncText(t *testing.T, text, db string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "reply.json")
	Must(t, os.WriteFile(file, []byte(text), 0o600))
	var out strings.Builder
	err := run(t.Context(), &out, file, db)
	return out.String(), err
}

func TestSampleInEveryForm(t *testing.T) {
	var out strings.Builder
	Must(t, run(t.Context(), &out, "", ""))
	Equal(t, out.String(), sampleOutput)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(sample))
	Must(t, err)
	slurped := "[" + strings.Replace(string(sample), "]\n[", "],[", 1) + "]"
	for _, text := range []string{"\ufeff" + string(sample), utf16, slurped} {
		got, err := syncText(t, text, "")
		Must(t, err)
		Equal(t, got, sampleOutput)
	}
}

// keptSample returns the path of a database that holds the sample, and a handle on it.
func keptSample(t *testing.T) (string, *gorm.DB) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kept?.db")
	Must(t, run(t.Context(), io.Discard, "", path))
	return path, Database{Kind: SQLite, DSN: "file:" + url.PathEscape(path)}.Open(t, gorm.Config{})
}

// storedIssues describes each issue with its author, milestone, labels and assignees.
func storedIssues(t *testing.T, db *gorm.DB) (lines []string) {
	t.Helper()
	var issues []Issue
	Must(t, db.Preload(clause.Associations).Order("number").Find(&issues).Error)
	for _, issue := range issues {
		var labels, assignees []string
		for _, label := range issue.Labels {
			labels = append(labels, label.Name)
		}
		for _, user := range issue.Assignees {
			assignees = append(assignees, user.Login)
		}
		slices.Sort(labels)
		slices.Sort(assignees)
		author, milestone := cmp.Or(issue.Author, &User{Login: "none"}), cmp.Or(issue.Milestone, &Milestone{Title: "none"})
		lines = append(lines, fmt.Sprintf("%d by %s for %s %v %v", issue.Number, author.Login, milestone.Title, labels, assignees))
	}
	return lines
}

func TestSampleIsStoredOnceWithItsRelations(t *testing.T) {
	path, db := keptSample(t)
	Equal(t, storedIssues(t, db), sampleIssues)
	Equal(t, []int{Count(t, db, "users"), Count(t, db, "milestones"), Count(t, db, "labels")}, []int{3, 1, 3})

	for _, table := range []string{"issues", "users", "milestones", "labels", "issue_labels", "issue_assignees"} {
		for _, verb := range []string{"INSERT", "UPDATE", "DELETE"} {
			Exec(t, db, fmt.Sprintf("CREATE TRIGGER no_%[1]s_%[2]s BEFORE %[1]s ON %[2]s BEGIN SELECT RAISE(ABORT, '%[1]s on %[2]s'); END", verb, table))
		}
	}
	Must(t, run(t.Context(), io.Discard, "", path))
}

func TestLaterReplyUpdatesAndRemoves(t *testing.T) {
	path, db := keptSample(t)
	// Issue 1 loses a label, an assignee and its milestone. Issue 2 is left out, and issue 3 is an older copy.
	got, err := syncText(t, `[
		{"id": 7001, "number": 1, "updated_at": "2026-04-01T00:00:00Z", "user": {"id": 501, "login": "renamed"},
		 "labels": [{"id": 802, "name": "export"}], "assignees": [{"id": 503, "login": "user-c"}]},
		{"id": 7003, "number": 3, "updated_at": "2026-01-01T00:00:00Z"},
		{"id": 7004, "number": 4, "title": "Opened by an account that is gone", "state": "open", "updated_at": "2026-03-07T17:45:00Z"}]`, path)
	Must(t, err)
	Equal(t, strings.Split(got, "\n")[1:4], []string{"  issues:  1 updated, 1 unchanged, 1 stale", "  related: 1 updated, 2 unchanged", "  removed: 1"})
	Equal(t, storedIssues(t, db), []string{"1 by renamed for none [export] [user-c]", "3 by renamed for none [enhancement] [user-c]", "4 by none for none [] []"})
	Equal(t, Count(t, db, "issue_labels"), 2)
}

func TestEmptyReplyRemovesNothing(t *testing.T) {
	path, db := keptSample(t)
	_, err := syncText(t, "[]", path)
	Fails(t, err, integrations.ErrSweepRefused)
	Equal(t, storedIssues(t, db), sampleIssues)
}

func TestReplyOfManyPages(t *testing.T) {
	var reply strings.Builder
	for id := 1; id <= 2*pageSize+1; id++ {
		fmt.Fprintf(&reply, `{"id": %d, "labels": [{"id": 1, "name": "shared"}]}`, id)
	}
	got, err := syncText(t, reply.String(), "")
	Must(t, err)
	Equal(t, strings.Split(got, "\n")[1:3], []string{"  issues:  201 created", "  related: 1 created, 200 unchanged"})
	Equal(t, strings.Split(got, "\n")[7], "  removed: 0")
}

func TestBadRepliesNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "page 1", `[] [{"id": 1`: "page 2", `{"message": "Not Found"}`: "Not Found", `[{"title": "x"}]`: "no id",
		`[{"id": "x"}]`: "entry 1", "[{\"id\": 1, \"title\": \"caf\xe9\"}]": "UTF-8",
		`[{"id": 1, "user": {}}]`: "user has no id", `[{"id": 1, "milestone": {}}]`: "milestone has no id",
		`[{"id": 1, "labels": [{}]}]`: "label has no id", `[{"id": 1, "assignees": [null]}]`: "assignee has no id",
	} {
		_, err := syncText(t, text, "")
		Fails(t, err, nil, cause)
	}
}
