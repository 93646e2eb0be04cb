package diff

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const patchOptions getopt.Spec = "b|backup binary c|context d|directory= dry-run E|remove-empty-files f|force F|fuzz= i|input= " +
	"l|ignore-whitespace n|normal N|forward no-backup-if-mismatch backup-if-mismatch o|output= p|strip= " +
	"r|reject-file= R|reverse s|quiet|silent t|batch u|unified verbose z|suffix="

// inDirectory applies -d to a name.
func inDirectory(args getopt.Args, name string) string {
	if dir, given := args.Value("d"); given && !path.IsAbs(name) && name != "-" {
		return walk.Join(dir, name)
	}
	return name
}

// A patcher is one run of patch. It never asks a question, and takes the answer that
// GNU patch takes without a terminal.
type patcher struct {
	*job.Job
	strip, fuzz int
	dryRun      bool
	// messages is standard output, unless the result goes there.
	messages io.Writer
	// written holds the files that this run has made, and will add to or not back up again.
	written map[string]bool
}

func patch(j *job.Job) error {
	p := patcher{Job: j, dryRun: j.Flags.Has("dry-run"), messages: j.Out, written: map[string]bool{}}
	if j.ValueOr("o", "") == "-" {
		p.messages = j.Stderr
	}
	if err := wantOperands(j, 0, 2); err != nil {
		return err
	}
	if err := p.run(); err != nil {
		return job.Fatalf("**** %v", err)
	}
	return nil
}

func (p *patcher) run() error {
	var errs [2]error
	p.strip, errs[0] = p.Number("p", -1, 0, "strip count is not a number")
	p.fuzz, errs[1] = p.Number("F", 2, 0, "fuzz factor is not a number")
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	source := p.ValueOr("i", "-")
	if len(p.Operands) > 1 {
		source = p.Operands[1]
	}
	text, err := readFile(p.Job, p.path(source))
	if err != nil {
		return cannot("open patch file", source, err)
	}
	patches, err := parsePatch(text, p.Flags.Has("binary"))
	for i, fp := range patches {
		if p.introduce(fp, i == 0); p.Flags.Has("R") {
			fp = fp.reversed()
		}
		if err = p.file(fp); err != nil || p.Stopped() {
			return err
		}
	}
	if len(patches) > 0 {
		p.detail("done\n")
	}
	return err
}

// introduce says how the next part of the patch was read.
func (p *patcher) introduce(fp filePatch, first bool) {
	opening := "The next patch looks"
	if first {
		opening = "Looks"
	}
	p.detail("Hmm...  %s like a %s diff to me...\n", opening, fp.style)
	if fp.indent > 0 && len(fp.hunks) > 0 {
		p.chat("(Patch is indented %s.)\n", plural(fp.indent, "space"))
	}
	if fp.crlf {
		p.chat("(Stripping trailing CRs from patch; use --binary to disable.)\n")
	}
}

func (p *patcher) showPreamble(fp filePatch) {
	if len(fp.preamble) > 0 {
		const rule = "--------------------------\n"
		p.say("The text leading up to this was:\n%s|%s%[1]s", rule, strings.Join(fp.preamble, "|"))
	}
}

func cannot(do, name string, err error) error {
	return job.Fatalf("Can't %s %s : %s", do, command.QuoteIfNeeded(name), command.Describe(err))
}

func (p *patcher) path(name string) string { return inDirectory(p.Flags, name) }

func (p *patcher) say(format string, args ...any) { fmt.Fprintf(p.messages, format, args...) }

func (p *patcher) chat(format string, args ...any) {
	if !p.Flags.Has("s") {
		p.say(format, args...)
	}
}

func (p *patcher) detail(format string, args ...any) {
	if p.Flags.Has("verbose") {
		p.say(format, args...)
	}
}

// stripped applies -p to a name from a patch. It returns "" for one that is too short, or
// that leads out of the directory.
func (p *patcher) stripped(name string) string {
	if p.strip < 0 {
		name = name[strings.LastIndexByte(name, '/')+1:]
	}
	for range p.strip {
		_, rest, found := strings.Cut(name, "/")
		if name = strings.TrimLeft(rest, "/"); !found {
			return ""
		}
	}
	if name != "" && (path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") || p.behindLink(name)) {
		p.say("Ignoring potentially dangerous file name %s\n", command.QuoteIfNeeded(name))
		return ""
	}
	return name
}

// behindLink reports whether a link among a name's directories leads out of the working one.
func (p *patcher) behindLink(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if resolved, err := p.FS.Realpath(p.path(dir)); err == nil {
			top, err := p.FS.Realpath(p.path("."))
			return err != nil || !strings.HasPrefix(resolved+"/", strings.TrimSuffix(top, "/")+"/")
		}
	}
	return false
}

// targets returns the file to read and the file to write, or "" if there is none.
func (p *patcher) targets(fp filePatch) (source, target string) {
	if len(p.Operands) > 0 {
		return p.Operands[0], p.Operands[0]
	}
	names := []string{p.stripped(fp.names[0])}
	if names = append(names, names[0]); fp.names[1] != fp.names[0] {
		names[1] = p.stripped(fp.names[1])
	}
	if fp.origin != "" && !slices.Contains(names, "") {
		return names[0], names[1]
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), len(a)-len(b))
	})
	for _, name := range names {
		if _, err := p.FS.Lstat(p.path(name)); !job.Is(err, syscall.ENOENT, syscall.ENOTDIR) {
			return name, name
		}
	}
	fromNothing := len(fp.hunks) > 0 && fp.hunks[0].starts[0] == 0 && len(fp.hunks[0].side(0)) == 0
	if len(names) > 0 && (fp.lacks[0] || fp.lacks[1] || fromNothing) {
		return names[0], names[0]
	}
	return "", ""
}

func (p *patcher) reportMissing(fp filePatch) {
	hint := "Perhaps you used the wrong -p or --strip option?"
	if p.strip < 0 {
		hint = "Perhaps you should have used the -p or --strip option?"
	}
	p.chat("can't find file to patch at input line %d\n%s\n", fp.at, hint)
	p.showPreamble(fp)
	if p.Flags.Has("f", "t") {
		p.say("No file to patch.  Skipping patch.\n")
	} else {
		p.say("File to patch: \nSkip this patch? [y] \n")
		p.chat("Skipping patch.\n")
	}
	p.reportIgnored(fp)
}

func (p *patcher) reportIgnored(fp filePatch) {
	for i, h := range fp.hunks {
		p.detail("Hunk #%d ignored at %d.\n", i+1, h.starts[0]+1)
	}
	if p.Status = different; len(fp.hunks) > 0 {
		p.say("%s ignored\n", outOf(len(fp.hunks), len(fp.hunks)))
	}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}

func outOf(some, all int) string { return fmt.Sprintf("%d out of %s", some, plural(all, "hunk")) }

// An original is a file as it was before the patch.
type original struct {
	name, text string
	exists     bool
	mode       fs.FileMode
}

func (p *patcher) file(fp filePatch) error {
	const kindBits, regularKind = 0o170000, 0o100000
	source, target := p.targets(fp)
	if source == "" {
		p.reportMissing(fp)
		return nil
	}
	if p.Flags.Has("verbose") {
		p.showPreamble(fp)
	}
	attr, err := p.FS.Lstat(p.path(source))
	from := original{name: source, exists: err == nil, mode: attr.Mode.Perm()}
	switch special := (fp.modes[0]|fp.modes[1])&kindBits&^regularKind != 0; {
	case fp.binary:
		p.say("File %s: git binary diffs are not supported.\n", command.QuoteIfNeeded(target))
		p.Status = different
		return nil
	case special || !attr.Mode.IsRegular():
		p.say("File %s is not a regular file -- refusing to patch\n", command.QuoteIfNeeded(source))
		p.reportIgnored(fp)
		return nil
	case from.exists:
		from.text, err = readFile(p.Job, p.path(source))
	case job.Is(err, syscall.ENOENT) && fp.origin == "":
		from.mode, err = 0o666&^p.Umask, nil
	}
	if err != nil {
		return cannot("open file", source, err)
	}
	if fp, ok := p.orient(fp, from); ok {
		return p.edit(fp, from, target)
	}
	p.reportIgnored(fp)
	return nil
}

// orient deals with a patch that would create a file that exists, or delete one that does not.
func (p *patcher) orient(fp filePatch, from original) (filePatch, bool) {
	name := command.QuoteIfNeeded(from.name)
	switch {
	case fp.lacks[0] && from.text != "":
		p.say("The next patch would create the file %s,\nwhich already exists!  ", name)
	case fp.lacks[1] && !from.exists:
		p.say("The next patch would delete the file %s,\nwhich does not exist!  ", name)
	default:
		return fp, true
	}
	if p.Flags.Has("f") && !p.Flags.Has("N") {
		p.say("Applying it anyway.\n")
		return fp, true
	}
	return fp.reversed(), p.mayReverse()
}

func (p *patcher) mayReverse() bool {
	question, answer := "Assume", "Assuming"
	if p.Flags.Has("R") {
		question, answer = "Ignore", "Ignoring"
	}
	switch {
	case p.Flags.Has("N"):
		p.say("Skipping patch.\n")
	case p.Flags.Has("t"):
		p.say("%s -R.\n", answer)
		return true
	default:
		p.say("%s -R? [n] \nApply anyway? [n] \n", question)
		p.chat("Skipping patch.\n")
	}
	return false
}

// An outcome is what became of the hunks of one file.
type outcome struct {
	rejects []string
	// inexact is set if a hunk did not apply as it stood, and skipped if none was tried.
	inexact, skipped bool
}

func (p *patcher) edit(fp filePatch, from original, target string) error {
	verb, note := "patching", ""
	if p.dryRun {
		verb = "checking"
	}
	if target = p.ValueOr("o", target); target != from.name {
		note = fmt.Sprintf(" (%s from %s)", cmp.Or(fp.origin, "read"), command.QuoteIfNeeded(from.name))
	}
	p.chat("%s file %s%s\n", verb, command.QuoteIfNeeded(target), note)
	p.detail("Using Plan A...\n")

	e := &editor{ctx: p.Ctx, input: linediff.Lines(from.text), equal: func(a, b string) bool { return a == b }}
	if p.Flags.Has("l") {
		key := lineKey(getopt.Args{Options: []getopt.Option{{Name: "b"}}})
		e.equal = func(a, b string) bool { return key(a) == key(b) }
	}
	result := p.applyHunks(e, &fp)
	if !result.skipped && !p.dryRun && !p.Stopped() {
		if err := p.save(fp, from, target, e.result(), result); err != nil {
			return err
		}
	}
	return p.reject(fp, target, result)
}

func (p *patcher) applyHunks(e *editor, fp *filePatch) (result outcome) {
	for i := range fp.hunks {
		at, fuzz, found := 0, 0, false
		for ; !result.skipped && fuzz <= min(p.fuzz, len(fp.hunks[i].lines)); fuzz++ {
			if at, found = e.locate(fp.hunks[i], fuzz); !found && i == 0 && !p.Flags.Has("f") {
				at, found = p.tryReversed(e, fp, fuzz, &result)
			}
			if found {
				break
			}
		}
		h := fp.hunks[i]
		if found && (!fp.lacks[0] || len(e.input) == 0) {
			result.inexact = p.reportPlace(i, at+e.growth+1, fuzz, at-h.starts[0]) || result.inexact
			e.apply(h, at)
			continue
		}
		if result.rejects, result.inexact = append(result.rejects, h.unified(e.growth)), true; !result.skipped {
			p.chat("Hunk #%d FAILED at %d%s.\n", i+1, h.starts[0]+e.growth+1, endingsHint(h, e.input))
		} else {
			p.detail("Hunk #%d ignored at %d.\n", i+1, h.starts[0]+1)
		}
	}
	return result
}

// endingsHint tells if only one of a hunk and its place in the input has CRLF.
func endingsHint(h hunk, input []string) string {
	old := h.side(0)
	if len(old) == 0 || len(input) == 0 {
		return ""
	}
	if strings.HasSuffix(old[0], "\r\n") != strings.HasSuffix(input[min(h.starts[0], len(input)-1)], "\r\n") {
		return " (different line endings)"
	}
	return ""
}

func (p *patcher) tryReversed(e *editor, fp *filePatch, fuzz int, result *outcome) (at int, found bool) {
	if at, found = e.locate(fp.hunks[0].reversed(), fuzz); !found {
		return 0, false
	}
	if p.Flags.Has("R") {
		p.say("Unreversed patch detected!  ")
	} else {
		p.say("Reversed (or previously applied) patch detected!  ")
	}
	if result.inexact, result.skipped = true, !p.mayReverse(); !result.skipped {
		*fp = fp.reversed()
	}
	return at, !result.skipped
}

// reportPlace tells of a hunk that did not apply as it stood, and returns whether it has.
func (p *patcher) reportPlace(index, line, fuzz, offset int) bool {
	var how string
	if fuzz > 0 {
		how = fmt.Sprintf(" with fuzz %d", fuzz)
	}
	if offset != 0 {
		how += " (offset " + plural(offset, "line") + ")"
	}
	if how != "" || p.Flags.Has("verbose") {
		p.chat("Hunk #%d succeeded at %d%s.\n", index+1, line, how)
	}
	return how != ""
}
