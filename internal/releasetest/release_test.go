package releasetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/gorm-integrations/integrations/internal/dbtest"
)

const (
	module  = "github.com/gorm-integrations/integrations"
	version = "v0.0.1"
	root    = "../.."
)

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr strings.Builder
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, content, 0o600))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	Must(t, err)
	return content
}

// publish tags the working tree in a new git repository, and puts its zip in a new module proxy.
func publish(t *testing.T) (repository, proxy string) {
	t.Helper()
	repository, proxy = t.TempDir(), t.TempDir()
	tree, err := filepath.Abs(root)
	Must(t, err)
	git := []string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
	for _, args := range [][]string{{"init"}, {"--work-tree", tree, "add", "--all"}, {"commit", "--message", version}, {"tag", version}} {
		run(t, repository, nil, append(git, args...)...)
	}
	base := filepath.Join(proxy, module, "@v", version)
	write(t, filepath.Join(proxy, module, "@v", "list"), []byte(version))
	write(t, base+".info", []byte(`{"Version": "`+version+`"}`))
	write(t, base+".mod", read(t, "go.mod"))
	run(t, repository, nil, "git", "archive", "--prefix", module+"@"+version+"/", "--output", base+".zip", version)
	return repository, proxy
}

// The program is the README's. Its other dependencies come from the module cache, so nothing is fetched.
func TestREADMEProgramAndCommandWorkFromOutside(t *testing.T) {
	Thorough(t)
	run(t, root, nil, "go", "mod", "download")
	cached := "file://" + filepath.Join(run(t, root, nil, "go", "env", "GOMODCACHE"), "cache", "download")
	repository, proxy := publish(t)
	program := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindSubmatch(read(t, "README.md"))[1]
	for source, env := range map[string][]string{
		"module zip": {"GOPROXY=file://" + proxy + "," + cached, "GONOPROXY=none"},
		"git URL": {
			"GOPROXY=" + cached, "GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		},
	} {
		t.Run(source, func(t *testing.T) {
			app, bin := t.TempDir(), t.TempDir()
			// With -trimpath, the build cache serves a module wherever it is unpacked.
			env = append(env, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath -mod=mod -buildvcs=false", "GOSUMDB=off", "GOBIN="+bin)
			write(t, filepath.Join(app, "go.mod"), []byte("module app\ngo 1.26.0\nrequire "+module+" "+version+"\n"))
			write(t, filepath.Join(app, "main.go"), program)
			Equal(t, run(t, app, env, "go", "run", "."), "1 Created")
			Equal(t, run(t, app, env, "go", "run", "."), "1 Unchanged")

			run(t, bin, env, "go", "install", module+"/cmd/integrations@"+version)
			command := filepath.Join(bin, "integrations")
			Equal(t, run(t, app, nil, command, "find-orphans", "tickets", "--dsn", "app.db", "--exit-code"), "no orphans")
			Equal(t, regexp.MustCompile("rapid|porcupine|goleak|dbresolver|redis").FindString(run(t, bin, nil, "go", "version", "-m", command)), "")
		})
	}
}
