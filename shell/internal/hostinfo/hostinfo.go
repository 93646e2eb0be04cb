// Package hostinfo gathers the few facts about the machine that built-in commands print.
package hostinfo

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Read asks the host. What cannot be read is left empty: owners then show as numbers,
// and times in UTC.
func Read() *command.Host {
	host := &command.Host{
		UID: uint32(os.Getuid()), GID: uint32(os.Getgid()),
		UserNames: readNames("/etc/passwd"), GroupNames: readNames("/etc/group"),
	}
	host.Zone, _ = os.ReadFile("/etc/localtime")
	groups, _ := os.Getgroups()
	for _, gid := range groups {
		host.Groups = append(host.Groups, uint32(gid))
	}
	// Accounts from a directory service are not in the files.
	if name := os.Getenv("USER"); name != "" && host.UserNames[host.UID] == "" {
		host.UserNames[host.UID] = name
	}
	var uts unix.Utsname
	if unix.Uname(&uts) == nil {
		text := unix.ByteSliceToString
		host.Sysname, host.Nodename, host.Machine = text(uts.Sysname[:]), text(uts.Nodename[:]), text(uts.Machine[:])
		host.Release, host.Version = text(uts.Release[:]), text(uts.Version[:])
	}
	return host
}

// readNames reads lines of the form name:password:id. The first name of an id wins.
func readNames(file string) map[uint32]string {
	names := map[uint32]string{}
	data, _ := os.ReadFile(file)
	for line := range strings.Lines(string(data)) {
		fields := strings.SplitN(line, ":", 4)
		if len(fields) < 4 {
			continue
		}
		if id, err := strconv.ParseUint(fields[2], 10, 32); err == nil && names[uint32(id)] == "" {
			names[uint32(id)] = fields[0]
		}
	}
	return names
}
