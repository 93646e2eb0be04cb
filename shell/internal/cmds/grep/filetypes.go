package grep

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/internal/git/gitignore"
)

// knownTypes has a line for each type: its names, then its globs.
const knownTypes = `asm *.{S,asm,s}
awk *.awk
bazel *.{BUILD,bazel,bazelrc,bzl} BUILD WORKSPACE
c *.[chH] *.[chH].in
clojure *.{clj,cljc,cljs,cljx}
cmake *.cmake CMakeLists.txt
config *.{cfg,conf,config,ini}
cpp *.{[ChH],[ch]pp,[ch]xx,cc,hh}{,.in} *.inl
cs,csharp *.cs
css *.{css,scss}
csv *.csv
cuda *.{cu,cuh}
cython *.{pxd,pxi,pyx}
dart *.dart
diff *.{diff,patch}
docker *Dockerfile*
elisp *.el
elixir *.{eex,ex,exs}
elm *.elm
erb *.erb
erlang *.{erl,hrl}
fish *.fish
fortran *.[Ff]{,77,90,95}
fsharp *.{fs,fsi,fsx}
go *.go
gradle *.gradle
graphql *.{graphql,graphqls}
groovy *.{gradle,groovy}
h *.{h,hpp}
haskell,hs *.{hs,hsc,lhs}
html *.{ejs,htm,html}
java *.{java,jsp,jspx,properties}
jinja *.{j2,jinja,jinja2}
js *.{cjs,js,jsx,mjs,vue}
json *.json composer.lock
jsonl *.jsonl
julia,jl *.jl
jupyter *.ipynb
kotlin *.{kt,kts}
less *.less
lisp *.{el,jl,lisp,lsp,sc,scm}
lock *.lock package-lock.json
log *.log
lua *.lua
make *.{mak,mk} {[Gg][Nn][Uu]m,[Mm]}akefile{,.am,.in}
markdown,md *.{markdown,md,mdown,mdx,mkdn}
meson meson.build meson_options.txt
nim *.{nim,nimble,nims}
nix *.nix
objc *.{h,m}
ocaml *.ml{,i,l,y}
org *.org
perl *.{PL,perl,pl,pm,t}
php *.php{,3,4,5} *.phtml
protobuf *.proto
ps *.{ps1,psd1,psm1}
py,python *.{py,pyi}
r *.{R,Rmd,Rnw,r}
readme *README README*
rst *.rst
ruby *.{gemspec,rb,rbw} .irbrc Gemfile Rakefile config.ru
rust *.rs
sass *.{sass,scss}
scala *.{sbt,scala}
sh *.{bash,csh,ksh,sh,tcsh,zsh} *.{bash,csh,ksh}rc {.,}{bashrc,bash_profile,profile,zprofile,zshenv,zshrc}
sql *.{psql,sql}
svelte *.svelte
svg *.svg
swift *.swift
tex *.{bib,cls,dtx,ins,ltx,sty,tex}
tf *.tf
toml *.toml Cargo.lock
ts,typescript *.{cts,mts,ts,tsx}
txt *.txt
vim *.vim
vue *.vue
xml *.{dtd,xhtml,xml,xsd,xsl,xslt}
yaml *.{yaml,yml}
zig *.zig
zsh *.zsh {.,}{zlogin,zlogout,zprofile,zshenv,zshrc}`

// fileTypes is what -t, -T and --type-add say.
type fileTypes struct {
	defined    map[string][]string
	chosen     gitignore.List
	onlyChosen bool
}

func (t *fileTypes) configure(args getopt.Args) error {
	if !args.Has("t", "T", "type-list") {
		return nil
	}
	t.defined = map[string][]string{}
	for text := range strings.Lines(knownTypes) {
		fields := strings.Fields(text)
		for name := range strings.SplitSeq(fields[0], ",") {
			t.define(name, fields[1:]...)
		}
	}
	for _, definition := range args.Values("type-add") {
		name, pattern, _ := strings.Cut(definition, ":")
		if name == "" || pattern == "" || strings.Contains(pattern, ":") {
			return errors.New("invalid definition (format is type:glob, e.g., html:*.html)")
		}
		t.define(name, pattern)
	}
	t.onlyChosen = args.Has("t")
	for _, o := range args.Options {
		if o.Name != "t" && o.Name != "T" {
			continue
		}
		patterns := t.defined[o.Value]
		if o.Value == "all" {
			patterns = slices.Concat(slices.Collect(maps.Values(t.defined))...)
		}
		if patterns == nil {
			return fmt.Errorf("unrecognized file type: %s", o.Value)
		}
		for _, pattern := range patterns {
			if o.Name == "T" {
				pattern = "!" + pattern
			}
			t.chosen = t.chosen.Add(pattern, 0)
		}
	}
	return nil
}

func (t *fileTypes) define(name string, patterns ...string) {
	for _, pattern := range patterns {
		t.defined[name] = append(t.defined[name], gitignore.Ripgrep.Spellings(pattern)...)
	}
}

func (t *fileTypes) appendList(out []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(t.defined)) {
		out = fmt.Appendf(out, "%s: %s\n", name, strings.Join(slices.Sorted(slices.Values(t.defined[name])), ", "))
	}
	return out
}
