package gitdir

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
)

var headPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(ref:[\s\v]*refs/|[0-9a-fA-F]{40})`) })

// IsHead reports whether git would take a file with this content for a HEAD.
func IsHead(content []byte) bool { return headPattern().Match(content) }

// Pointer returns the git directory that a .git file names.
func Pointer(content []byte) (target string, ok bool) {
	target, ok = strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), "gitdir: ")
	return target, ok && target != "" && !strings.ContainsAny(target, "\x00\r\n")
}

// IsHarmless judges a file of the working state by its content.
func IsHarmless(class Class, content []byte) bool {
	if bytes.IndexByte(content, 0) >= 0 {
		return false
	}
	text := string(content)
	switch class { //nolint:exhaustive // the others are not judged by content alone
	case CommonDir:
		return strings.TrimRight(text, "\n") == "../.."
	case Todo:
		return !slices.ContainsFunc(strings.FieldsFunc(text, isLineEnd), mayRun)
	case Strategy:
		return isBuiltIn(strings.TrimSpace(text))
	case Options:
		settings, err := gitconfig.Parse(content)
		return err == nil && !slices.ContainsFunc(settings, func(s gitconfig.Setting) bool { return s.Name == "strategy" && !isBuiltIn(s.Value) })
	case ApplyOptions:
		return !slices.ContainsFunc(strings.Fields(text), func(word string) bool { return !matches(word, applyOptions) })
	}
	return false
}

// applyOptions are those of git apply that keep it in the working tree, as git am quotes them.
const applyOptions = `'--whitespace=* '--ignore-whitespace' '--ignore-space-change' '--reject' '-C* '-p* '--exclude=* '--include=*`

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// mayRun is false for the steps that are known, and for a comment, which starts with no letter.
func mayRun(step string) bool {
	const known = "pick p revert reword r edit e squash s fixup f break b drop d label l reset t merge m update-ref u noop"
	words := strings.Fields(step)
	if len(words) == 0 {
		return false
	}
	first := words[0][0] | 0x20
	return first >= 'a' && first <= 'z' && !matches(words[0], known)
}

func isBuiltIn(strategy string) bool {
	return matches(strategy, "ort recursive resolve octopus ours subtree")
}
