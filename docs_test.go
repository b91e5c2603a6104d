package integrations_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

var (
	markdownSnippet = regexp.MustCompile("(?s)```go\n(.*?)```")
	commentSnippet  = regexp.MustCompile(`(?m)((?:^//\t.*\n)+)`)
	checkedCall     = regexp.MustCompile(`^check\((.*?)(\.Error)?\)$`)
)

// comparableCode returns the lines of some code without their layout, and without the Examples' calls of
// check, which the docs leave out. Each line has a newline on both sides.
func comparableCode(code string) string {
	var lines []string
	for line := range strings.Lines(code) {
		line = strings.Join(strings.Fields(strings.TrimPrefix(line, "//\t")), " ")
		if line != "" && line != "check(err)" {
			lines = append(lines, checkedCall.ReplaceAllString(line, "$1"))
		}
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

// readFiles returns, by path, the text of the files that match some patterns.
func readFiles(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		Must(t, err)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			Must(t, err)
			files[path] = string(content)
		}
	}
	return files
}

// A snippet may join parts of an Example with blank lines. Each part must stand there line for line.
func TestEverySnippetStandsInAnExample(t *testing.T) {
	var examples strings.Builder
	for _, code := range readFiles(t, "example*_test.go", "migrate/example*_test.go") {
		examples.WriteString(comparableCode(code))
	}
	found := 0
	for path, text := range readFiles(t, "*.md", "docs/*.md", "doc.go") {
		pattern := markdownSnippet
		if path == "doc.go" {
			pattern = commentSnippet
		}
		for _, snippet := range pattern.FindAllStringSubmatch(text, -1) {
			if path == "README.md" && strings.HasPrefix(snippet[1], "package main") { // internal/releasetest runs it
				continue
			}
			found++
			for part := range strings.SplitSeq(snippet[1], "\n\n") {
				if !strings.Contains(examples.String(), comparableCode(part)) {
					t.Errorf("%s has code that is in no Example:\n%s", path, part)
				}
			}
		}
	}
	if found == 0 {
		t.Fatal("found no snippet")
	}
}
