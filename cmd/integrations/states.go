package main

import (
	"errors"
	"slices"

	"github.com/gorm-integrations/integrations"
	"github.com/gorm-integrations/integrations/internal/conn"
	"github.com/gorm-integrations/integrations/internal/dialect"
	"github.com/gorm-integrations/integrations/internal/mapping"
	"github.com/gorm-integrations/integrations/internal/table"
)

// The states of an external ID. docs/command.md defines them.
const (
	stateLive        = "live"
	stateSoftDeleted = "soft-deleted"
	stateDangling    = "dangling"
	stateReplaced    = "replaced"
	stateHidden      = "hidden"
	stateUnchecked   = "unchecked"
	stateDeleted     = "deleted"
	stateUnlisted    = "unlisted"
	stateMerged      = "merged"
	stateLost        = "lost"
	stateUnmapped    = "unmapped"
)

// readStates returns the state of each entry. With a nil scope, it looks for no row.
func readStates(scope *mapping.Scope, entries mapping.Entries) (map[*mapping.Entry]string, error) {
	states := map[*mapping.Entry]string{}
	var live mapping.Entries
	for _, e := range entries {
		switch {
		case e.MergedInto != "":
			states[e] = stateMerged
		case e.Unlisted:
			states[e] = stateUnlisted
		case e.Tombstone:
			states[e] = stateDeleted
		case e.Key == "":
			states[e] = stateLost
		case scope == nil:
			states[e] = stateUnchecked
		default:
			live = append(live, e)
		}
	}
	for chunk := range slices.Chunk(live, conn.ChunkSize) {
		if err := readRowStates(scope, chunk, states); err != nil {
			return nil, err
		}
	}
	return states, nil
}

func readRowStates(scope *mapping.Scope, entries mapping.Entries, states map[*mapping.Entry]string) error {
	var keys []string
	for _, e := range entries {
		keys = append(keys, e.Key)
	}
	rows, err := scope.Table.ReadRows(keys, dialect.NoLock)
	if err != nil {
		return err
	}
	undeleted, err := undeletedKeys(scope, keys)
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch row := rows.Get(e.Key); {
		case row == nil:
			if states[e], err = stateWithoutRow(scope, e.Key); err != nil {
				return err
			}
		case scope.Table.Creation.IsLater(row, e.RowCreatedAt):
			states[e] = stateReplaced
		case !undeleted[row.Key]:
			states[e] = stateSoftDeleted
		default:
			states[e] = stateLive
		}
	}
	return nil
}

func stateWithoutRow(scope *mapping.Scope, key string) (string, error) {
	if scope.Table.Facts.MayHideRows {
		return stateHidden, nil
	}
	err := scope.CheckMissing([]string{key})
	if errors.Is(err, integrations.ErrInvalidModel) {
		return stateUnchecked, nil
	}
	return stateDangling, err
}

// undeletedKeys returns those of some keys whose rows are not soft-deleted.
func undeletedKeys(scope *mapping.Scope, keys []string) (map[string]bool, error) {
	from, where, suffix := scope.Conn().Dialect.RowsByKey(&scope.Table.SQL, keys, "")
	if where == nil {
		where = dialect.SQL{"true"}
	}
	found := map[string]bool{}
	err := scope.Table.SelectKeys(table.Selection{From: from, Where: where, Suffix: dialect.SQL{suffix}}, nil, func(key string, _ []string) error {
		found[key] = true
		return nil
	})
	return found, err
}
