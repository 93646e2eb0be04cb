package catalog

const (
	nodeRunOptions = "+ ! p|package= c|call= w|workspace= F|filter= C|dir|cwd|prefix="
	uvRunOptions   = "+ ! with= w= from= p|python= project= directory= package= extra= group= env-file= index= m|module"
	// ruinousTasks are the names by which a project's own scripts say that they destroy.
	ruinousTasks = "~" + ruinous + "|*-destroy|*-nuke|*-wipe|*:db:reset"
)

// packageTools build, install and publish software.
var packageTools = []entry{
	{
		names: "npm pnpm yarn", options: "! w|workspace= F|filter= C|dir|cwd|prefix=", traits: HasVerbs, sub: nodeVerbs,
		destroys: harms{{publishes, "publish|unpublish|deprecate, npm publish, owner rm|remove, dist-tag rm"}, {destroysByVerb, ruinous + ", prisma migrate reset"}},
	},
	{names: "bun", options: "! e|eval= p|print=", traits: HasVerbs, language: Script, code: "e p", more: noInput, sub: nodeVerbs, destroys: harms{{publishes, "publish"}}},
	{names: "npx bunx pnpx", options: nodeRunOptions, traits: Interprets, scripts: "c", runs: wordsAfter(0)},
	{names: "uvx", options: uvRunOptions, traits: Interprets, runs: wordsAfter(0)},
	{names: "uv poetry", traits: HasVerbs, sub: pythonVerbs, destroys: harms{{publishes, "publish"}}},
	{names: "pipenv pipx pdm hatch rye pixi flit", sub: pythonVerbs, destroys: harms{{publishes, "publish"}}},
	{
		names: "conda mamba micromamba", destroys: harms{{deletesTree, "env remove, remove|uninstall --all"}}, spares: "-d",
		sub: []entry{{names: "run", options: "+ n|name= p|prefix= cwd=", runs: wordsAfter(0)}},
	},
	{names: "twine", destroys: harms{{publishes, "upload"}}},
	{names: "bundle", traits: HasVerbs, sub: []entry{{names: "exec", options: "+", runs: wordsAfter(0)}}},
	{names: "cargo", traits: HasVerbs, destroys: harms{{publishes, "publish|yank !--undo !-n"}, {destroysData, "sqlx database drop|reset"}}},
	{names: "gem", traits: HasVerbs, destroys: harms{{publishes, "push|yank"}}},
	{names: "dotnet", traits: HasVerbs, destroys: harms{{publishes, "nuget push|delete"}, {destroysData, "ef database drop, ef database update 0"}}},
	{names: "go pip gradle mvn composer", traits: HasVerbs},
	{names: "make gmake just task", options: "C|directory= f|file= j|jobs? n|just-print|dry-run|recon", destroys: harms{{destroysByVerb, ruinousTasks}}, spares: "-n"},
	{names: "pytest jest vitest mocha rspec tox gcc clang cc vim vi nano code emacs"},

	{names: "apt apt-get aptitude", options: "s|simulate|just-print|dry-run|no-act o= t=", traits: Far, destroys: harms{{removesPackages, "remove|purge|autoremove|autopurge"}}, inspects: "-s, list|show|search|policy"},
	{names: "dnf yum zypper", traits: Far, destroys: harms{{removesPackages, "remove|erase|autoremove|rm"}}, inspects: "--assumeno, list|info|search"},
	{names: "dpkg", destroys: harms{{removesPackages, "-r|-P|--remove|--purge"}}, inspects: "--no-act|--simulate|-l|-L|-s|--list"},
	{names: "rpm", destroys: harms{{removesPackages, "-e|--erase"}}, spares: "--test"},
	{names: "pacman yay paru", destroys: harms{{removesPackages, "-R|--remove"}}, spares: "-p|--print"},
	{names: "apk snap flatpak brew", destroys: harms{{removesPackages, "del|remove|uninstall|rm"}}},
}

var nodeVerbs = []entry{
	{names: "exec x dlx", options: nodeRunOptions, scripts: "c", runs: wordsAfter(0)},
	{names: "run run-script", destroys: harms{{destroysByVerb, ruinous}}},
}

var pythonVerbs = []entry{{names: "run", options: uvRunOptions, runs: wordsAfter(0)}}
