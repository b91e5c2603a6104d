package integrations

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/gorm-integrations/integrations/internal/conn"
)

// An Option changes what a write does.
type Option struct {
	flag    flags
	version int64
	fields  []string
	share   float64
	related []Record // of the association in fields
}

type flags uint

const (
	withVersion flags = 1 << iota
	createOnly
	updateOnly
	restoreDeleted
	adoptBy
	continueOnError
	partial
	maxDeleted
	withRelated

	// No option gives these; the plugin sets them on records of its own.
	inferred    // a delete of a record that a list left out
	keepDeleted // never bring a deleted record back
	notSighted  // it says nothing of whether the provider still has the record
	skipped     // the outcome is known to be Skipped

	upsertFlags = createOnly | updateOnly | restoreDeleted | adoptBy | partial
)

var optionNames = [...]string{
	"AtVersion", "CreateOnly", "UpdateOnly", "RestoreDeleted", "AdoptBy", "ContinueOnError", "Partial", "MaxDeleted", "With",
}

// AtVersion orders the writes of one record. A version is any positive number that grows with the upstream
// record, such as updatedAt.UnixMicro(); 0 is none. A write below the mapping's version is [Stale], and one
// with no version always applies. In a batch, set [Record.Version] instead.
func AtVersion(version int64) Option { return Option{flag: withVersion, version: version} }

// CreateOnly never writes the listed fields to a row that exists.
func CreateOnly() Option { return Option{flag: createOnly} }

// UpdateOnly never creates a row.
func UpdateOnly() Option { return Option{flag: updateOnly} }

// RestoreDeleted brings back a row that the application soft-deleted, which is otherwise [Skipped].
func RestoreDeleted() Option { return Option{flag: restoreDeleted} }

// AdoptBy lets an ID with no row take over the one live row that has the same values in these fields, and
// that the integration has not mapped. The database decides what is the same. A zero value matches
// nothing, and several matches are [ErrAmbiguousMatch]. Index the columns.
func AdoptBy(field string, more ...string) Option {
	return Option{flag: adoptBy, fields: append([]string{field}, more...)}
}

// ContinueOnError commits a batch's good records, and gives each bad one a [Result.Err].
func ContinueOnError() Option { return Option{flag: continueOnError} }

// Partial makes every record of the call a patch, whose version orders only the fields that it lists. Use it
// for events that carry only what changed.
func Partial() Option { return Option{flag: partial} }

// MaxDeleted lets [Integration.FinishSweep] delete up to this share, from 0 to 1, of the records that the sweep
// marked. It replaces both of the default limits.
func MaxDeleted(share float64) Option { return Option{flag: maxDeleted, share: share} }

// With gives a single upsert the related records of one association, as [Record.Related] does in a batch. With
// none, it empties the association.
func With(association string, related ...Record) Option {
	return Option{flag: withRelated, fields: []string{association}, related: related}
}

// options are the options of one call.
type options struct {
	flags
	version  int64
	adoptBy  []string
	patience conn.Patience
	related  map[string][]Record
	share    float64
}

func (f flags) has(flag flags) bool { return f&flag != 0 }

func parseOptions(opts []Option, call string, allowed flags) (options, error) {
	var o options
	for _, opt := range opts {
		switch {
		case opt.flag == 0:
			continue
		case opt.flag&allowed == 0:
			return o, fmt.Errorf("%w: %s does not apply to %s", ErrInvalidOption, opt.name(), call)
		case o.has(opt.flag & (withVersion | adoptBy | maxDeleted)):
			return o, fmt.Errorf("%w: %s is given twice", ErrInvalidOption, opt.name())
		}
		o.add(opt)
	}
	if o.has(createOnly) && o.has(updateOnly) {
		return o, fmt.Errorf("%w: CreateOnly and UpdateOnly contradict each other", ErrInvalidOption)
	}
	if math.IsNaN(o.share) || o.share < 0 || o.share > 1 {
		return o, fmt.Errorf("%w: the share of MaxDeleted is %v, and must be from 0 to 1", ErrInvalidOption, o.share)
	}
	return o, checkVersion(o.version)
}

func (o *options) add(opt Option) {
	o.flags |= opt.flag
	switch opt.flag { //nolint:exhaustive // The others carry nothing.
	case withVersion:
		o.version = opt.version
	case adoptBy:
		o.adoptBy = opt.fields
	case maxDeleted:
		o.share = opt.share
	case withRelated:
		if o.related == nil {
			o.related = map[string][]Record{}
		}
		o.related[opt.fields[0]] = append(o.related[opt.fields[0]], opt.related...)
	}
}

func (o Option) name() string { return optionNames[bits.TrailingZeros(uint(o.flag))] }

func checkVersion(version int64) error {
	if version < 0 {
		return fmt.Errorf("%w: the version %d is negative", ErrInvalidOption, version)
	}
	return nil
}
