package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed sample.json
var sample []byte

// A githubIssue is the part of GitHub's issue object that is synced.
type githubIssue struct {
	ID        int64            `json:"id"`
	Number    int              `json:"number"`
	Title     string           `json:"title"`
	State     string           `json:"state"`
	UpdatedAt time.Time        `json:"updated_at"`
	ClosedAt  *time.Time       `json:"closed_at"`
	User      *githubUser      `json:"user"` // null for a deleted account
	Milestone *githubMilestone `json:"milestone"`
	Labels    []githubLabel    `json:"labels"`
	Assignees []githubUser     `json:"assignees"`
	Message   string           `json:"message"` // only in an error reply
}

type githubUser struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

type githubMilestone struct {
	ID    int64  `json:"id"`
	Title string `json:"title"`
	State string `json:"state"`
}

type githubLabel struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

// lacksID names the part of the issue that has no id, or is empty if all have one.
func (issue githubIssue) lacksID() string {
	switch {
	case issue.ID == 0:
		return "the issue"
	case issue.User != nil && issue.User.ID == 0:
		return "its user"
	case issue.Milestone != nil && issue.Milestone.ID == 0:
		return "its milestone"
	case slices.ContainsFunc(issue.Labels, func(label githubLabel) bool { return label.ID == 0 }):
		return "a label"
	case slices.ContainsFunc(issue.Assignees, func(user githubUser) bool { return user.ID == 0 }):
		return "an assignee"
	}
	return ""
}

// readReply reads a file, standard input for "-", or the sample for "".
func readReply(file string) (issues []githubIssue, err error) {
	data := sample
	if file == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else if file != "" {
		data, err = os.ReadFile(file) //nolint:gosec // The user names the file.
	}
	if err != nil {
		return nil, err
	}
	// PowerShell saves a command's output with a byte order mark, and in UTF-16.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8 text", file)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for page := 1; ; page++ {
		var value json.RawMessage
		if err = decoder.Decode(&value); errors.Is(err, io.EOF) && page > 1 {
			return issues, nil
		}
		if err == nil {
			issues, err = appendIssues(issues, value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: page %d is not a list of GitHub issues: %w", file, page, err)
		}
	}
}

// appendIssues takes an issue, a page of them, or the list of pages that gh api --slurp writes.
func appendIssues(issues []githubIssue, value json.RawMessage) (_ []githubIssue, err error) {
	var list []json.RawMessage
	if value[0] == '[' && json.Unmarshal(value, &list) == nil {
		for _, element := range list {
			if issues, err = appendIssues(issues, element); err != nil {
				return nil, err
			}
		}
		return issues, nil
	}
	var issue githubIssue
	switch err := json.Unmarshal(value, &issue); {
	case err != nil:
		return nil, fmt.Errorf("entry %d: %w", len(issues)+1, err)
	case issue.ID == 0 && issue.Message != "":
		return nil, fmt.Errorf("GitHub answered %q", issue.Message)
	case issue.lacksID() != "":
		return nil, fmt.Errorf("entry %d: %s has no id", len(issues)+1, issue.lacksID())
	}
	return append(issues, issue), nil
}
