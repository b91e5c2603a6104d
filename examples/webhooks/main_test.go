package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gorm-integrations/integrations"
	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func checkEnd(t *testing.T, deliveries []string, workers int) {
	t.Helper()
	var out strings.Builder
	Must(t, run(t.Context(), &out, deliveries, workers))
	Equal(t, out.String(), fmt.Sprintf("%d deliveries\nin_1: 120 for Acme, paid\nin_2: deleted\nin_3: 0 for Globex, void\ninvoices: 2\n", len(deliveries)))
}

func TestEveryOrderEndsTheSame(t *testing.T) {
	backwards := slices.Clone(history)
	slices.Reverse(backwards)
	checkEnd(t, history, 1)
	checkEnd(t, backwards, 1)
	for seed := range uint64(10) {
		deliveries := slices.Repeat(history, 3)
		shuffle(deliveries, seed)
		checkEnd(t, deliveries, 4)
	}
}

func TestEventsWithNothingToApplyAreIgnored(t *testing.T) {
	checkEnd(t, append(slices.Clone(history), `{"time": 10, "type": "viewed", "id": "in_1"}`, `{"time": 11, "type": "updated", "id": "in_1"}`), 1)
}

func TestEventWithNoIDIsAnError(t *testing.T) {
	Fails(t, run(t.Context(), io.Discard, []string{`{"time": 1, "type": "deleted"}`}, 1), integrations.ErrInvalidExternalID)
}
