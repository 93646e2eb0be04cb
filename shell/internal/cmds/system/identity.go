package system

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func unameCommand() command.Command {
	return job.Definition{
		Name:    "uname",
		Options: "a|all s|kernel-name n|nodename r|kernel-release v|kernel-version m|machine p|processor i|hardware-platform o|operating-system",
		Run:     uname,
	}.Command()
}

func uname(j *job.Job) error {
	const unknown = "unknown"
	if err := j.WantOperands(0, 0); err != nil {
		return err
	}
	h := j.Host
	var shown []string
	for _, field := range []struct{ option, value string }{
		{"s", h.Sysname}, {"n", h.Nodename}, {"r", h.Release}, {"v", h.Version}, {"m", h.Machine},
		{"p", unknown}, {"i", unknown}, {"o", strings.Replace(h.Sysname, "Linux", "GNU/Linux", 1)},
	} {
		if all := j.Flags.Has("a"); all && field.value != unknown || !all && j.Flags.Has(field.option) {
			shown = append(shown, field.value)
		}
	}
	j.Print(cmp.Or(strings.Join(shown, " "), h.Sysname), "\n")
	return nil
}

func hostnameCommand() command.Command {
	return job.Definition{Name: "hostname", Options: "s|short f|fqdn|long", Run: func(j *job.Job) error {
		if len(j.Operands) > 0 {
			return job.Fatalf("the host name cannot be changed from here")
		}
		name := j.Host.Nodename
		if j.Flags.Last("s", "f") == "s" {
			name, _, _ = strings.Cut(name, ".")
		}
		j.Print(name, "\n")
		return nil
	}}.Command()
}

func whoamiCommand() command.Command {
	return job.Definition{Name: "whoami", Run: func(j *job.Job) error {
		if err := j.WantOperands(0, 0); err != nil {
			return err
		}
		name, ok := j.Host.UserNames[j.Host.UID]
		if !ok {
			return job.Fatalf("cannot find name for user ID %d", j.Host.UID)
		}
		j.Print(name, "\n")
		return nil
	}}.Command()
}

func idCommand() command.Command {
	return job.Definition{Name: "id", Options: "a g|group G|groups n|name r|real u|user z|zero", Run: id}.Command()
}

func checkID(j *job.Job) error {
	only := j.Flags.Last("u", "g", "G")
	switch {
	case slices.ContainsFunc([]string{"u", "g", "G"}, func(other string) bool { return other != only && j.Flags.Has(other) }):
		return job.Fatalf(`cannot print "only" of more than one choice`)
	case only == "" && j.Flags.Has("n", "r"):
		return job.Fatalf("cannot print only names or real IDs in default format")
	case only == "" && j.Flags.Has("z"):
		return job.Fatalf("option --zero not permitted in default format")
	}
	for _, user := range j.Operands {
		if user != j.Host.UserName(j.Host.UID) && user != fmt.Sprint(j.Host.UID) {
			return job.Fatalf("%s: only the current user can be described", job.Curly(user))
		}
	}
	return nil
}

func id(j *job.Job) error {
	if err := checkID(j); err != nil {
		return err
	}
	h, only := j.Host, j.Flags.Last("u", "g", "G")
	show := func(names map[uint32]string, separator string, ids ...uint32) string {
		shown := make([]string, len(ids))
		for i, number := range ids {
			switch name := names[number]; {
			case name != "" && only == "":
				shown[i] = fmt.Sprintf("%d(%s)", number, name)
			case name != "" && j.Flags.Has("n"):
				shown[i] = name
			default:
				shown[i] = fmt.Sprint(number)
			}
		}
		return strings.Join(shown, separator)
	}
	user, group := show(h.UserNames, "", h.UID), show(h.GroupNames, "", h.GID)
	groups := append([]uint32{h.GID}, slices.DeleteFunc(slices.Clone(h.Groups), func(gid uint32) bool { return gid == h.GID })...)
	switch end := j.Terminator("z"); only {
	case "u":
		j.Print(user, end)
	case "g":
		j.Print(group, end)
	case "G":
		j.Print(show(h.GroupNames, strings.Replace(end, "\n", " ", 1), groups...), end)
	default:
		j.Printf("uid=%s gid=%s groups=%s\n", user, group, show(h.GroupNames, ",", groups...))
	}
	return nil
}
