// Command integrations inspects and migrates the tables of the integrations plugin. See docs/command.md.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	connection

	FindOrphans  findOrphans  `cmd:"" help:"List the rows of a table that have no external ID."`
	FindDangling findDangling `cmd:"" help:"List, or prune, the mappings whose row is gone."`
	Backfill     backfill     `cmd:"" help:"Map the rows of a table to the external IDs in one of its columns."`
	Migrate      migrateUp    `cmd:"" help:"Create the plugin's tables, change their collation, or convert the Laravel package's."`
}

// The exit statuses, as those of diff and grep.
const (
	exitFound       = 1
	exitTrouble     = 2
	exitInterrupted = 130
)

// errFound ends a command that was asked for --exit-code and found something.
var errFound = errors.New("found")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var c cli
	out := newOutput(stdout, stderr)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	helped := false
	parser := kong.Must(&c, kong.Name("integrations"), kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }),
		kong.Description("Inspect and migrate the tables that tie external IDs to your rows."),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(&c.connection, out))
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err == nil {
		err = command.Run()
	}
	err = errors.Join(err, out.close(), c.close())
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		out.note("interrupted; what was committed stays, and the command can be run again")
		return exitInterrupted
	case errors.Is(err, errFound):
		return exitFound
	}
	out.note("%s", redact(strings.TrimPrefix(err.Error(), "integrations: "), args, c.DSN))
	return exitTrouble
}
