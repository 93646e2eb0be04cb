package system

import (
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const envOptions getopt.Spec = "+ i|ignore-environment 0|null u|unset= C|chdir= S|split-string="

func envCommand() command.Command {
	return job.Definition{
		Name: "env", Parse: parseEnv, Fatal: ownFailure, Run: env,
	}.Command()
}

// parseEnv splits the value of -S where that means no more than cutting at blanks.
func parseEnv(args []string) (getopt.Args, error) {
	a, err := envOptions.Parse(args)
	if err != nil || !a.Has("S") {
		return a, err
	}
	text := strings.Join(a.Values("S"), " ")
	if strings.ContainsAny(text, `'"\$#`) {
		return a, command.Lacksf("quotes, escapes, variables and comments in -S are not supported")
	}
	inner, err := envOptions.Parse(append(strings.Fields(text), a.Operands...))
	if inner.Has("S") {
		return a, command.Lacksf("-S within -S is not supported")
	}
	inner.Options = append(a.Options, inner.Options...)
	return inner, err
}

func env(j *job.Job) error {
	words, variables := j.Operands, append([]string{}, j.Env...)
	if len(words) > 0 && words[0] == "-" {
		words, variables = words[1:], variables[:0]
	}
	if j.Flags.Has("i") {
		variables = variables[:0]
	}
	named := func(name string) func(string) bool {
		return func(pair string) bool { return strings.HasPrefix(pair, name+"=") }
	}
	for _, name := range j.Flags.Values("u") {
		if name == "" || strings.Contains(name, "=") {
			return job.Fatalf("cannot unset %s: Invalid argument", job.Curly(name))
		}
		variables = slices.DeleteFunc(variables, named(name))
	}
	for ; len(words) > 0 && strings.Contains(words[0], "="); words = words[1:] {
		name, _, _ := strings.Cut(words[0], "=")
		if i := slices.IndexFunc(variables, named(name)); i >= 0 {
			variables[i] = words[0]
		} else {
			variables = append(variables, words[0])
		}
	}
	switch {
	case len(words) > 0 && j.Flags.Has("0"):
		return job.Usagef("cannot specify --null (-0) with command")
	case len(words) > 0:
		return runWith(j, words, variables)
	case j.Flags.Has("C"):
		return job.Usagef("must specify command with --chdir (-C)")
	}
	printVariables(j, variables)
	return nil
}

func runWith(j *job.Job, args, variables []string) error {
	child := j.Child(args...)
	child.Env = variables
	if dir, ok := j.Flags.Value("C"); ok {
		attr, err := j.FS.Stat(dir)
		if err == nil && !attr.Mode.IsDir() {
			err = syscall.ENOTDIR
		} else if err == nil {
			child.Dir, err = j.FS.Realpath(dir)
		}
		if err != nil {
			return job.Cannot(err, "cannot change directory to", dir)
		}
	}
	j.Status = j.Spawn(child)
	return nil
}

func printVariables(j *job.Job, variables []string) {
	for _, pair := range variables {
		j.Print(pair, j.Terminator("0"))
	}
}

func printenvCommand() command.Command {
	return job.Definition{Name: "printenv", Options: "+ 0|null", Fatal: 2, Run: func(j *job.Job) error {
		if len(j.Operands) == 0 {
			printVariables(j, j.Env)
		}
		for _, name := range j.Operands {
			if value, ok := j.LookupEnv(name); ok {
				j.Print(value, j.Terminator("0"))
			} else {
				j.Status = 1
			}
		}
		return nil
	}}.Command()
}
