package gitconfig

import (
	"net/url"
	"slices"
	"strings"
)

// LocalRemotes returns the paths on this machine that settings give as remotes. A push to one runs its hooks.
// A path that is not absolute starts at the top of the working tree, or with "~" at somebody's HOME.
func LocalRemotes(settings []Setting) (paths []string) {
	for _, s := range settings {
		isDefined := func(other Setting) bool { return other.Key == Key{"remote", s.Value, "url"} }
		switch s.pattern() {
		case "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
			if slices.ContainsFunc(settings, isDefined) {
				continue
			}
		default:
			continue
		}
		if name := localPath(s.Value); name != "" && name != "." {
			paths = append(paths, name)
		}
	}
	return paths
}

// localPath returns "" for the address of another machine.
func localPath(address string) string {
	if rest, isFile := strings.CutPrefix(address, "file://"); isFile {
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		_, name, _ := strings.Cut(rest, "/") // git ignores the host
		return "/" + name
	}
	if host, _, found := strings.Cut(address, ":"); found && !strings.Contains(host, "/") {
		return ""
	}
	return address
}
