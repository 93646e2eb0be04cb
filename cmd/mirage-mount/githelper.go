package main

import (
	"os"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/internal/broker/remotes"
)

// helpGit does the work of a name that this program has in a sandbox, if it was called by one.
func helpGit(args []string) (called bool, err error) {
	switch filepath.Base(args[0]) {
	case remotes.SignerName:
		return true, remotes.Sign(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case remotes.HelperName:
		return true, remotes.Help(append(args, "")[1], os.Stdin, os.Stdout)
	}
	return false, nil
}
