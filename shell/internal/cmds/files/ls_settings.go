package files

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
)

// lsSettings is what the options of ls come to. The strings are the values of the long options.
type lsSettings struct {
	format, order, clock, indicators, quoting, color string
	dots                                             string // "a", "A" or ""
	ignored                                          []string
	mask                                             bool // show what cannot be printed as "?"
	width, tab                                       int
	sizeScale, blockScale                            units.Scale
	// oldTime and recentTime are the formats of a long listing.
	oldTime, recentTime string
}

// spelledOut returns the long option and value that a short option stands for.
func spelledOut(o getopt.Option) (name, value string) {
	for entry := range strings.FieldsSeq("l:format=long g:format=long o:format=long n:format=long full-time:format=long " +
		"1:format=single-column zero:format=single-column C:format=vertical x:format=across m:format=commas " +
		"t:sort=time S:sort=size U:sort=none f:sort=none X:sort=extension v:sort=version u:time=atime c:time=ctime " +
		"F:indicator-style=classify p:indicator-style=slash file-type:indicator-style=file-type " +
		"N:quoting-style=literal Q:quoting-style=c b:quoting-style=escape") {
		if long, ok := strings.CutPrefix(entry, o.Name+":"); ok {
			name, value, _ = strings.Cut(long, "=")
			return name, value
		}
	}
	return o.Name, o.Value
}

func readLsSettings(j *job.Job) (lsSettings, error) {
	s := lsSettings{format: "single-column", indicators: "none", quoting: "literal", width: 80, tab: 8}
	if columns, err := strconv.Atoi(j.Getenv("COLUMNS")); err == nil && columns >= 0 {
		s.width = columns
	}
	if j.Terminal[1] {
		s.format, s.quoting, s.mask = "vertical", "shell-escape", true
	}
	for _, o := range j.Flags.Options {
		if err := s.set(o, j.Terminal[1]); err != nil {
			return s, err
		}
	}
	if s.order == "" && s.clock != "" && s.format != "long" {
		s.order = "time"
	}
	if term := j.Getenv("TERM"); term == "" || term == "dumb" {
		s.color = ""
	}
	if s.color == "always" {
		s.tab = 0
	}
	if s.ignored = j.Flags.Values("I"); s.dots == "" {
		s.ignored = append(s.ignored, j.Flags.Values("hide")...)
	}
	if j.Flags.Has("B") {
		s.ignored = append(s.ignored, "*~", ".*~")
	}
	var err error
	if s.sizeScale, err = scaleOption(j, units.Scale{Unit: 1}, "h", "si", "block-size"); err != nil {
		return s, err
	}
	if s.blockScale = kibibytes; j.Flags.Has("h", "si", "block-size") {
		s.blockScale = s.sizeScale
	}
	return s, s.setTimeStyle(j)
}

func (s *lsSettings) set(o getopt.Option, terminal bool) error {
	name, value := spelledOut(o)
	var err error
	choose := func(choices string) (choice string) {
		choice, err = job.Choose("--"+name, value, choices)
		return choice
	}
	when := func() string {
		value = cmp.Or(value, "always")
		choice := choose("always|yes|force never|no|none auto|tty|if-tty")
		if choice == "auto" && terminal {
			return "always"
		}
		return choice
	}
	switch name {
	case "format":
		if s.format != "long" || o.Name != "1" && o.Name != "zero" {
			s.format = strings.NewReplacer("verbose", "long", "horizontal", "across").Replace(
				choose("verbose|long commas horizontal|across vertical single-column"))
		}
	case "sort":
		s.order = choose("none time size extension version width")
	case "time":
		s.clock = choose("atime|access|use ctime|status mtime|modification")
	case "indicator-style":
		s.indicators = choose("none slash file-type classify")
	case "quoting-style":
		s.quoting = choose("literal shell shell-always shell-escape shell-escape-always c escape locale")
	case "classify":
		if when() == "always" {
			s.indicators = name
		}
	case "color":
		s.color = when()
	case "q", "show-control-chars":
		s.mask = name == "q"
	case "w":
		s.width, err = parseCount(value, "invalid line width: %s")
	case "T":
		s.tab, err = parseCount(value, "invalid tab size: %s")
	}
	switch o.Name {
	case "a", "f":
		s.dots = "a"
	case "A":
		s.dots = "A"
	}
	return err
}

// parseCount reads a number that is not negative. The complaint takes the quoted text.
func parseCount(text, complaint string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, job.Fatalf(complaint, job.Curly(text))
	}
	return n, nil
}

func (s *lsSettings) setTimeStyle(j *job.Job) error {
	style, _ := j.Flags.Value("time-style")
	if j.Flags.Last("time-style", "full-time") == "full-time" {
		style = "full-iso"
	}
	if s.format == "long" {
		style = cmp.Or(style, j.Getenv("TIME_STYLE"))
	}
	if format, ok := strings.CutPrefix(style, "+"); ok {
		if s.oldTime, s.recentTime, ok = strings.Cut(format, "\n"); !ok {
			s.recentTime = format
		}
		return nil
	}
	style, err := job.Choose("time style", cmp.Or(strings.TrimPrefix(style, "posix-"), "locale"), "full-iso long-iso iso locale")
	switch style {
	case "full-iso":
		s.oldTime, s.recentTime = datetime.FullISO, datetime.FullISO
	case "long-iso":
		s.oldTime, s.recentTime = "%F %R", "%F %R"
	case "iso":
		s.oldTime, s.recentTime = "%F ", "%m-%d %R"
	default:
		s.oldTime, s.recentTime = "%b %e  %Y", "%b %e %R"
	}
	return err
}
