package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
)

const dfFields = "source,fstype,itotal,iused,iavail,ipcent,size,used,avail,pcent,file,target"

func dfCommand() command.Command {
	return job.Definition{
		Name: "df", Options: "a|all B|block-size= h|human-readable si|H i|inodes k l|local m output? P|portability T|print-type",
		Run: df,
	}.Command()
}

// A mountUsage is one row of df.
type mountUsage struct {
	capability.Usage
	file, prefix string
}

func df(j *job.Job) error {
	scale, err := scaleOption(j, kibibytes, "h", "si", "k", "m", "B")
	if err != nil {
		return err
	}
	rows := mountsToShow(j)
	var columns []dfColumn
	for field := range strings.SplitSeq(chosenFields(j.Flags), ",") {
		column, ok := newDfColumn(j.Flags, field, scale)
		if !ok {
			return job.Usagef("option --output: field %s unknown", job.Curly(field))
		}
		for _, row := range rows {
			column.cells = append(column.cells, row.field(field, scale))
		}
		columns = append(columns, column)
	}
	for line := 0; len(rows) > 0 && line <= len(rows); line++ {
		var cells []string
		for _, c := range columns {
			cells = append(cells, c.padded(line))
		}
		j.Print(strings.TrimRight(strings.Join(cells, " "), " "), "\n")
	}
	return nil
}

func chosenFields(a getopt.Args) string {
	if a.Has("output") {
		return cmp.Or(strings.Join(a.Values("output"), ","), dfFields)
	}
	fields := "source,"
	if a.Has("T") {
		fields += "fstype,"
	}
	if a.Has("i") {
		return fields + "itotal,iused,iavail,ipcent,target"
	}
	return fields + "size,used,avail,pcent,target"
}

func mountsToShow(j *job.Job) []mountUsage {
	var rows []mountUsage
	for _, name := range j.Operands {
		if usage, prefix, err := j.FS.Statfs(name); err != nil {
			failOn(j, name, err)
		} else {
			rows = append(rows, mountUsage{usage, name, prefix})
		}
	}
	if len(j.Operands) > 0 {
		return rows
	}
	// Commands have no list of mounts, so show those that are in plain sight.
	names := []string{".", "/"}
	top, _ := j.FS.ReadDir("/")
	for _, e := range top {
		names = append(names, "/"+e.Name)
	}
	for _, name := range names {
		usage, prefix, err := j.FS.Statfs(name)
		if err == nil && !slices.ContainsFunc(rows, func(row mountUsage) bool { return row.prefix == prefix }) {
			rows = append(rows, mountUsage{usage, "-", prefix})
		}
	}
	return rows
}

func (m mountUsage) field(name string, scale units.Scale) string {
	total, free, available, unit := m.Blocks, m.FreeBlocks, m.Available, m.BlockSize
	if rest, ok := strings.CutPrefix(name, "i"); ok {
		name, total, free, available, unit = rest, m.Files, m.FreeFiles, m.FreeFiles, 1
		if !scale.Human {
			scale = units.Scale{Unit: 1}
		}
	}
	switch used := int64(total - free); name {
	case "size", "total":
		return scale.Format(int64(total) * unit)
	case "used":
		return scale.Format(used * unit)
	case "avail":
		return scale.Format(int64(available) * unit)
	case "pcent":
		if usable := used + int64(available); usable > 0 {
			return fmt.Sprintf("%d%%", units.Blocks(used*100, usable))
		}
		return "-"
	case "file":
		return m.file
	case "target":
		return m.prefix
	}
	return fileSystemName
}

type dfColumn struct {
	cells []string // the heading comes first
	least int      // the least width; negative to align left
}

func newDfColumn(a getopt.Args, field string, scale units.Scale) (dfColumn, bool) {
	unit := strings.Replace(units.Scale{Unit: 1024, Human: true}.Format(scale.Unit), ".0", "", 1)
	if scale.Unit < 1024 {
		unit += "B"
	}
	size, available, percent := unit+"-blocks", "Available", "Use%"
	switch {
	case scale.Human:
		size, available = "Size", "Avail"
	case a.Has("output"):
		available = "Avail"
	case a.Has("P"):
		size, percent = fmt.Sprintf("%d-blocks", scale.Unit), "Capacity"
	}
	i := slices.Index(strings.Split(dfFields, ","), field)
	if i < 0 {
		return dfColumn{}, false
	}
	headings := []string{"Filesystem", "Type", "Inodes", "IUsed", "IFree", "IUse%", size, "Used", available, percent, "File", "Mounted on"}
	return dfColumn{[]string{headings[i]}, [...]int{-14, -4, 5, 5, 5, 4, 5, 5, 5, 4, -1, -1}[i]}, true
}

func (c dfColumn) padded(line int) string {
	size := max(c.least, -c.least)
	for _, text := range c.cells {
		size = max(size, len(text))
	}
	return fmt.Sprintf("%*s", size*cmp.Compare(c.least, 0), c.cells[line])
}
