// Command integrations inspects and migrates the tables of the integrations plugin. See docs/command.md.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	connection

	JSON    bool             `help:"Print the results as JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Status       showStatus   `cmd:"" help:"Count the mappings of each integration and type, and point out what needs doing."`
	Lookup       lookup       `cmd:"" help:"Show the rows of some external IDs, or the external IDs of a row."`
	FindOrphans  findOrphans  `cmd:"" help:"List the rows that have no external ID."`
	FindDangling findDangling `cmd:"" help:"List, or prune, the mappings whose row is gone or replaced."`
	Backfill     backfill     `cmd:"" help:"Map the rows of a table to the external IDs in one of its columns."`
	Migrate      migrateUp    `cmd:"" help:"Create or upgrade the plugin's tables, or convert the Laravel package's."`
	RenameType   renameType   `cmd:"" help:"Move the mappings of a Laravel class, or of a table's old name, to a table."`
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

// version is the module's, as the go command stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return "integrations " + info.Main.Version
	}
	return "integrations (devel)"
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
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(&c.connection, out), kong.Vars{"version": version()})
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err == nil {
		out.json = c.JSON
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
	out.note("%s", redact(explain(err), args, c.DSN))
	return exitTrouble
}
