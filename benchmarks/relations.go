package main

import "github.com/gorm-integrations/integrations"

// relationOperations store issues. The author and the comments are upserted, and the labels are references.
func relationOperations(b *bench) []operation {
	s := issues()
	related, port := pluginIssues{plugin[Issue]{b, s}}, newPlainIssues(b, s)
	ours, theirs := newSide(b, s, related, smallTable), newSide(b, s, port, smallTable)
	sample := b.sample / 5 // an issue is five upserts
	op := func(name string, in func(n int) input, want integrations.Outcome) operation {
		return againstPlain(name, ours.writes(in(pageSize), related.batchOf(want, issueRecord)), theirs.writes(in(sample), oneByOne(port.sync)))
	}
	return []operation{op("relations, new", fresh, integrations.Created), op("relations, nothing changed", unchanged, integrations.Unchanged)}
}

func issueRecord(id string, issue *Issue) integrations.Record {
	related := map[string][]integrations.Record{
		"Author": {{ExternalID: issue.Author.ExternalID, Row: issue.Author, Fields: syncedFields}},
	}
	for _, label := range issue.Labels {
		related["Labels"] = append(related["Labels"], integrations.Record{ExternalID: label.ExternalID})
	}
	for _, comment := range issue.Comments {
		related["Comments"] = append(related["Comments"], integrations.Record{ExternalID: comment.ExternalID, Row: comment, Fields: syncedFields})
	}
	return integrations.Record{ExternalID: id, Row: &Issue{Synced: issue.Synced}, Related: related}
}

// pluginIssues is the plugin's store of issues and their related records.
type pluginIssues struct{ plugin[Issue] }

func (p pluginIssues) createTables() []string {
	check(p.db.AutoMigrate(&Author{}, &Label{}, &Issue{}, &Comment{}))
	plugin[Author]{p.bench, authors}.seed(authors.page(0, authorCount, 0))
	plugin[Label]{p.bench, labels}.seed(labels.page(0, labelCount, 0))
	return []string{"issues", "authors", "labels", "issue_labels", "comments", "integration_mappings"}
}

func (p pluginIssues) seed(ids []string, rows []*Issue) {
	p.batchOf(integrations.Created, issueRecord)(ids, rows)()
}

func (p pluginIssues) resolveMany(ids []string) map[string]*Issue {
	return loadRelated(p.db, p.plugin.resolveMany(ids))
}
