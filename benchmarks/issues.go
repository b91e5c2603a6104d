package main

import (
	"fmt"
	"maps"
	"slices"

	"gorm.io/gorm"
)

// An Issue has a parent, three links and three children.
type Issue struct {
	ID uint64
	Synced
	AuthorID *uint64 `gorm:"index"`
	Author   *Author
	Labels   []*Label `gorm:"many2many:issue_labels"`
	Comments []*Comment
}

// An Author is the parent of many issues.
type Author struct {
	ID         uint64
	ExternalID string `gorm:"-"`
	Synced
}

// A Label is linked to many issues.
type Label Author

// A Comment is the child of one issue.
type Comment struct {
	ID         uint64
	ExternalID string `gorm:"-"`
	IssueID    uint64 `gorm:"index"`
	Synced
}

const authorCount, labelCount = 200, 50

var (
	authors = numbered("authors", func(a *Author) uint64 { return a.ID }, func(i, changes int) *Author {
		return &Author{ExternalID: sequentialID(i), Synced: synced(i, changes)}
	})
	labels = numbered("labels", func(l *Label) uint64 { return l.ID }, func(i, changes int) *Label {
		return &Label{ExternalID: sequentialID(i), Synced: synced(i, changes)}
	})
	comments = numbered("comments", func(c *Comment) uint64 { return c.ID }, func(i, changes int) *Comment {
		return &Comment{ExternalID: sequentialID(i), Synced: synced(i, changes)}
	})
)

// issues makes each record as a provider would send it, with its related records inside it and no keys.
func issues() shape[Issue] {
	s := numbered("issues", func(i *Issue) uint64 { return i.ID }, func(i, changes int) *Issue {
		issue := &Issue{Synced: synced(i, changes), Author: authors.row(i%authorCount, 0)}
		for n := range 3 {
			issue.Labels = append(issue.Labels, labels.row((i+7*n)%labelCount, 0))
			issue.Comments = append(issue.Comments, comments.row(3*i+n, changes))
		}
		return issue
	})
	s.summary = func(issue *Issue) string {
		parts := []string{issue.summary("issue")}
		if issue.Author != nil {
			parts = append(parts, issue.Author.summary("author"))
		}
		for _, label := range issue.Labels {
			parts = append(parts, label.summary("label"))
		}
		for _, comment := range issue.Comments {
			parts = append(parts, comment.summary("comment"))
		}
		slices.Sort(parts)
		return fmt.Sprint(parts)
	}
	return s
}

func (s Synced) summary(kind string) string {
	return fmt.Sprintf("%s(%s, %s, %d)", kind, s.Title, s.Status, s.Priority)
}

// loadRelated fills in the associations of some stored issues.
func loadRelated(db *gorm.DB, found map[string]*Issue) map[string]*Issue {
	byKey := make(map[uint64]*Issue, len(found))
	for _, issue := range found {
		byKey[issue.ID] = issue
	}
	var loaded []*Issue
	check(db.Preload("Author").Preload("Labels").Preload("Comments").Where("id IN ?", slices.Collect(maps.Keys(byKey))).Find(&loaded).Error)
	for _, issue := range loaded {
		*byKey[issue.ID] = *issue
	}
	return found
}
