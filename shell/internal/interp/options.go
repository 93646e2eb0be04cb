package interp

import (
	"slices"
	"strings"
)

// The names of the options of set -o and of shopt, in the order in which they are listed.
const (
	setOptionNames = "allexport braceexpand emacs errexit errtrace functrace hashall histexpand history " +
		"ignoreeof interactive-comments keyword monitor noclobber noexec noglob nolog notify nounset onecmd " +
		"physical pipefail posix privileged verbose vi xtrace"
	shoptNames = "autocd assoc_expand_once cdable_vars cdspell checkhash checkjobs checkwinsize cmdhist " +
		"compat31 compat32 compat40 compat41 compat42 compat43 compat44 complete_fullquote direxpand dirspell " +
		"dotglob execfail expand_aliases extdebug extglob extquote failglob force_fignore globasciiranges " +
		"globskipdots globstar gnu_errfmt histappend histreedit histverify hostcomplete huponexit " +
		"inherit_errexit interactive_comments lastpipe lithist localvar_inherit localvar_unset login_shell " +
		"mailwarn no_empty_cmd_completion nocaseglob nocasematch noexpand_translation nullglob " +
		"patsub_replacement progcomp progcomp_alias promptvars restricted_shell shift_verbose sourcepath " +
		"varredir_close xpg_echo"
	// fixedOptionNames would change the language in ways that are not built, so they keep
	// their defaults.
	fixedOptionNames = "keyword onecmd posix assoc_expand_once cdable_vars compat31 compat32 compat40 compat41 " +
		"compat42 compat43 compat44 extdebug extquote gnu_errfmt localvar_inherit localvar_unset login_shell " +
		"restricted_shell varredir_close"
	defaultOptionNames = "braceexpand hashall interactive-comments checkwinsize cmdhist complete_fullquote " +
		"extquote force_fignore globasciiranges globskipdots hostcomplete interactive_comments " +
		"patsub_replacement progcomp promptvars sourcepath"
	// optionLetters are the letters of set, in the order of $-, and letterNames their options.
	optionLetters = "abefhkmnptuvxBCEHPT"
	letterNames   = "allexport notify errexit noglob hashall keyword monitor noexec privileged onecmd nounset " +
		"verbose xtrace braceexpand noclobber errtrace histexpand physical functrace"
)

// options holds the options of set and shopt.
type options struct {
	allexport, braceexpand, errexit, errtrace, functrace, noclobber, noexec, noglob bool
	nounset, pipefail, verbose, xtrace                                              bool
	dotglob, expandAliases, extglob, failglob, globstar, nocaseglob, nocasematch    bool
	nullglob                                                                        bool
	// rare holds the options that are seldom read, or matter only to an interactive bash.
	rare []string
}

func defaultOptions() options {
	return options{braceexpand: true, rare: strings.Fields(defaultOptionNames)[1:]}
}

func (o *options) field(name string) *bool {
	fields := [...]struct {
		name string
		on   *bool
	}{
		{"allexport", &o.allexport}, {"braceexpand", &o.braceexpand}, {"errexit", &o.errexit},
		{"errtrace", &o.errtrace}, {"functrace", &o.functrace}, {"noclobber", &o.noclobber},
		{"noexec", &o.noexec}, {"noglob", &o.noglob}, {"nounset", &o.nounset}, {"pipefail", &o.pipefail},
		{"verbose", &o.verbose}, {"xtrace", &o.xtrace}, {"dotglob", &o.dotglob},
		{"expand_aliases", &o.expandAliases}, {"extglob", &o.extglob}, {"failglob", &o.failglob},
		{"globstar", &o.globstar}, {"nocaseglob", &o.nocaseglob}, {"nocasematch", &o.nocasematch},
		{"nullglob", &o.nullglob},
	}
	for _, f := range fields {
		if f.name == name {
			return f.on
		}
	}
	return nil
}

func (o *options) on(name string) bool {
	if field := o.field(name); field != nil {
		return *field
	}
	return slices.Contains(o.rare, name)
}

func (o *options) set(name string, on bool) {
	if field := o.field(name); field != nil {
		*field = on
		return
	}
	o.rare = slices.DeleteFunc(slices.Clone(o.rare), func(old string) bool { return old == name })
	if on {
		o.rare = append(o.rare, name)
	}
}

// enabled returns those of the names that are on.
func (o *options) enabled(names string) []string {
	return slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !o.on(name) })
}

// letters returns $-.
func (o *options) letters() string {
	var letters []byte
	for i, name := range strings.Fields(letterNames) {
		if o.on(name) {
			letters = append(letters, optionLetters[i])
		}
	}
	return string(letters)
}

// listed reports whether name is one of the words of list.
func listed(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}
