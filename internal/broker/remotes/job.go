package remotes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// A job is one request, with the empty repository in which it is done.
type job struct {
	*Service
	ctx     context.Context //nolint:containedctx // it lasts for one request
	scratch *state.Scratch
	env     []string
	// names are the references that it has given the project for now.
	names []string
}

func (j *job) do(r request, body io.Reader) (string, error) {
	allowed := j.Allowed()
	if r.Action == actionSign {
		return j.sign(allowed, body)
	}
	i := slices.IndexFunc(j.remotes, func(remote Remote) bool { return remote.Name == r.Remote })
	switch pushes := r.Action == actionPush || r.Action == actionListForPush; {
	case i < 0:
		return "", refusal("the project had no such remote when the sandbox started")
	case pushes && len(allowed.Push) == 0:
		return "", refusal("no branch may be pushed: git.push in mirage.yaml lists none")
	case !pushes && !allowed.Fetch:
		return "", refusal("fetching is off: git.fetch in mirage.yaml switches it on")
	}
	remote := j.remotes[i]
	if err := j.start(remote); err != nil {
		return "", err
	}
	switch r.Action {
	case actionList:
		return j.git(nil, "ls-remote", "--symref", "origin")
	case actionListForPush:
		return j.listWithKnown()
	case actionFetch:
		return "", j.fetch(r.Refs)
	case actionPush:
		return "", j.push(allowed.Push, r, body)
	}
	return "", fmt.Errorf("there is no action %.20q", r.Action)
}

func (j *job) objects() string { return filepath.Join(j.Repo.CommonDir, "objects") }

// start makes a repository whose one remote is called origin.
func (j *job) start(remote Remote) (err error) {
	if j.scratch, err = j.Dirs.NewScratch(); err != nil {
		return err
	}
	settings := slices.Concat(j.settings, [][2]string{
		{"remote.origin.url", remote.URL}, {"core.hooksPath", "/dev/null"}, {"gc.auto", "0"}, {"maintenance.auto", "false"},
		{"fetch.writeCommitGraph", "false"}, {"core.commitGraph", "false"}, {"protocol.allow", "never"},
		{"protocol.ssh.allow", "always"}, {"protocol.https.allow", "always"}, {"protocol.http.allow", "always"},
	})
	if remote.PushURL != "" {
		settings = append(settings, [2]string{"remote.origin.pushurl", remote.PushURL})
	}
	j.env = []string{
		"GIT_DIR=" + j.scratch.Dir, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_PARAMETERS=", "GIT_TERMINAL_PROMPT=0",
		"LC_ALL=C", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)),
	}
	for i, pair := range settings {
		j.env = append(j.env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, pair[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, pair[1]))
	}
	if _, err := j.git(nil, "init", "--quiet", "--bare", "--template=", "--object-format="+j.format); err != nil {
		return err
	}
	if shallow, err := gitindex.ReadFile(afero.NewOsFs(), filepath.Join(j.Repo.CommonDir, "shallow"), maxRequest); err == nil {
		if err := os.WriteFile(filepath.Join(j.scratch.Dir, "shallow"), shallow, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(j.scratch.Dir, "objects/info/alternates"), []byte(j.objects()+"\n"), 0o600)
}

func (j *job) git(input io.Reader, args ...string) (string, error) {
	return j.run(j.ctx, j.env, input, append([]string{"git"}, args...)...)
}

// inProject touches nothing but references. It outlasts the run, to clear them away.
func (j *job) inProject(input string, args ...string) (string, error) {
	argv := []string{"git", "--git-dir", j.Repo.CommonDir, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}
	return j.run(context.WithoutCancel(j.ctx), nil, strings.NewReader(input), append(argv, args...)...)
}

func (j *job) end() {
	if len(j.names) > 0 {
		_, _ = j.inProject("delete "+strings.Join(j.names, "\ndelete ")+"\n", "update-ref", "--stdin") // they do no harm
	}
	if j.scratch != nil {
		j.scratch.Close()
	}
}

// fetch puts the objects into the project's own store, and names them there, so that the git view judges them.
func (j *job) fetch(refs []string) error {
	const fetched = "refs/fetched/"
	var specs, tips strings.Builder
	for i, ref := range refs {
		if _, isID := object.ParseID(ref); !isID && ref != "HEAD" && !strings.HasPrefix(ref, "refs/") || strings.ContainsAny(ref, ":*^ \r\n") {
			return fmt.Errorf("%.80q is no reference", ref)
		}
		fmt.Fprintf(&specs, "+%s:%s%d\n", ref, fetched, i)
	}
	have, err := j.inProject("", "for-each-ref", "--format=%(objectname)", "refs/remotes", "refs/heads")
	if err != nil {
		return err
	}
	for i, id := range strings.Fields(have) {
		fmt.Fprintf(&tips, "create refs/have/%d %s\n", i, id)
	}
	j.env = append(j.env, "GIT_OBJECT_DIRECTORY="+j.objects())
	if _, err := j.git(strings.NewReader(tips.String()), "update-ref", "--stdin"); err != nil {
		return err
	}
	if _, err := j.git(strings.NewReader(specs.String()), "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--stdin", "origin"); err != nil {
		return err
	}
	arrived, err := j.git(nil, "for-each-ref", "--format=%(objecttype) %(objectname)", fetched)
	if err != nil {
		return err
	}
	var naming strings.Builder
	for i, line := range strings.Split(arrived, "\n") {
		kind, id, _ := strings.Cut(line, " ")
		if kind != "commit" && kind != "tag" { // By itself, a blob has no path that a rule could cover.
			continue
		}
		name := fmt.Sprintf("refs/mirage-mount/%s-%d", filepath.Base(filepath.Dir(j.scratch.Dir)), i)
		fmt.Fprintf(&naming, "create %s %s\n", name, id)
		j.names = append(j.names, name)
	}
	_, err = j.inProject(naming.String(), "update-ref", "--stdin")
	j.Arrived()
	return err
}

// listWithKnown adds a line for each tip that the host has. What a stage has pushed before is not among them.
func (j *job) listWithKnown() (string, error) {
	listing, err := j.listForPush()
	if err != nil {
		return "", err
	}
	found, err := j.git(strings.NewReader(strings.Join(append(tipsIn(listing), ""), "\n")), "cat-file", "--batch-check=%(objectname)\t"+knownMark)
	return listing + found, err
}

// listForPush asks the address that a push goes to, which git's settings may rewrite.
func (j *job) listForPush() (string, error) {
	addresses, err := j.git(nil, "remote", "--verbose")
	for line := range strings.Lines(addresses) {
		if address, isPush := strings.CutSuffix(strings.TrimPrefix(line, "origin\t"), " (push)\n"); isPush {
			return j.git(nil, "ls-remote", "--refs", "--", address)
		}
	}
	return "", cmp.Or(err, errors.New("the remote has no address to push to"))
}

func matches(pattern, name string) bool {
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name) // it is quoted
	return matched
}

func (j *job) push(patterns []string, r request, pack io.Reader) error {
	branch, isBranch := strings.CutPrefix(r.Ref, "refs/heads/")
	forces := slices.ContainsFunc(patterns, func(p string) bool { return strings.HasPrefix(p, "+") && matches(p[1:], branch) })
	_, malformed := j.git(nil, "check-ref-format", "refs/heads/"+branch)
	switch _, isID := object.ParseID(r.ID); {
	case malformed != nil || !isID && r.ID != "":
		return errors.New("that is no reference")
	case !isBranch:
		return refusal("only branches may be pushed")
	case !forces && !slices.ContainsFunc(patterns, func(p string) bool { return matches(p, branch) }):
		return refusal("git.push allows only " + strings.Join(patterns, ", "))
	case !forces && r.ID == "":
		return refusal(`a deletion needs a pattern in git.push that starts with "+"`)
	}
	if r.ID != "" {
		if err := j.receive(r.ID, pack); err != nil {
			return err
		}
	}
	args := []string{"push", "--porcelain", "--no-verify", "origin", r.ID + ":" + r.Ref}
	if forces && r.Force {
		args = append(args, "--force")
	}
	if r.DryRun {
		args = append(args, "--dry-run")
	}
	outcome, err := j.git(nil, args...)
	for line := range strings.Lines(outcome) {
		_, why, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(line), ")"), " (")
		switch {
		case line[0] != '!':
		case r.Force && !forces && strings.Contains(line, "\t[rejected]"):
			return refusal(`a force needs a pattern in git.push that starts with "+"`)
		default:
			return errors.New(cmp.Or(why, "the remote has refused it"))
		}
	}
	return err
}

// receive takes the sandbox's pack, which must hold all that the push would send. So nothing goes out that the sandbox cannot read.
func (j *job) receive(id string, pack io.Reader) error {
	const hidden = refusal("it would send or rename a hidden file: push that outside")
	stored, err := j.git(pack, "index-pack", "--stdin")
	if _, name, _ := strings.Cut(strings.TrimSpace(stored), "\t"); err == nil {
		var index *os.File
		if index, err = os.Open(filepath.Join(j.scratch.Dir, "objects/pack/pack-"+name+".idx")); err == nil {
			defer index.Close()
			stored, err = j.git(index, "show-index", "--object-format="+j.format)
		}
	}
	if err != nil {
		return fmt.Errorf("its objects did not arrive: %w", err)
	}
	if kind, err := j.git(nil, "cat-file", "-t", id); err != nil || kind != "commit\n" {
		return errors.New("a branch can only be set to a commit")
	}
	listing, err := j.listForPush()
	if err != nil {
		return err
	}
	needed, err := introduced(j.git, id, tipsIn(listing))
	if err != nil {
		return err
	}
	sent := map[string]bool{}
	for field := range strings.FieldsSeq(stored) {
		sent[field] = true
	}
	if slices.ContainsFunc(needed, func(id string) bool { return !sent[id] }) {
		return hidden
	}
	return nil
}
