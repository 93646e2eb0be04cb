package analysis

import (
	"path"
	"slices"
	"strings"
)

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "mapper/", "md", "dm-"},
		func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}

// Secret says what kind of credentials a clean absolute path holds, or returns "".
func Secret(name string) string {
	switch base := path.Base(name); {
	case under(name, ".ssh") && !strings.HasSuffix(base, ".pub"):
		return "SSH keys or settings"
	case under(name, ".aws .gnupg .kube .docker .azure .config/gcloud .config/gh"),
		oneOf(base, ".netrc .git-credentials .pgpass .pypirc .credentials.json"):
		return "credentials"
	case oneOf(name, "/etc/shadow /etc/gshadow /etc/sudoers"):
		return "the system's accounts"
	}
	return ""
}

// Protected says why a change to a clean absolute path deserves a look, or returns "".
func Protected(name string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	switch base := path.Base(name); {
	case Secret(name) != "":
		return Secret(name)
	case oneOf(base, ".bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin .envrc"):
		return "a shell's start-up file"
	case under(name, ".git/hooks .husky"):
		return "git hooks"
	case under(name, ".git .config/git") || oneOf(base, ".gitconfig .gitmodules"):
		return "git's own files"
	case under(name, ".claude .codex .gemini .config/mirage-mount") || oneOf(base, ".claude.json .mcp.json mirage.yaml mirage.local.yaml"):
		return "an agent's settings"
	case under(name, ".vscode .idea .config/systemd .config/autostart") || oneOf(base, ".npmrc .ripgreprc"):
		return "settings that can start programs"
	case oneOf(top, "etc usr bin sbin lib lib64 boot sys proc dev") && !strings.HasPrefix(name, "/usr/src/") && !strings.HasPrefix(name, "/dev/shm/"):
		return "a file of the system"
	}
	return ""
}

// under reports whether the path is, or lies in, one of the directories, wherever that is.
func under(name, dirs string) bool {
	for dir := range strings.FieldsSeq(dirs) {
		if strings.Contains(name+"/", "/"+dir+"/") {
			return true
		}
	}
	return false
}
