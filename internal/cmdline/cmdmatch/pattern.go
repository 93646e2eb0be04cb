// Package cmdmatch is the one matcher of commands: it sees through spelling, and through the
// programs that run another.
package cmdmatch

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

// AnyWord is the wildcard of a [Pattern].
const AnyWord = "*"

// A Pattern is the first words of a command, such as "git push". A word "*" stands
// for any one word, and at the end for any number. Quotes keep spaces inside a word.
type Pattern struct {
	words []string
	// last remembers the answer for a long command, which is asked about for every file.
	last atomic.Pointer[answer]
}

type answer struct {
	argv     []string
	accepted bool
}

// Parse reads a pattern.
func Parse(text string) (*Pattern, error) {
	words, err := catalog.Words(text)
	if err == nil && len(words) == 0 {
		err = errors.New(`it is empty: name a command, or write "*" for all`)
	}
	if err == nil && words[0] != AnyWord && strings.Contains(words[0], AnyWord) {
		err = errors.New(`"*" stands for a whole word: list each command by its name`)
	}
	if err != nil {
		return nil, fmt.Errorf("command pattern %q: %w", text, err)
	}
	for len(words) > 1 && words[len(words)-1] == AnyWord {
		words = words[:len(words)-1]
	}
	return &Pattern{words: words}, nil
}

// Program returns the program that a command's first word names: "git" for /usr/bin/git,
// and also for git-push.
func Program(word string) string { return canonical([]string{word})[0] }

// Program returns the [Program] that the pattern is about, or "*".
func (p *Pattern) Program() string { return Program(p.words[0]) }

// Names reports whether argv starts with the pattern, word for word. This is the test for
// an allow.
func (p *Pattern) Names(argv []string) bool { return startsWith(argv, p.words) }

// Is reports whether the pattern is that whole command, word for word.
func (p *Pattern) Is(argv []string) bool { return slices.Equal(argv, p.words) }

func startsWith(argv, words []string) bool {
	return len(argv) >= len(words) && slices.EqualFunc(words, argv[:len(words)], func(want, got string) bool {
		return want == AnyWord || want == got
	})
}

// Accepts reports whether argv is the pattern's command in any spelling: with a directory,
// with options joined, split, reordered, abbreviated or in long form, or with other options
// in between. In doubt it is. This is the test for a deny or an ask; to see through env,
// timeout and their kin, put it to each command that argv [Runs].
func (p *Pattern) Accepts(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	program := p.Program()
	if program != AnyWord && program != Program(argv[0]) {
		return false
	}
	const long = 32
	if len(argv) < long {
		return p.accepts(argv)
	}
	last := p.last.Load()
	if last == nil || len(last.argv) != len(argv) || &last.argv[0] != &argv[0] {
		last = &answer{argv, p.accepts(argv)}
		p.last.Store(last)
	}
	return last.accepted
}

func (p *Pattern) accepts(argv []string) bool {
	if p.Names(argv) {
		return true
	}
	words, argv := canonical(p.words), canonical(argv)
	if startsWith(argv, words) {
		return true
	}
	got := spell(argv[0], argv[1:])
	return got.includes(spell(argv[0], words[1:]))
}

// canonical drops the program's directory and undoes git's dashed form.
func canonical(argv []string) []string {
	name := path.Base(argv[0])
	if subcommand, ok := strings.CutPrefix(name, "git-"); ok {
		return slices.Concat([]string{"git", subcommand}, argv[1:])
	}
	if name == argv[0] {
		return argv
	}
	return slices.Concat([]string{name}, argv[1:])
}
