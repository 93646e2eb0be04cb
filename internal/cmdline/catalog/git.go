package catalog

import (
	"path"
	"slices"
	"strings"
)

var versionControl = []entry{
	{
		names: "git hub", traits: HasVerbs, chdir: "C", more: git, sub: gitVerbs,
		options: "! C= c= git-dir= work-tree= namespace= config-env= exec-path? no-pager P p paginate bare no-optional-locks literal-pathspecs",
	},
	{names: "hg", options: "R|repository= cwd= config=", destroys: harms{
		{discardsWork, "revert, purge|clean !-p|--print, strip, prune, rollback, update|up|checkout|co -C|--clean, shelve -d|--delete|--cleanup, remove|rm -f|--force"},
		{rewritesHistory, "push -f|--force"},
	}, spares: "-n"},
	{names: "svn", destroys: harms{
		{discardsWork, "revert, cleanup --remove-unversioned|--remove-ignored, delete|del|remove|rm --force"},
		{rewritesHistory, "delete|del|remove|rm ~*://*|^/*"},
	}},
	{names: "jj", destroys: harms{{discardsWork, "abandon, restore, op|operation abandon, bookmark delete"}}},
	{names: "bfg", destroys: harms{{rewritesHistory, always}}},
	{names: "dvc", destroys: harms{{destroysStored, "destroy, gc !--dry, checkout -f|--force"}}},
	{
		names: "gh glab", options: "! R|repo= X|method= f|raw-field= F|field= t|title= b|body= H|header= q|jq=", traits: Far | HasVerbs,
		destroys: harms{
			{deletesRemotely, "* delete|delete-asset|item-delete|field-delete, _ _ delete, secret|variable remove, api -X=delete"},
			{rewritesHistory, "repo sync --force"},
		},
		spares: "alias|config|extension|search|help",
	},
}

var gitVerbs = []entry{
	{
		names: "status log diff show blame grep ls-files rev-parse describe shortlog", traits: Pure, writes: "output", impure: "O ext-diff",
		options: "output= O|open-files-in-pager? ext-diff text", more: gitShow,
	},
	{names: "commit", options: "m|message= F|file= C|reuse-message= c= author= date= fixup= squash= trailer=", operands: uses{Read | Guessed}, reads: "F"},
	{
		names: "checkout", more: gitCheckout, destroys: harms{{discardsWork, "-f, -B, -p, -m|--conflict, --ours|--theirs, --pathspec-from-file"}},
		options: "b= B= orphan= f|force m|merge p|patch ours theirs pathspec-from-file= conflict= t|track? detach",
	},
	{names: "switch", options: "c|create= C|force-create= f|force|discard-changes orphan=", destroys: harms{{discardsWork, "-f, -C"}}},
	{
		names: "restore", options: "s|source= S|staged W|worktree", destroys: harms{{discardsWork, "!-S, -W"}},
		more: func(c *call) { c.add(when(!c.has("S") || c.has("W"), Write), c.Operands...) },
	},
	{names: "reset", options: "hard merge mixed", destroys: harms{{discardsWork, "--hard, --merge"}}},
	{names: "clean", options: "f|force n|dry-run e|exclude= i|interactive", destroys: harms{{discardsWork, "-f, -i"}}, spares: "-n"},
	{names: "stash", options: "m|message=", traits: HasVerbs, destroys: harms{{discardsWork, "drop|clear"}}},
	{
		names: "branch", more: pureAlone, destroys: harms{{discardsWork, "-D, -M, -C, -f"}},
		options: "f|force D M C u|set-upstream-to= format= sort=",
	},
	{names: "tag", options: "d|delete f|force m|message= F|file= u|local-user= format= sort=", more: pureAlone, destroys: harms{{discardsWork, "-d, -f"}}},
	{names: "remote", more: pureAlone},
	{
		names: "push send-pack", traits: Far, spares: "-n", more: gitRemote,
		options:  "f|force force-with-lease? force-if-includes d|delete mirror prune n|dry-run o|push-option= repo= receive-pack|exec=",
		destroys: harms{{rewritesHistory, "-f, --force-with-lease, -d, --mirror, --prune, ~+*, ~:* !~:"}},
	},
	{
		names: "fetch pull", traits: Far, more: gitRemote, options: "f|force P|prune-tags p|prune upload-pack= depth=",
		destroys: harms{{discardsWork, "-P, -f ~*:* !~*://* !~*@*:* !~*:refs/remotes/*, ~+*:* !~+*:refs/remotes/*"}},
	},
	{names: "clone", traits: Far, options: "upload-pack|u= c|config= b|branch= depth= o|origin= template=", more: gitRemote},
	{names: "ls-remote archive", options: "upload-pack|exec= o|output=", writes: "o", more: gitRemote},
	{
		names: "rm", options: "f|force n|dry-run cached r", operands: uses{text}, destroys: harms{{discardsWork, "-f !--cached"}}, spares: "-n",
		more: func(c *call) { c.add(when(!c.has("cached n"), Remove)|when(c.has("cached n"), Look), c.Operands...) },
	},
	{
		names: "mv", options: "f|force n|dry-run", operands: uses{text}, destroys: harms{{discardsWork, "-f"}}, spares: "-n",
		more: func(c *call) { c.transfer(when(!c.has("n"), Remove), when(!c.has("n"), Write|NoFollow)) },
	},
	{names: "worktree", options: "f|force n|dry-run b= B=", traits: HasVerbs, destroys: harms{{discardsWork, "remove -f, add -B"}}},
	{
		names: "submodule", options: "f|force", destroys: harms{{discardsWork, "deinit|update -f"}},
		sub: []entry{{names: "foreach", options: "+", runs: asScript}},
	},
	{names: "rebase", options: "x|exec= onto= s|strategy= X|strategy-option= skip", scripts: "x", destroys: harms{{discardsWork, "--skip"}}},
	{names: "bisect", sub: []entry{{names: "run", options: "+", runs: wordsAfter(0)}}},
	{names: "apply", options: "R|reverse", destroys: harms{{discardsWork, "-R !~* !--cached|--check|--stat"}}},
	{names: "difftool", options: "x|extcmd=", scripts: "x"},
	{names: "reflog", options: "n|dry-run", destroys: harms{{discardsWork, "expire|delete|drop"}}, spares: "-n"},
	{names: "gc", options: "prune?", destroys: harms{{discardsWork, "--prune=* !--prune= !--prune=never"}}},
	{names: "prune", options: "n|dry-run", destroys: harms{{discardsWork, always}}, spares: "-n"},
	{names: "repack", options: "k|keep-unreachable", destroys: harms{{discardsWork, "-a -d !-k !--cruft"}}},
	{names: "update-ref", options: "m=", destroys: harms{{discardsWork, "-d, --stdin, head|refs/heads/*|refs/stash"}}},
	{names: "symbolic-ref replace", options: "d|delete", destroys: harms{{discardsWork, "-d"}}},
	{names: "notes", options: "m|message= ref= n|dry-run", destroys: harms{{discardsWork, "remove|prune"}}, spares: "-n"},
	{names: "read-tree", options: "reset n|dry-run", destroys: harms{{discardsWork, "--reset -u"}}, spares: "-n"},
	{names: "checkout-index", options: "f|force prefix=", destroys: harms{{discardsWork, "-f !--prefix"}}},
	{names: "sparse-checkout", destroys: harms{{discardsWork, "clean"}}},
	{names: "filter-branch filter-repo", destroys: harms{{rewritesHistory, always}}, spares: "--analyze, --version"},
	{names: "lfs", destroys: harms{{rewritesHistory, "migrate import|export !--no-rewrite"}, {discardsWork, "prune !-d"}}},
	{names: "annex", destroys: harms{{discardsWork, "drop|dropunused --force, uninit"}}},
	{names: "config", options: "f|file= type= default= blob=", more: gitConfig},
}

// gitShow names the file in REVISION:FILE.
func gitShow(c *call) {
	for _, word := range c.Operands {
		if _, name, _ := strings.Cut(word, ":"); name != "" && strings.HasSuffix(c.name, "show") && !strings.HasPrefix(name, "/") {
			c.add(Read, name)
		}
	}
}

func pureAlone(c *call) {
	if len(c.args) == 0 {
		c.Traits |= Pure
	}
}

// git finds the options and settings by which git runs a program of the caller's choice.
func git(c *call) {
	const reason = "it can make git run any program"
	if slices.ContainsFunc(c.values("c config-env"), func(setting string) bool { return !isTameSetting(setting) }) {
		c.harm("git -c", reason)
	}
	if c.value("exec-path") != "" {
		c.harm("git --exec-path", reason)
	}
}

func gitRemote(c *call) {
	git(c)
	if shown := c.matchAny("--upload-pack, --receive-pack, --template"); shown != "" {
		c.harm(shown, "it can make git run any program")
	}
	for _, address := range c.Operands {
		c.request("", address)
	}
}

// tameSettings can start no program, and switch off no safeguard.
const tameSettings = "user.*|color.*|advice.*|init.defaultbranch|pull.rebase|pull.ff|push.default|push.autosetupremote|push.followtags|" +
	"fetch.prune|commit.gpgsign|commit.verbose|tag.gpgsign|tag.sort|merge.ff|merge.conflictstyle|rebase.auto*|rebase.updaterefs|rerere.*|" +
	"log.*|status.*|column.*|grep.*|blame.*|branch.*|gc.auto|help.autocorrect|diff.algorithm|diff.renames|diff.noprefix|diff.context|" +
	"diff.colormoved|core.autocrlf|core.eol|core.safecrlf|core.quotepath|core.filemode|core.ignorecase|core.abbrev|core.longpaths|" +
	"core.whitespace|core.sparsecheckout|http.postbuffer|protocol.version"

// isTameSetting takes NAME=VALUE.
func isTameSetting(setting string) bool {
	name, value, _ := strings.Cut(setting, "=")
	isViewer := fits("core.pager|core.editor|sequence.editor|pager.*", name)
	return !IsUnknown(name) && (fits(tameSettings, name) || isViewer && (value == "" || oneOf(value, "cat less true false : vi vim nano")))
}

func gitConfig(c *call) {
	words := c.Operands
	if oneOf(c.operand(0), "get list unset") || c.has("get get-all get-regexp get-urlmatch unset unset-all") {
		return
	}
	if c.operand(0) == "set" {
		words = words[1:]
	}
	if len(words) > 1 && !isTameSetting(words[0]+"="+words[1]) {
		c.harm("git config", "it changes settings that can start programs")
	}
}

// gitCheckout tells files, whose changes are lost, from a branch.
func gitCheckout(c *call) {
	var files []string
	switch {
	case c.Dashes >= 0:
		files = c.Operands[c.Dashes:]
	case c.has("b B orphan t detach"):
	case looksLikeFile(c.operand(0)):
		files = c.Operands
	default:
		files = c.operandsFrom(1)
	}
	if c.add(Write, files...); len(files) > 0 {
		c.harm("git checkout -- FILE", discardsWork)
	}
}

// looksLikeFile is true of what no branch may be called, and of what hardly any is.
func looksLikeFile(word string) bool {
	if word == "" || IsUnknown(word) {
		return false
	}
	base, extension := path.Base(word), strings.TrimPrefix(path.Ext(word), ".")
	return strings.ContainsAny(word, "*?[ ") || strings.ContainsAny(word[:1], "./:") || base[0] == '.' || strings.HasSuffix(word, "/") ||
		extension != "" && extension != "x" && isLetter(extension[0]) && !strings.ContainsAny(extension, "-~^") && !fits("rc*|beta*|alpha*|dev*|final|release", extension) ||
		oneOf(base, "Makefile Dockerfile Gemfile Rakefile Jenkinsfile LICENSE README src lib")
}
