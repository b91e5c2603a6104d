// Command benchmarks measures the plugin beside two baselines, and prints Markdown tables.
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

	"github.com/gorm-integrations/integrations/internal/dbtest"
)

var (
	suiteName = flag.String("suite", "targets", "targets, width, scale, or statements")
	databases = flag.String("db", "postgres,mariadb,mysql,sqlite", "the databases to measure")
	only      = flag.String("run", "", "measure only the operations that match this regular expression")
	rounds    = flag.Int("rounds", 15, "rounds for each operation; the median is reported")
	chartPath = flag.String("chart", "", "write a chart of the targets suite to this SVG file")
	profile   = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

// A suite measures one database, and adds a column to the report.
type suite func(b *bench, r *report)

var suites = map[string]suite{"targets": targets, "width": width, "scale": scale, "statements": statements}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	measure, ok := suites[*suiteName]
	if !ok {
		return fmt.Errorf("unknown suite %q", *suiteName)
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
		if err := withBench(ctx, dbtest.Kind(name), wanted, func(b *bench) { measure(b, r) }); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", name, err), ctx.Err())
		}
	}
	r.print(os.Stdout)
	if *chartPath == "" {
		return nil
	}
	return os.WriteFile(*chartPath, []byte(r.chart(versusPlain)), 0o600)
}
