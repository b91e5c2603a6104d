package main

import (
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const farAway = "1 ms away"

// distance measures with the database and Redis behind proxies that delay each round trip. SQLite is a file,
// so only its Redis is far away.
func distance(b *bench, r *report) {
	c := newContest(b, tickets)
	b.compare(r, farAway, slices.Concat(
		c.batcherOperations(16, 160),
		c.batcherOperations(64, 512),
		c.singleOperations(),
		c.batchOperations(),
	))
	if name := "the proxy's delay"; b.wants(farAway, name) {
		direct := redis.NewClient(&redis.Options{Addr: b.redisProxy.target})
		defer direct.Close()
		r.add("Milliseconds added to a round trip", name, b.pingTime(b.redis)-b.pingTime(direct))
	}
}

// pingTime returns the median milliseconds of a round trip.
func (b *bench) pingTime(client *redis.Client) float64 {
	millis := make([]float64, 101)
	for i := range millis {
		start := time.Now()
		check(client.Ping(b.ctx).Err())
		millis[i] = time.Since(start).Seconds() * 1000
	}
	return median(millis)
}
