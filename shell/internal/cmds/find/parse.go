package find

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// The primaries, by what follows them.
const (
	bare = "-d -daystart -delete -depth -empty -executable -false -follow -help --help -ignore_readdir_race -ls -mount " +
		"-nogroup -noignore_readdir_race -noleaf -nouser -nowarn -print -print0 -prune -quit -readable -true " +
		"-version --version -warn -writable -xdev"
	withArgument = "-amin -anewer -atime -cmin -cnewer -ctime -fls -fprint -fprint0 -gid -group -ilname -iname -inum " +
		"-ipath -iregex -iwholename -links -lname -maxdepth -mindepth -mmin -mtime -name -newer -path -perm -printf " +
		"-regex -regextype -samefile -size -type -uid -user -wholename -xtype"
	withCommand = "-exec -execdir -ok -okdir"
)

const maxNesting = 1000

// A term is a primary with its arguments, or an operator with its operands.
type term struct {
	name     string
	args     []string
	operands []*term
	// batched is set for a command that ends in "{} +".
	batched bool
}

type parser struct {
	words []string
	// exists, if set, tells whether a stray word is the name of a file.
	exists    func(name string) bool
	primaries []*term
	previous  string
	depth     int
}

func (p *parser) uses(name string) bool {
	return slices.ContainsFunc(p.primaries, func(t *term) bool { return t.name == name })
}

func (p *parser) at(words ...string) bool {
	return len(p.words) > 0 && slices.Contains(words, p.words[0])
}

func (p *parser) next() string {
	p.previous, p.words = p.words[0], p.words[1:]
	return p.previous
}

func (p *parser) parse() (*term, error) {
	if len(p.words) == 0 {
		return &term{name: "-true"}, nil
	}
	t, err := p.list()
	if err == nil && len(p.words) > 0 {
		err = job.Fatalf("you have too many ')'")
	}
	return t, err
}

func (p *parser) list() (*term, error) {
	return p.chain(",", p.alternatives, func() bool { return p.accept(",") })
}

func (p *parser) alternatives() (*term, error) {
	return p.chain("-o", p.conjunction, func() bool { return p.accept("-o", "-or") })
}

func (p *parser) conjunction() (*term, error) {
	return p.chain("-a", p.operand, func() bool {
		return p.accept("-a", "-and") || len(p.words) > 0 && !p.at("-o", "-or", ",", ")")
	})
}

func (p *parser) accept(words ...string) bool { return p.at(words...) && p.next() != "" }

func (p *parser) chain(operator string, operand func() (*term, error), more func() bool) (*term, error) {
	t := &term{name: operator}
	for ok := true; ok; ok = more() {
		next, err := operand()
		if err != nil {
			return nil, err
		}
		t.operands = append(t.operands, next)
	}
	if len(t.operands) == 1 {
		return t.operands[0], nil
	}
	return t, nil
}

func (p *parser) operand() (*term, error) {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxNesting:
		return nil, job.Fatalf("the expression is nested more than %d deep", maxNesting)
	case len(p.words) == 0 && p.previous == "(":
		return nil, job.Fatalf("invalid expression; expected to find a ')' but didn't see one.  Perhaps you need an extra predicate after '('")
	case len(p.words) == 0:
		return nil, job.Fatalf("expected an expression after '%s'", p.previous)
	case p.at(")") && p.previous == "(":
		return nil, job.Fatalf("invalid expression; empty parentheses are not allowed.")
	case p.at(")"):
		return nil, job.Fatalf("expected an expression between '%s' and ')'", p.previous)
	case p.at("-a", "-and", "-o", "-or", ","):
		return nil, job.Fatalf("invalid expression; you have used a binary operator '%s' with nothing before it.", p.words[0])
	case p.accept("!", "-!", "-not"):
		t, err := p.operand()
		return &term{name: "!", operands: []*term{t}}, err
	case p.accept("("):
		t, err := p.list()
		if err == nil && !p.accept(")") {
			err = job.Fatalf("invalid expression; I was expecting to find a ')' somewhere but did not see one.")
		}
		return t, err
	}
	t, err := p.primary()
	if err == nil {
		p.primaries = append(p.primaries, t)
	}
	return t, err
}

func (p *parser) primary() (*term, error) {
	t := &term{name: p.next()}
	among := func(names string) bool { return slices.Contains(strings.Fields(names), t.name) }
	count := 0
	switch {
	case among(withCommand):
		return t, p.command(t)
	case t.name == "-fprintf":
		count = 2
	case among(withArgument) || isNewerXY(t.name):
		count = 1
	case len(t.name) < 2 || t.name[0] != '-':
		return nil, p.strayWord(t.name)
	case !among(bare):
		return nil, command.Lacksf("unknown predicate `%s'", t.name)
	}
	if len(p.words) < count {
		return nil, job.Fatalf("missing argument to `%s'", t.name)
	}
	t.args, p.words = p.words[:count], p.words[count:]
	return t, nil
}

func isNewerXY(name string) bool {
	xy, ok := strings.CutPrefix(name, "-newer")
	return ok && len(xy) == 2 && strings.ContainsAny(xy[:1], "acm") && strings.ContainsAny(xy[1:], "acmt")
}

func (p *parser) strayWord(word string) error {
	if len(p.primaries) > 0 && p.exists != nil && p.exists(word) {
		last := p.primaries[len(p.primaries)-1].name
		return job.Fatalf("paths must precede expression: `%s'\nfind: possible unquoted pattern after predicate `%s'?", word, last)
	}
	return job.Fatalf("paths must precede expression: `%s'", word)
}

func (p *parser) command(t *term) error {
	for i, word := range p.words {
		t.batched = word == "+" && i > 0 && strings.Contains(p.words[i-1], "{}") && strings.HasPrefix(t.name, "-exec")
		if word != ";" && !t.batched {
			continue
		}
		if i == 0 {
			return job.Fatalf("invalid argument `;' to `%s'", t.name)
		}
		t.args, p.words = p.words[:i], p.words[i+1:]
		switch last := t.args[i-1]; {
		case t.batched && strings.Contains(strings.Join(t.args[:i-1], " "), "{}"):
			return job.Fatalf("Only one instance of {} is supported with %s ... +", t.name)
		case t.batched && last != "{}":
			return job.Fatalf("In ‘%s ... {} +’ the ‘{}’ must appear by itself, but you specified %s", t.name, job.Curly(last))
		}
		return nil
	}
	return job.Fatalf("missing argument to `%s'", t.name)
}
