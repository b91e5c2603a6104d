package main

import (
	"maps"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
)

// plainIssues is the plain port's store of issues and their related records.
type plainIssues struct {
	plain[Issue]
	authors  plain[Author]
	labels   plain[Label]
	comments plain[Comment]
	// prefixed finds the plain port's tables from the models, as GORM's associations must.
	prefixed *gorm.DB
}

func newPlainIssues(b *bench, s shape[Issue]) plainIssues {
	s.fields = append([]string{"AuthorID"}, s.fields...)
	config := &gorm.Config{Logger: b.bare.Logger, NamingStrategy: schema.NamingStrategy{TablePrefix: "plain_"}}
	return plainIssues{
		plain: plain[Issue]{b, s}, authors: plain[Author]{b, authors}, labels: plain[Label]{b, labels}, comments: plain[Comment]{b, comments},
		prefixed: must(gorm.Open(b.DialectorOn(must(b.bare.DB())), config)).WithContext(b.ctx),
	}
}

func (p plainIssues) createTables() []string {
	check(p.bare.AutoMigrate(&PlainMapping{}))
	check(p.prefixed.AutoMigrate(&Author{}, &Label{}, &Issue{}, &Comment{}))
	p.authors.seed(authors.page(0, authorCount, 0))
	p.labels.seed(labels.page(0, labelCount, 0))
	return []string{"plain_issues", "plain_authors", "plain_labels", "plain_issue_labels", "plain_comments", "plain_mappings"}
}

// sync stores an issue and its related records. One that it has just created has nothing to unlink or remove.
func (p plainIssues) sync(id string, given *Issue) {
	author, _ := p.authors.upsert(given.Author.ExternalID, given.Author, nil)
	saved, created := p.upsert(id, &Issue{Synced: given.Synced, AuthorID: &author.ID}, nil)

	var labelIDs []string
	for _, label := range given.Labels {
		labelIDs = append(labelIDs, label.ExternalID)
	}
	linked := slices.Collect(maps.Values(p.labels.resolveMany(labelIDs)))
	links := p.prefixed.Model(saved).Omit("Labels.*").Association("Labels") // the labels themselves are not written
	if created {
		check(links.Append(linked))
	} else {
		check(links.Replace(linked))
	}

	var kept []uint64
	for _, comment := range given.Comments {
		comment.IssueID = saved.ID
		stored, _ := p.comments.upsert(comment.ExternalID, comment, nil)
		kept = append(kept, stored.ID)
	}
	if !created {
		p.removeOtherComments(saved, kept)
	}
}

func (p plainIssues) removeOtherComments(issue *Issue, kept []uint64) {
	var others []*Comment
	check(p.prefixed.Model(issue).Where("id NOT IN ?", kept).Association("Comments").Find(&others))
	for _, comment := range others {
		var ids []string
		check(p.comments.mappings().Where("internal_id = ?", comments.key(comment)).Pluck("external_id", &ids).Error)
		for _, id := range ids {
			p.comments.remove(id)
		}
	}
}

// seed stores issues quickly. It is not timed.
func (p plainIssues) seed(ids []string, given []*Issue) {
	authorIDs, _ := authors.page(0, authorCount, 0)
	labelIDs, _ := labels.page(0, labelCount, 0)
	storedAuthors, storedLabels := p.authors.resolveMany(authorIDs), p.labels.resolveMany(labelIDs)
	rows := make([]*Issue, len(given))
	for i, issue := range given {
		rows[i] = &Issue{Synced: issue.Synced, AuthorID: &storedAuthors[issue.Author.ExternalID].ID}
	}
	p.plain.seed(ids, rows)

	var links []map[string]any
	var childIDs []string
	var children []*Comment
	for i, issue := range given {
		for _, label := range issue.Labels {
			links = append(links, map[string]any{"issue_id": rows[i].ID, "label_id": storedLabels[label.ExternalID].ID})
		}
		for _, comment := range issue.Comments {
			comment.IssueID = rows[i].ID
			childIDs, children = append(childIDs, comment.ExternalID), append(children, comment)
		}
	}
	check(p.bare.Table("plain_issue_labels").Create(&links).Error)
	p.comments.seed(childIDs, children)
}

func (p plainIssues) resolveMany(ids []string) map[string]*Issue {
	return loadRelated(p.prefixed, p.plain.resolveMany(ids))
}
