package hostview

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

const (
	// hostVariables lead to the host's sockets, proxies and directories.
	hostVariables = ` SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY` +
		` DOCKER_HOST XDG_RUNTIME_DIR GIT_ASKPASS SSH_ASKPASS FTP_PROXY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_CACHE` +
		` NPM_CONFIG_USERCONFIG TMP TEMP BW_SESSION `
)

func filterEnv(environ []string) []string {
	var kept []string
	for _, pair := range environ {
		switch name, value, _ := strings.Cut(pair, "="); {
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && standin.IsSecretValue(value):
			kept = append(kept, name+"=") // Git fails if one of a numbered pair is missing.
		case name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_"):
			kept = append(kept, pair)
		case !standin.IsSecretName(name) && !standin.IsSecretValue(value) && !strings.Contains(hostVariables, " "+strings.ToUpper(name)+" "):
			kept = append(kept, pair)
		}
	}
	return kept
}
