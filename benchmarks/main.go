// Command benchmarks measures the plugin beside its baselines, and prints Markdown tables.
// Run it with scripts/bench, which starts the servers. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

var (
	suiteName = flag.String("suite", "targets", "targets, distance, width, scale, or statements")
	databases = flag.String("db", "postgres,mariadb,mysql,sqlite", "the databases to measure")
	only      = flag.String("run", "", "measure only the operations whose name, or \"group: name\", matches this regular expression")
	rounds    = flag.Int("rounds", 0, "rounds for each operation, in place of the suite's own number; the median is reported")
	chartPath = flag.String("chart", "", "write a chart of the targets suite to this SVG file")
	profile   = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

// A suite is a kind of measurement, with sizes that keep it to a few minutes.
type suite struct {
	measure func(b *bench, r *report) // measures one database, for one column of the report
	rounds  int
	stored  int // rows in a table before anything is timed
	singles int // calls in one round of an operation on single records
	sample  int // records that a baseline takes one at a time, where the plugin takes a page

	proxied bool          // the database and Redis are reached through proxies
	delay   time.Duration // which add this to each round trip
}

var suites = map[string]suite{
	"targets":    {measure: targets, rounds: 11, stored: 20_000, singles: 100, sample: 50},
	"distance":   {measure: distance, rounds: 5, stored: 5_000, singles: 10, sample: 5, proxied: true, delay: time.Millisecond},
	"width":      {measure: width, rounds: 3, stored: 5_000, singles: 40, sample: 30},
	"scale":      {measure: scale, rounds: 15, singles: 100},
	"statements": {measure: statements, stored: 5_000, singles: 10, sample: 10, proxied: true},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	s, ok := suites[*suiteName]
	if !ok {
		return fmt.Errorf("unknown suite %q", *suiteName)
	}
	if *rounds > 0 {
		s.rounds = *rounds
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		out, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer out.Close()
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r := &report{}
	for name := range strings.SplitSeq(*databases, ",") {
		log.Printf("measuring %s", name)
		r.columns = append(r.columns, name)
		if err := measureDatabase(ctx, dbtest.Kind(name), s, wanted, r); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", name, err), ctx.Err())
		}
	}
	if len(r.tables) == 0 {
		return fmt.Errorf("no operation of the suite %s matches %q", *suiteName, *only)
	}
	r.print(os.Stdout)
	if *chartPath == "" {
		return nil
	}
	return os.WriteFile(*chartPath, []byte(r.chart(versusPlain)), 0o600)
}
