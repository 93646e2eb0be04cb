package command

import "strconv"

// Host is what commands may know of the machine. It is gathered before the worker
// loses sight of the host's files.
type Host struct {
	UID, GID uint32
	// Groups are the user's supplementary groups.
	Groups                []uint32
	UserNames, GroupNames map[uint32]string
	// These are the fields of uname(2).
	Sysname, Nodename, Release, Version, Machine string
	// Zone is the machine's time zone in TZif form, or empty for UTC.
	Zone []byte
}

// UserName returns the name of a user, or its number if it has none.
func (h *Host) UserName(uid uint32) string { return nameOrNumber(h.UserNames, uid) }

// GroupName returns the name of a group, or its number if it has none.
func (h *Host) GroupName(gid uint32) string { return nameOrNumber(h.GroupNames, gid) }

func nameOrNumber(names map[uint32]string, id uint32) string {
	if name, ok := names[id]; ok {
		return name
	}
	return strconv.FormatUint(uint64(id), 10)
}
