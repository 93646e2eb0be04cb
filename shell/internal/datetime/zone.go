// Package datetime reads and writes times as GNU date does.
package datetime

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the worker cannot read the host's zone files

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Zone returns the time zone of a command: that of TZ, or else the machine's.
func Zone(p *command.Proc) *time.Location {
	if name, ok := p.LookupEnv("TZ"); ok {
		return namedZone(name)
	}
	if p.Host == nil { // the command runs outside the worker, where the machine can be asked
		return time.Local
	}
	if zone, err := time.LoadLocationFromTZData("Local", p.Host.Zone); err == nil {
		return zone
	}
	return time.UTC
}

// namedZone reads a name such as Europe/Oslo, or a POSIX rule such as EST5EDT.
func namedZone(name string) *time.Location {
	name = strings.TrimPrefix(name, ":")
	if name == "" || name == "UTC" {
		return time.UTC
	}
	if zone, err := time.LoadLocation(name); err == nil && name != "Local" {
		return zone
	}
	if zone, err := time.LoadLocationFromTZData(name, ruleAsZoneFile(name)); err == nil {
		return zone
	}
	return time.UTC
}

// ruleAsZoneFile wraps a POSIX rule in a TZif file with no transitions, which is the only
// way to hand one to package time. A bad rule gives UTC under its first word, as in libc.
func ruleAsZoneFile(rule string) []byte {
	abbreviation, _ := cutWhile(rule, isLetter)
	block := append([]byte("TZif2"), make([]byte, 15+4*4)...)
	block = binary.BigEndian.AppendUint32(block, 1) // one kind of local time
	block = binary.BigEndian.AppendUint32(block, uint32(len(abbreviation)+1))
	block = append(block, make([]byte, 6)...)
	block = append(block, abbreviation+"\x00"...)
	return slices.Concat(block, block, []byte("\n"+rule+"\n"))
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func cutWhile(text string, fits func(byte) bool) (head, rest string) {
	n := 0
	for n < len(text) && fits(text[n]) {
		n++
	}
	return text[:n], text[n:]
}
