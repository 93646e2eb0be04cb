package integration

import (
	"testing"
)

func TestEveryLayoutOfGit(t *testing.T) {
	const fill = "mkdir -p in out; echo 1 | tee in/a >out/b; secret in/key 1; secret out/key 1; save one; secret in/key 2; save two\n"
	const origin = "git init -q ../origin; cd ../origin; " + fill + "git config uploadpack.allowFilter true; git gc -q; cd ../project\n"
	for name, layout := range map[string]struct {
		setup string
		// project is where to run, and top where the files are from there.
		project, top string
		needs        int
	}{
		"sparse":             {setup: "git init -q; " + fill + "git sparse-checkout set in"},
		"sparse index":       {setup: "git init -q; " + fill + "git sparse-checkout set --sparse-index in"},
		"split index":        {setup: "git init -q; git config core.splitIndex true; git config splitIndex.maxPercentChange 100; " + fill},
		"index 4":            {setup: "git init -q; git config feature.manyFiles true; " + fill},
		"sha256":             {setup: "git init -q --object-format=sha256; " + fill + "git gc -q"},
		"reftable":           {setup: "git init -q --ref-format=reftable; " + fill, needs: 45},
		"shared":             {setup: origin + "git clone -q --shared ../origin ."},
		"shared twice":       {setup: origin + "git clone -q --shared ../origin ../between; git clone -q --shared ../between ."},
		"partial":            {setup: origin + "git clone -q --filter=blob:none file://$PWD/../origin .; git log -p >/dev/null"},
		"shallow":            {setup: origin + "git clone -q --depth 1 file://$PWD/../origin ."},
		"linked":             {setup: origin + "git -C ../origin worktree add -q ../project"},
		"linked, bare":       {setup: origin + "git clone -q --bare ../origin ../bare; git -C ../bare worktree add -q ../project main"},
		"linked within":      {setup: "git init -q; " + fill + "git worktree add -q trees/w", project: "trees/w"},
		"separate":           {setup: "git init -q --separate-git-dir ../store; " + fill},
		"submodule":          {setup: origin + "git init -q; git -c protocol.file.allow=always submodule -q add ../origin lib; save lib", top: "lib"},
		"in submodule":       {setup: origin + "git init -q; git -c protocol.file.allow=always submodule -q add ../origin lib; save lib", project: "lib"},
		"below a linked top": {setup: origin + "git -C ../origin worktree add -q ../project; touch in/mirage.yaml; save three", project: "in", top: ".."},
		"below the top":      {setup: "git init -q; " + fill + "secret out/b 3; touch in/mirage.yaml; save three", project: "in", top: ".."},
	} {
		t.Run(name, func(t *testing.T) {
			withEachGit(t, func(u gitUser) {
				if !u.git.AtLeast(u.t, layout.needs) {
					return
				}
				enter := "cd ./" + layout.project + "/" + layout.top + "; "
				u.host(layout.setup).ok()
				bits := u.host(enter + "git ls-files -t").ok().Stdout
				u.inside(`cd ./`+layout.top+`; git status -s; git log -p >/dev/null; sealed; echo 2 >in/a; git commit -qam inside
					echo 3 >in/a; git stash -q; git gc -q; git status -s`, "-C", "./"+layout.project, "--hide", "key").ok().prints("")
				u.host(enter + "git status -s; git show --format=%s --name-status; git ls-files -t").ok().prints("inside\n\nM\tin/a\n" + bits)
				u.inside(`cd ./`+layout.top+`; sealed; echo 4 >in/a; git commit -qam staged`, "-C", "./"+layout.project, "--hide", "key", "--stage").ok()
				u.host(enter + "git log -1 --format=%s").ok().prints("inside\n")
				u.host("mirage-mount apply --hide key -C ./" + layout.project).ok()
				u.host(enter + "git status -s; git show --format=%s --name-status; git ls-files -t").ok().prints("staged\n\nM\tin/a\n" + bits)
				u.isWhole("./" + layout.project + "/" + layout.top)
			})
		})
	}
}

func TestWorktreesOutOfSightAreNotPruned(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host("git init -q; echo 1 >a; save one; git worktree add -q ../v; git worktree add -q ../w; touch -d '1 year ago' .git/worktrees/*/*").ok()
		const prune = `git worktree prune; git -c gc.worktreePruneExpire=now gc -q; git commit -q --allow-empty -m x
			fails rm -r "$(git rev-parse --git-common-dir)/worktrees/v"; fails git worktree remove -f -f v`
		u.inside(prune + "; git worktree add -q /tmp/own; rm -r /tmp/own; git worktree prune").ok()
		u.inside(prune, "-C", "../w").ok()
		u.host("git -C ../v status -s; git -C ../w status -s; ls .git/worktrees; fails grep locked <(git worktree list)").ok().prints("v\nw\n")
	})
}

func TestAFormatThatCannotBeFilteredIsRefusedByName(t *testing.T) {
	withEachGit(t, func(u gitUser) {
		u.host("git init -q; secret db 1; save one; git config extensions.objectFormat blake9").ok()
		u.inside("fails grep -a CAN.RY <(inflated .git)", "--hide", "db").ok().tells(`the object format "blake9"`)
	})
}
