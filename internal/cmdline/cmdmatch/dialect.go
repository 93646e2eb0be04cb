package cmdmatch

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

// A dialect is what we know of how one program reads its arguments. What is not known
// makes a pattern cover more, never less, but for the pairing of short and long options.
type dialect struct {
	// options lists options, each as its spellings joined by "|" and with "=" at the end if it
	// takes a value. "-D>--delete>--force" is an option that stands for others.
	options string
	// aliases lists subcommands, each as its name and its aliases joined by "|".
	aliases string
	// hasSubcommands is set if the options after the first operand are a dialect of their own.
	hasSubcommands bool
	// wholeWords is set if -abc is one option.
	wholeWords bool
	// anyOrder is set if the order of the operands says nothing.
	anyOrder bool
	// plusForces is set if an operand that starts with "+" means --force.
	plusForces bool
}

func dialectOf(program string) dialect {
	switch program {
	case "rm":
		return dialect{anyOrder: true, options: described(program)}
	case "cp":
		return dialect{options: "-a>-a>-r --archive>-a>-r " + described(program)}
	case "curl":
		return dialect{options: "--data|-d|--data-raw|--data-binary|--data-ascii|--data-urlencode= " + described(program)}
	case "find", "go", "java", "terraform", "tofu", "openssl", "gcc", "clang":
		return dialect{wholeWords: true}
	case "npm", "pnpm":
		return dialect{options: commonOptions, aliases: "install|i|in|add uninstall|un|remove|rm|r run|run-script exec|x"}
	case "kubectl":
		return dialect{options: "--namespace|-n= --filename|-f= --all-namespaces|-A --all --force"}
	}
	return gitDialect(program)
}

func gitDialect(program string) dialect {
	switch program {
	case "git":
		return dialect{hasSubcommands: true, options: "-C= -c= --git-dir= --work-tree= --namespace= --config-env= " +
			"--no-pager|-P --paginate|-p --bare --no-optional-locks --literal-pathspecs"}
	case "git push":
		return dialect{plusForces: true, options: "--force|-f --delete|-d --set-upstream|-u --dry-run|-n " +
			"--verbose|-v --quiet|-q --push-option|-o= --force-with-lease --mirror>--mirror>--force"}
	case "git branch", "git tag":
		return dialect{options: "--delete|-d --force|-f --move|-m -D>--delete>--force -M>--move>--force"}
	case "git commit":
		return dialect{options: "--no-verify|-n --all|-a --message|-m= --file|-F= --amend"}
	case "git add":
		return dialect{options: "--all|-A --force|-f --update|-u"}
	}
	return dialect{options: described(program) + commonOptions}
}

// described returns the options that the catalog has for a program, in the form of a dialect's.
func described(program string) string {
	var options strings.Builder
	for option := range strings.FieldsSeq(string(catalog.Options(program))) {
		if option == "+" || option == "!" || option == "=" {
			continue
		}
		spellings := strings.Split(strings.TrimSuffix(option, "?"), "|")
		for i, spelling := range spellings {
			spellings[i] = "--"[:min(2, len(strings.TrimSuffix(spelling, "=")))] + spelling
		}
		options.WriteString(strings.Join(spellings, "|") + " ")
	}
	return options.String()
}

// commonOptions pairs the spellings that most programs agree on.
const commonOptions = "--force|-f? --recursive|-r|-R? --all|-a? --yes|-y? --global|-g?"

// entry returns the spellings of an option, and its mark: '=' if it takes a value, '?' if
// that is not known, '>' if it stands for the others, or 0.
func (d dialect) entry(name string) (spellings []string, mark byte) {
	for entry := range strings.FieldsSeq(d.options) {
		if others, ok := strings.CutPrefix(entry, name+">"); ok {
			return strings.Split(others, ">"), '>'
		}
		bare := strings.TrimRight(entry, "=?")
		if !strings.Contains(bare, name) {
			continue
		}
		if spellings := strings.Split(bare, "|"); slices.Contains(spellings, name) {
			if bare != entry {
				mark = entry[len(bare)]
			}
			return spellings, mark
		}
	}
	return nil, 0
}

func (d dialect) takesValue(name string) bool {
	_, mark := d.entry(name)
	return mark == '='
}

// knows reports whether it is certain if the option takes a value.
func (d dialect) knows(name string) bool {
	spellings, mark := d.entry(name)
	return spellings != nil && mark != '?'
}

// meanings returns the first spelling of each option that name stands for, or just name.
func (d dialect) meanings(name string) []string {
	switch spellings, mark := d.entry(name); {
	case spellings == nil:
		return []string{name}
	case mark == '>':
		return spellings
	default:
		return spellings[:1]
	}
}

// means reports whether an option as typed stands for one of the results of meanings.
func (d dialect) means(typed, meaning string) bool {
	spellings, _ := d.entry(typed)
	if spellings != nil || !strings.HasPrefix(typed, "--") {
		return slices.Contains(d.meanings(typed), meaning)
	}
	spellings, _ = d.entry(meaning)
	return slices.ContainsFunc(append(spellings, meaning), func(full string) bool { return strings.HasPrefix(full, typed) })
}

// subcommand returns the name for which word is an alias, or word.
func (d dialect) subcommand(word string) string {
	for entry := range strings.FieldsSeq(d.aliases) {
		if names := strings.Split(entry, "|"); slices.Contains(names, word) {
			return names[0]
		}
	}
	return word
}
