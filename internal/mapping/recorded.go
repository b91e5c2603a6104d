package mapping

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/table"
)

// A RecordedModel is what an integration remembers of the model of one type.
type RecordedModel struct {
	Table string `json:"table"` // as the model names it
	// Schema is where that name led: "" for the schema of the mapping table, and nil until a write has shown it.
	Schema *string `json:"schema,omitempty"`
	table.Layout
}

// RecordedModels are an integration's records, by type. They are stored as JSON.
type RecordedModels map[string]RecordedModel

// Record describes the scope's model as it now is.
func (s *Scope) Record() RecordedModel {
	schema := s.Table.Facts.Schema
	if schema == s.homeSchema() {
		schema = "" // so that a copy of the database under another name keeps its records
	}
	return RecordedModel{Table: s.Table.Name().String(), Schema: &schema, Layout: s.Table.Layout()}
}

// recordOver is Record, with the creation time of an earlier record if the model leaves that out.
func (s *Scope) recordOver(old RecordedModel) RecordedModel {
	now := s.Record()
	if now.CreatedAt == "" {
		now.CreatedAt, now.CreatedUnit, now.CreatedForm = old.CreatedAt, old.CreatedUnit, old.CreatedForm
	}
	return now
}

func (s *Scope) homeSchema() string { return s.described.internalID.Table.Schema }

// fullName returns the name that leads any connection to a recorded table.
func (s *Scope) fullName(r RecordedModel) dialect.Name {
	name := dialect.ParseName(r.Table)
	if r.Schema != nil {
		name.Schema = cmp.Or(*r.Schema, s.homeSchema())
	}
	return name
}

// hasTableOf reports whether a record is of the scope's table.
func (s *Scope) hasTableOf(r RecordedModel) bool {
	name := s.fullName(r)
	return name.Table == s.Table.Name().Table && (name.Schema == "" || name.Schema == s.Table.Facts.Schema)
}

// isTwinOf reports whether a record is of a table with the name of the scope's, in another schema.
func (s *Scope) isTwinOf(r RecordedModel) bool {
	return s.fullName(r).Table == s.Table.Name().Table && !s.hasTableOf(r)
}

// isRecordedAs reports whether a record needs no change. A model that leaves the times out does not undo
// what a fuller model of the table has said.
func (s *Scope) isRecordedAs(r RecordedModel) bool {
	now := s.Table.Layout()
	return r.Schema != nil && s.hasTableOf(r) && slices.Equal(r.Key, now.Key) &&
		r.TellsTimeLike(now) && (r.CreatedForm != "" || now.CreatedForm == "") && (r.CreatedAt != "" || now.CreatedAt == "") &&
		(r.DeletedAt != "" || now.DeletedAt == "")
}

// checkRecorded returns [ErrModelChanged] if the scope's mappings were made for another key or another table.
func (s *Scope) checkRecorded(r RecordedModel) error {
	var change string
	if now := s.Table.Layout().Key; !slices.Equal(r.Key, now) {
		change = fmt.Sprintf("has the key %s, and its mappings were made for %s; change the key back or, once internal_id holds the new keys, "+
			"call migrate.Register", describeKey(now), describeKey(r.Key))
	} else if now := s.Table.Layout(); !r.TellsTimeLike(now) {
		change = fmt.Sprintf("has its creation time in %q (%s), and its mappings remember %q (%s); call migrate.Register",
			now.CreatedAt, now.CreatedForm, r.CreatedAt, r.CreatedForm)
	} else if !s.hasTableOf(r) {
		old, err := table.Locate(s.conn, s.fullName(r))
		if err != nil || old.Table == "" || old == s.ownName() { // a table that was renamed is followed
			return err
		}
		change = fmt.Sprintf("is now in %q, and its mappings were made for %q, which still exists; give each table its own MappingType and each "+
			"tenant its own integration or, if the rows have moved with their keys, call migrate.Register", s.ownName(), old)
	}
	if change == "" {
		return nil
	}
	if mapped, err := s.HasMappings(); err != nil || !mapped {
		return err
	}
	return fmt.Errorf("%w: in integration %d, the type %q %s", ErrModelChanged, s.IntegrationID, s.Type, change)
}

func (s *Scope) ownName() dialect.Name {
	return dialect.Name{Schema: s.Table.Facts.Schema, Table: s.Table.Name().Table}
}

func describeKey(key []table.KeyColumn) string {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = fmt.Sprintf("%q %s", part.Column, part.Form)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// checkNewType returns [ErrModelChanged] if the table's rows may be mapped under an earlier name of the type.
func (s *Scope) checkNewType() error {
	hasRows, err := s.exists(dialect.SQL{s.Table.SQL.Name})
	if err != nil || !hasRows {
		return err
	}
	types, err := s.Types()
	if err != nil || slices.Contains(types, s.Type) {
		return err
	}
	// The records are read after the types, since another first write records its type before it maps anything.
	stored, err := s.store.readIntegration(s.conn, Identity{ID: s.IntegrationID}, always)
	if err != nil || stored == nil {
		return err
	}
	for _, other := range types {
		reason, err := s.mayBeEarlierName(other, stored.models)
		if err != nil {
			return err
		}
		if reason != "" {
			return fmt.Errorf("%w: the type %q is new, its table has rows, and integration %d has mappings of the type %q, %s; "+
				"if those are the same records, call migrate.RenameType, and otherwise migrate.Register",
				ErrModelChanged, s.Type, s.IntegrationID, other, reason)
		}
	}
	return nil
}

// mayBeEarlierName says why another type could be an earlier name of the scope's, or returns "".
func (s *Scope) mayBeEarlierName(other string, models RecordedModels) (reason string, err error) {
	named, err := table.Locate(s.conn, dialect.ParseName(other))
	if err != nil {
		return "", err
	}
	recorded, isRecorded := models[other]
	switch own := s.ownName(); {
	case named.Schema == own.Schema && strings.EqualFold(named.Table, own.Table):
		return "which is another name for that table", nil
	case !isRecorded && named.Table == "":
		return "which names no table", nil
	case !isRecorded:
		return "", nil
	}
	found, err := table.Locate(s.conn, s.fullName(recorded))
	if err != nil || found.Table == "" {
		return "whose table is gone", err
	}
	tables, err := table.ReadColumns(s.conn, s.store.Mappings, found)
	if err == nil && len(tables[1]) > 0 && tables[1][0].Table.IsView && !recorded.View {
		return "whose table has become a view", nil
	}
	return "", err
}

// checkAndRecord checks the model against an integration's records, and brings those up to date. It returns
// their revision, or 0 if another transaction holds them: a write does not wait for that, and the next tries again.
func (s *Scope) checkAndRecord(stored *storedIntegration) (revision int64, err error) {
	checked, isRecorded := stored.models[s.Type]
	switch {
	case isRecorded && s.isRecordedAs(checked) && stored.revision != 0:
		return stored.revision, nil
	case isRecorded:
		err = s.checkRecorded(checked)
	default:
		err = s.checkNewType()
	}
	if err != nil {
		return 0, err
	}
	const tries, pause = 5, 2 * time.Millisecond // another first write holds them only for a moment
	for try := range tries {
		err = WriteTx(s.conn, dialect.ReadCommitted, func() (err error) {
			revision, err = s.EditRecords(dialect.SkipLocked, func(models RecordedModels) error {
				if now := models[s.Type]; !reflect.DeepEqual(now, checked) && !s.isRecordedAs(now) {
					return table.ErrRunAgain
				}
				models[s.Type] = s.recordOver(checked)
				return nil
			})
			return err
		})
		if err != nil || revision != 0 || s.conn.InTransaction() {
			break
		}
		time.Sleep(pause << try)
	}
	return revision, err
}

// HasMappings reports whether the scope has any mapping.
func (s *Scope) HasMappings() (bool, error) {
	from := dialect.SQL{s.store.mappings.Name, " WHERE internal_type = ", dialect.Bind(s.Type)}
	if s.IntegrationID != 0 {
		from = append(from, " AND integration_id = ", dialect.Bind(s.IntegrationID))
	}
	return s.exists(from)
}

func (s *Scope) exists(from dialect.SQL) (found bool, err error) {
	err = s.conn.Query(dialect.SQL{"SELECT true FROM ", from, " LIMIT 1"}, nil, &found)
	return found, err
}

// Types returns, in order, the types of which the scope's integration has mappings.
func (s *Scope) Types() (types []string, err error) {
	query := dialect.SQL{"SELECT DISTINCT internal_type FROM ", s.store.mappings.Name}
	if s.IntegrationID != 0 {
		query = append(query, " WHERE integration_id = ", dialect.Bind(s.IntegrationID))
	}
	var found string
	err = s.conn.Query(query, func() error {
		types = append(types, found)
		return nil
	}, &found)
	slices.Sort(types)
	return types, err
}

// Accept records the scope's model as it now is, whatever was recorded before, unless that is another tenant's
// table. If the mappings remember another kind of creation time, they forget it.
func (s *Scope) Accept(models RecordedModels) error {
	old, isRecorded := models[s.Type]
	now := s.recordOver(old)
	if s.Table.Facts.HasTwins {
		if isRecorded && s.isTwinOf(old) {
			return nil
		}
		if !isRecorded || !s.hasTableOf(old) || old.Schema == nil {
			now.Schema = nil // the integration may be another tenant's
		}
	}
	models[s.Type] = now
	if old.TellsTimeLike(now.Layout) {
		return nil
	}
	_, err := s.conn.Exec(dialect.SQL{
		"UPDATE ", s.store.mappings.Name, " SET row_created_at = NULL WHERE integration_id = ", dialect.Bind(s.IntegrationID),
		" AND internal_type = ", dialect.Bind(s.Type),
	})
	return err
}

// HasTable reports whether the scope's type is the name of a table, or is recorded for one that exists.
func (s *Scope) HasTable(records map[uint64]RecordedModels) (bool, error) {
	names := []dialect.Name{dialect.ParseName(s.Type)}
	for _, models := range records {
		if recorded, ok := models[s.Type]; ok && !slices.Contains(names, s.fullName(recorded)) {
			names = append(names, s.fullName(recorded))
		}
	}
	for _, name := range names {
		if found, err := table.Locate(s.conn, name); err != nil || found.Table != "" {
			return err == nil, err
		}
	}
	return false, nil
}
