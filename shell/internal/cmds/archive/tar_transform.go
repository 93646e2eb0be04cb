package archive

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A transform is one s/pattern/replacement/ of --transform.
type transform struct {
	pattern     *regex.Regexp
	replacement string
	global      bool
}

func parseTransforms(j *job.Job) ([]transform, error) {
	var all []transform
	for _, text := range j.Flags.Values("transform") {
		for text != "" {
			if len(text) < 2 || text[0] != 's' {
				return nil, job.Usagef("Invalid transform expression")
			}
			pattern, rest, closed := cutUnescaped(text[2:], text[1])
			replacement, rest, closedToo := cutUnescaped(rest, text[1])
			if !closed || !closedToo {
				return nil, job.Usagef("Invalid transform expression")
			}
			var flags string
			flags, text, _ = strings.Cut(rest, ";")
			t, err := newTransform(j, pattern, replacement, flags)
			if err != nil {
				return nil, err
			}
			all = append(all, t)
		}
	}
	return all, nil
}

func newTransform(j *job.Job, pattern, replacement, flags string) (transform, error) {
	if other := strings.Trim(flags, "gix"); other != "" {
		return transform{}, job.Usagef("Unknown flag in transform expression: %c", other[0])
	}
	for _, conversion := range []string{`\L`, `\l`, `\U`, `\u`} {
		if strings.Contains(replacement, conversion) {
			return transform{}, command.Lacksf("%s is not supported in a transform expression", conversion)
		}
	}
	options := regex.Options{IgnoreCase: strings.Contains(flags, "i"), Ctx: j.Ctx}
	if strings.Contains(flags, "x") {
		options.Syntax = regex.Extended
	}
	compiled, err := regex.Compile(pattern, options)
	if err != nil {
		return transform{}, job.Usagef("Invalid transform expression: %v", err)
	}
	return transform{compiled, replacement, strings.Contains(flags, "g")}, nil
}

func cutUnescaped(text string, delimiter byte) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[:i], text[i+1:], true
		case '\\':
			i++
		}
	}
	return text, "", false
}

func (t *tarJob) transformed(name string) (string, error) {
	for _, rule := range t.transforms {
		var err error
		if name, err = rule.apply(name); err != nil {
			return "", err
		}
	}
	return name, nil
}

func (t transform) apply(name string) (string, error) {
	var b strings.Builder
	done := 0
	for from := 0; from <= len(name); {
		spans, err := t.pattern.SubmatchString(name, from)
		if err != nil {
			return "", err
		}
		if spans == nil {
			break
		}
		b.WriteString(name[done:spans[0]] + t.expand(name, spans))
		if done, from = spans[1], max(spans[1], spans[0]+1); !t.global {
			break
		}
	}
	return b.String() + name[done:], nil
}

func (t transform) expand(name string, spans []int) string {
	var b strings.Builder
	for i := 0; i < len(t.replacement); i++ {
		c, group := t.replacement[i], -1
		if c == '&' {
			group = 0
		} else if c == '\\' && i+1 < len(t.replacement) {
			i++
			c = t.replacement[i]
			group = strings.IndexByte("0123456789", c)
		}
		if group < 0 {
			b.WriteByte(c)
		} else if 2*group < len(spans) && spans[2*group] >= 0 {
			b.WriteString(name[spans[2*group]:spans[2*group+1]])
		}
	}
	return b.String()
}
