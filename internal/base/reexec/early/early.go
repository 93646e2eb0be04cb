// Package early gives the second process of "run" and "sh" a head start. Only the command imports it.
//
// Initialising our libraries takes most of a short command's time, in both processes. Go initialises
// a package as soon as its imports allow, and this one needs nothing beyond os, so the two can do
// that side by side.
package early

import (
	"os"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

func init() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case "run":
		reexec.SandboxInit.StartAhead()
	case "sh":
		reexec.Worker.StartAhead()
	}
}
