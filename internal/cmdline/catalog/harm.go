package catalog

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

// A harm says what is lost by the calls that match any of some patterns, which commas separate.
// A pattern is a list of these, each with alternatives joined by "|" and "*" for any text:
//
//	verb     the next operand, in any case; a value of an unknown option may come between
//	_        any one operand but a verb that only reads
//	...      any operands, up to a verb that only reads
//	~word    an operand anywhere
//	-o       an option, by its first spelling if the entry lists it; -o=VALUE with that value
//	!-o !~w  no such option or operand
type harm struct{ reason, patterns string }

type harms []harm

// always is the pattern of every call.
const always = " "

// The kinds of harm.
const (
	deletesTree      = "it deletes a whole tree"
	deletesFiles     = "it deletes files for good"
	emptiesFile      = "it throws away a file's content"
	discardsWork     = "it discards work"
	rewritesHistory  = "it rewrites shared history"
	destroysData     = "it destroys data in a database"
	destroysStored   = "it destroys stored data or backups"
	destroysInfra    = "it destroys infrastructure or data"
	destroysByVerb   = "its verb says that it destroys something"
	changesDisks     = "it changes disks"
	stopsPrograms    = "it stops the machine or its programs"
	changesServices  = "it changes the system's services"
	changesAccounts  = "it changes accounts"
	changesAccess    = "it changes who may use files"
	removesPackages  = "it removes the system's packages"
	publishes        = "it publishes or withdraws a package"
	actsAsAnother    = "it acts as another user"
	runsUnjudged     = "it runs commands that are not judged"
	grantsPermission = "it grants permissions, which is for a person to do"
)

const (
	// ruinous verbs mean the same in any program, and managing ones in those that manage resources.
	ruinous = "destroy|delete|purge|drop|wipe|erase|nuke|terminate|truncate|obliterate|teardown|decommission|flushall|flushdb|" +
		"destroy-*|delete-*|purge-*|drop-*|wipe-*|*:destroy|*:delete|*:purge|*:drop|*:wipe|*:nuke|db:reset|db-reset|reset-db|db-drop"
	managing = ruinous + "|rm|rmi|del|remove|prune|uninstall|undeploy|terminate-*|*-delete|*-destroy|*-purge|*:remove|*:rm|*:reset"
	// A word after one of these is a name, whatever it spells.
	harmlessVerbs = "list|ls|get|describe|show|view|help|create|add|set|inspect|info|read|list-*|get-*|describe-*|show-*"
	// So is one after these, but a tool that manages resources may have them for nouns.
	likelyVerbs = "status|search|find|grep|query|log|logs|cat|diff|test|check|lint|explain|new|run|exec|build|install|init|plan|" +
		"validate|generate|completion|man|docs"
)

// stranger is a program that has no entry.
var stranger = entry{destroys: harms{{destroysByVerb, ruinous + ", _ " + ruinous + ", _ _ " + ruinous}}}

func (c *call) addHarms(e *entry) {
	all := e.destroys
	if e.traits.Has(manages) {
		all = append(slices.Clip(all), harm{destroysInfra, "... " + managing})
	}
	for _, h := range all {
		if shown := c.matchAny(h.patterns); shown != "" {
			c.harm(shown, h.reason)
			return
		}
	}
	if slices.ContainsFunc(c.Operands, holdsOptions) && !c.anyOption {
		c.anyOption = true
		c.addHarms(e)
		return
	}
	hasVerbs := len(e.sub) > 0 || e.traits.Has(manages) || e.traits.Has(HasVerbs) && len(all) > 0
	if hasVerbs && strings.HasPrefix(c.operand(0), Unknown) && !c.Doubtful[0] {
		c.harm(c.name, "what it is told to do is known only at run time")
	}
}

// holdsOptions is true of an expansion whose name says so, such as $FLAGS or "$@".
func holdsOptions(word string) bool {
	return strings.HasPrefix(word, Splits) && !strings.HasPrefix(word, Filled) && fits("*flag*|*opts*|*option*|*args*|*force*|*$@|*${@*", word)
}

func (c *call) harm(pattern, reason string, of ...string) {
	if c.rehearsal {
		return
	}
	h := Harm{Pattern: pattern, Reason: reason, Privilege: reason == actsAsAnother}
	for _, name := range of {
		h.Of = append(h.Of, beneath(c.dir, name))
	}
	c.Harms = append(c.Harms, h)
}

func (c *call) forbid(pattern, reason string) {
	c.Harms = append(c.Harms, Harm{Pattern: pattern, Reason: reason, Forbidden: true})
}

// isDryRun knows the options that mean the same wherever they are accepted.
func (c *call) isDryRun() (dry bool) {
	for _, o := range c.Options {
		switch name := strings.ToLower(o.Name); {
		case name == "help", name == "version" && len(c.args) == 1:
			return true
		case o.Name == "h" && c.args[len(c.args)-1] == "-h" && c.Traits.Has(manages|HasVerbs):
			return true
		case oneOf(name, "dry-run dryrun dry_run what-if whatif"):
			dry = !isOff(o) && !IsUnknown(o.Value) || !o.HasValue
		}
	}
	return dry
}

func isOff(o getopt.Option) bool {
	return o.HasValue && oneOf(strings.ToLower(o.Value), "false none no 0")
}

// matchAny returns the words that match the first pattern that does, or "".
func (c *call) matchAny(patterns string) string {
	if patterns == "" {
		return ""
	}
	for pattern := range strings.SplitSeq(patterns, ",") {
		if words, ok := c.match(strings.Fields(pattern), 0); ok {
			return strings.Join(append([]string{c.name}, words...), " ")
		}
	}
	return ""
}

// match tries terms on the operands from the given one on.
func (c *call) match(terms []string, from int) (shown []string, ok bool) {
	if len(terms) == 0 {
		return nil, true
	}
	term, negated := strings.CutPrefix(terms[0], "!")
	var word string
	switch term[0] {
	case '-':
		word = c.givenOption(term)
		if c.anyOption && !negated {
			word, _, _ = strings.Cut(term, "|")
		}
	case '~':
		if i := slices.IndexFunc(c.Operands, func(operand string) bool { return fits(term[1:], operand) }); i >= 0 {
			word = shownAs(term[1:], c.Operands[i])
		}
	default:
		return c.matchVerb(terms, from)
	}
	if negated == (word != "") {
		return nil, false
	}
	shown, ok = c.match(terms[1:], from)
	return append(strings.Fields(word), shown...), ok
}

// maxVerbDepth bounds how far into the operands a verb is looked for.
const maxVerbDepth = 24

func (c *call) matchVerb(terms []string, from int) (shown []string, ok bool) {
	skips := terms[0] == "..."
	if skips {
		terms = terms[1:]
	}
	for i := from; i < min(len(c.Operands), maxVerbDepth); i++ {
		word, doubtful := c.Operands[i], c.Doubtful[i]
		// Among a tool's nouns, "--filter delete" is far likelier than "--quiet delete".
		isValue := doubtful && (i > 0 || i+1 == len(c.Operands)) && (skips || terms[0] == ruinous)
		reads := !doubtful && (fits(harmlessVerbs, word) || !skips && fits(likelyVerbs, word))
		if terms[0] == "_" && !reads || fits(terms[0], word) && !isValue {
			if shown, ok = c.match(terms[1:], i+1); ok {
				return append(strings.Fields(shownAs(terms[0], word)), shown...), true
			}
		}
		if !doubtful && (!skips || reads) {
			break
		}
	}
	return nil, false
}

// givenOption returns the alternative that is given, or "".
func (c *call) givenOption(alternatives string) string {
	for spelled := range strings.SplitSeq(alternatives, "|") {
		name, value, needsValue := strings.Cut(strings.TrimLeft(spelled, "-"), "=")
		for _, o := range c.Options {
			if glob(name, o.Name) && (needsValue && glob(value, strings.ToLower(o.Value)) || !needsValue && !isOff(o)) {
				return spelled
			}
		}
	}
	return ""
}

func fits(alternatives, word string) bool { return shownAs(alternatives, word) != "" }

// shownAs returns the alternative that a word fits. It stands for the word, which may hold a secret.
func shownAs(alternatives, word string) string {
	word = strings.ToLower(word)
	for alternative := range strings.SplitSeq(alternatives, "|") {
		if glob(alternative, word) {
			return alternative
		}
	}
	return ""
}

// glob matches a pattern in which only "*" is special.
func glob(pattern, word string) bool {
	head, tail, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == word
	}
	word, ok := strings.CutPrefix(word, head)
	for ok {
		if head, tail, wild = strings.Cut(tail, "*"); !wild {
			return strings.HasSuffix(word, head)
		}
		_, word, ok = strings.Cut(word, head)
	}
	return false
}
