package hostview

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"
)

// Command prepares one of the user's programs to run on the host. It starts outside the project, and
// neither it nor any program on its PATH is one that the sandbox could have written.
func (v *View) Command(ctx context.Context, argv ...string) (*exec.Cmd, error) {
	dirs, file := v.searchPath(), argv[0]
	if !path.IsAbs(file) {
		file = lookPath(dirs, file)
	}
	if !isProgram(file) {
		return nil, fmt.Errorf("there is no program %s outside the workspace: install it, or give its whole path", argv[0])
	}
	if _, target := v.trace(file); target == "" {
		return nil, fmt.Errorf("%s would run outside the sandbox, but can be changed from inside: move it out of the workspace", file)
	}
	cmd := exec.CommandContext(ctx, file, argv[1:]...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(dirs, ":"))
	return cmd, nil
}
