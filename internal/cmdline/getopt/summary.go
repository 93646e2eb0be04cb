package getopt

import "strings"

// Summary lists the options, one to a line, for --help.
func (s Spec) Summary() string {
	var b strings.Builder
	for entry := range strings.FieldsSeq(string(s)) {
		if entry == "+" || entry == "#" {
			continue
		}
		entry, takes := cutValueMark(entry)
		spellings := strings.Split(entry, "|")
		for i, spelling := range spellings {
			spellings[i] = "--"[:min(len(spelling), 2)] + spelling
		}
		b.WriteString("  " + strings.Join(spellings, ", "))
		switch takes {
		case '=':
			b.WriteString(" VALUE")
		case '?':
			b.WriteString("[=VALUE]")
		}
		b.WriteByte('\n')
	}
	return b.String()
}
