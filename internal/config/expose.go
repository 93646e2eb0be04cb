package config

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// An Exposure is a path of the host to show in the workspace.
type Exposure struct {
	Path string
	Mode mounts.Mode
	// ReadOnly is set for rx, which is the mode Exec without writing.
	ReadOnly bool
	Source   string
	// Optional is set for one of the user's defaults, which not every project or machine has a use for.
	Optional bool
}

// ParseExposure reads PATH, or PATH:MODE. What is read-only may be executed if the mode is rx.
func ParseExposure(text, source string) Exposure {
	e := Exposure{Path: text, Mode: mounts.Read, Source: source}
	i := strings.LastIndexByte(text, ':')
	if i < 0 {
		return e
	}
	switch mode, err := mounts.ParseMode(text[i+1:]); {
	case text[i+1:] == "ro":
		e.Path = text[:i]
	case text[i+1:] == "rx":
		e.Path, e.Mode, e.ReadOnly = text[:i], mounts.Exec, true
	case err == nil:
		e.Path, e.Mode = text[:i], mode
	}
	return e
}

func (f *File) readExpose(v value) {
	for _, item := range v.list() {
		entry := item.entry()
		e := ParseExposure(entry.Text, entry.Source)
		e.Path, e.Optional = item.onThisMachine(e.Path), v.doc.Dir != v.doc.project()
		f.Expose = append(f.Expose, e)
	}
}
