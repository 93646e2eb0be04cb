package command

import "fmt"

// Version answers --version with the program that the command follows, and returns the status.
func (p *Proc) Version(original string) int {
	return p.answer(fmt.Sprintf("%s (mirage-mount), compatible with %s\n", p.Args[0], original))
}

// Help answers --help with a usage line and the options, and returns the status.
func (p *Proc) Help(usage, options string) int { return p.answer(usage + "Options:\n" + options) }

func (p *Proc) answer(text string) int {
	if _, err := fmt.Fprint(p.Stdout, text); err != nil {
		return p.WriteError(1, err)
	}
	return 0
}
