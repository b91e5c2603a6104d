package main

import (
	"strings"
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

func checkOrders(t *testing.T, redisURL string) {
	t.Helper()
	for seed := range uint64(10) {
		var out strings.Builder
		Must(t, run(t.Context(), &out, 4, seed, redisURL))
		Equal(t, out.String(), "28 deliveries of 9 events\nin_1: paid, for Acme Ltd\nin_2: deleted\nin_3: open, for Globex\ncustomers: 2\n")
	}
}

func TestEveryOrderEndsTheSame(t *testing.T) { checkOrders(t, "") }

func TestEveryOrderEndsTheSameWithRedis(t *testing.T) { checkOrders(t, "redis://"+Redis(t)) }
