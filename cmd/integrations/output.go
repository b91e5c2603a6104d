package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// output writes results to standard output, and notes and progress to standard error. Nothing that comes
// from the database reaches either with its control characters.
type output struct {
	mu       sync.Mutex
	stdout   *bufio.Writer
	stderr   io.Writer
	terminal bool // standard error is one
	json     bool // results are to be JSON
	status   string
	drawn    bool
	stop     chan struct{}
}

func newOutput(stdout, stderr io.Writer) *output {
	o := &output{stdout: bufio.NewWriter(stdout), stderr: stderr, stop: make(chan struct{})}
	if file, ok := stderr.(*os.File); ok {
		info, err := file.Stat()
		o.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	go o.animate()
	return o
}

// progress sets the line that a terminal shows while the command works.
func (o *output) progress(format string, args ...any) {
	if o.terminal {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.status = printable(fmt.Sprintf(format, args...))
	}
}

func (o *output) animate() {
	start, ticker := time.Now(), time.NewTicker(200*time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-o.stop:
			return
		case <-ticker.C:
		}
		o.mu.Lock()
		o.erase()
		_ = o.stdout.Flush() // an error stays with the writer, for close
		if o.drawn = o.status != ""; o.drawn {
			fmt.Fprintf(o.stderr, "%.70s (%v)", o.status, time.Since(start).Truncate(time.Second))
		}
		o.mu.Unlock()
	}
}

func (o *output) erase() {
	if o.drawn {
		fmt.Fprint(o.stderr, "\r\x1b[K")
		o.drawn = false
	}
}

// line writes one line of results, with tabs between its cells.
func (o *output) line(cells ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.erase()
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = printable(cell)
	}
	fmt.Fprintln(o.stdout, strings.Join(shown, "\t"))
}

func (o *output) note(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.erase()
	_ = o.stdout.Flush() // as in animate
	fmt.Fprintln(o.stderr, "integrations:", printable(strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")))
}

func (o *output) close() error {
	close(o.stop)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.erase()
	o.status = ""
	return o.stdout.Flush()
}

// printable spells out the characters that a terminal would act on or hide.
func printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// toJSON encodes a value on one line, and escapes as JSON does all that printable would spell out.
func toJSON[T any](value T) string {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // The values are structs of strings and numbers.
	var b strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// A jsonArray prints a JSON array as its items arrive, one to a line.
type jsonArray struct {
	out *output
	// before is the text that comes before the array, and pending the last item, which may yet need a comma.
	before, pending string
}

func (a *jsonArray) add(item string) {
	if a.pending == "" {
		a.out.line(a.before + "[")
	} else {
		a.out.line(a.pending + ",")
	}
	a.pending = "  " + item
}

// end closes the array, and prints some text after it.
func (a *jsonArray) end(after string) {
	if a.pending == "" {
		a.out.line(a.before + "[]" + after)
		return
	}
	a.out.line(a.pending)
	a.out.line("]" + after)
}

// shellWord quotes text for a command line that the user is to copy.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// orDash is the cell for a value that may be missing.
func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

// orNil makes a zero value null in JSON.
func orNil[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
