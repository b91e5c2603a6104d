package integrations

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/model"
)

// fieldVersions are the versions of a record that has been patched: under each name, that of the last patch
// to set it, and under wholeRecord, that of the last write that was no patch. They are stored as JSON.
type fieldVersions map[string]int64

const wholeRecord = ""

func fieldVersionsOf(m *mapping.Mapping) fieldVersions {
	var versions fieldVersions
	if m.Patches != "" && json.Unmarshal([]byte(m.Patches), &versions) == nil {
		for _, version := range versions {
			if version == m.Version { // or else something that knows no patches has written a later one
				return versions
			}
		}
	}
	return fieldVersions{wholeRecord: m.Version}
}

// allows reports whether a version is new enough to set a name.
func (versions fieldVersions) allows(name string, version int64) bool {
	return version >= max(versions[wholeRecord], versions[name])
}

func (versions fieldVersions) encode() string {
	maps.DeleteFunc(versions, func(name string, version int64) bool { return name != wholeRecord && version <= versions[wholeRecord] })
	if len(versions) == 1 {
		return ""
	}
	encoded, _ := json.Marshal(versions) //nolint:errchkjson // A map of numbers cannot fail.
	return string(encoded)
}

// checkOrder works out whether the record is stale, and if not, which of its fields no newer patch has set.
func (r *record) checkOrder() {
	e := r.entry
	r.stale, r.applied, r.appliedAssociations = false, r.fields, r.associations
	switch {
	case e.MergedInto != "":
		r.stale = true
	case r.Version == 0 || r.Version > e.Version:
	case r.Deleted:
		r.stale = r.Version < e.Version
	case e.Tombstone && !e.Unlisted:
		r.stale = true
	case r.Version < e.Version:
		versions := fieldVersionsOf(&e.Mapping)
		newer := slices.DeleteFunc(slices.Clone(r.fields), func(f *model.Field) bool { return !versions.allows(f.DBName, r.Version) })
		associations := slices.DeleteFunc(slices.Clone(r.associations), func(name string) bool { return !versions.allows(name, r.Version) })
		r.stale = len(newer)+len(associations) == 0
		if !r.stale {
			r.applied, r.appliedAssociations = newer, associations
		}
	}
}

// advance moves a mapping on to what it is after the record, but for its row.
func (r *record) advance(m *mapping.Mapping) {
	if r.isSighting() {
		m.Sweep = 0
	}
	switch {
	case r.outcome == Deleted || r.outcome == Detached:
		// Only an inferred delete lets the record come back at its old versions.
		m.Unlisted = r.flags.has(inferred) && (m.Unlisted || !m.Tombstone)
		m.Tombstone, m.Version, m.Sweep = true, max(m.Version, r.Version), 0
		if !m.Unlisted {
			m.Patches = ""
		}
	case r.keepsVersion():
		m.Tombstone, m.Unlisted = false, false
		r.advanceVersions(m)
	}
}

// isSighting reports whether the record shows that the provider still has it, whatever its outcome.
func (r *record) isSighting() bool { return !r.Deleted && !r.flags.has(notSighted) }

// keepsVersion reports whether the mapping is to remember the record's version. A record that an option
// skips leaves the version unchanged, or it would make the real record stale.
func (r *record) keepsVersion() bool {
	if r.outcome == Skipped {
		return !r.Deleted && r.entry.Row != nil && !r.entry.Tombstone && !r.flags.has(createOnly)
	}
	return r.outcome != Stale
}

func (r *record) advanceVersions(m *mapping.Mapping) {
	if r.Version != 0 && (r.flags.has(partial) || m.Patches != "") {
		versions := fieldVersionsOf(m)
		if r.flags.has(partial) {
			for _, f := range r.applied {
				versions[f.DBName] = r.Version
			}
			for _, name := range r.appliedAssociations {
				versions[name] = r.Version
			}
		} else {
			versions[wholeRecord] = r.Version
		}
		m.Patches = versions.encode()
	}
	m.Version = max(m.Version, r.Version)
}
