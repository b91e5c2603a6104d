package mapping

import (
	"cmp"
	"slices"
)

// FollowMerges returns, for each merged entry, the one at the end of its merges. read fills in the entries that
// it has to find on the way, a step at a time; it returns those too. A merge that leads nowhere, which no
// write of the plugin's makes, is left out.
func FollowMerges(entries Entries, read func(Entries) error) (survivors map[*Entry]*Entry, found Entries, err error) {
	if !slices.ContainsFunc(entries, isMerged) {
		return nil, nil, nil
	}
	byID := map[string]*Entry{}
	for step := entries; len(step) > 0; {
		for _, e := range step {
			byID[e.ExternalID] = e
		}
		var unknown []string
		for _, e := range step {
			if isMerged(e) && byID[e.MergedInto] == nil {
				unknown = append(unknown, e.MergedInto)
			}
		}
		step = NewEntries(unknown)
		if err := read(step); err != nil {
			return nil, nil, err
		}
		found = append(found, step...)
	}
	survivors = map[*Entry]*Entry{}
	for _, e := range entries.where(isMerged) {
		end, path := e, []*Entry{}
		for isMerged(end) && survivors[end] == nil && len(path) <= len(byID) {
			end, path = byID[end.MergedInto], append(path, end)
		}
		end = cmp.Or(survivors[end], end)
		for _, passed := range path {
			if !isMerged(end) {
				survivors[passed] = end
			}
		}
	}
	return survivors, found, nil
}

func isMerged(e *Entry) bool { return e.MergedInto != "" }
