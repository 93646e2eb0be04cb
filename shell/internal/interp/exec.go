package interp

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// runText reads and runs text line by line. A syntax error ends the text, and if the text
// is the shell's whole script, the shell too.
func (sh *shell) runText(text string, opts tree.Options, script bool) {
	if script && sh.file != "" {
		sh.frames = []frame{{name: "main", file: sh.file}}
		defer func() { sh.frames = nil }()
	}
	opts.Depth = sh.runner.config.Limits.Depth
	ran := false
	for reader := tree.NewReader(text, opts); reader.More() && sh.jump.kind == noJump; {
		sh.poll()
		line, err := reader.Next(tree.Dialect{Aliases: sh.activeAliases(), PlainGlobs: !sh.opts.extglob})
		if syntaxErr, ok := errors.AsType[*tree.Error](err); ok {
			sh.lineNo = syntaxErr.Line
			sh.report(err)
			if sh.status = 2; script {
				sh.exit(2)
			}
			return
		}
		sh.mustRead(err)
		if sh.opts.verbose {
			_, _ = io.WriteString(sh.stderr(), strings.TrimSuffix(line.Text, "\n")+"\n")
		}
		ran = ran || len(line.Commands) > 0
		sh.runLine(line.Commands)
	}
	if !ran && !script {
		sh.status = 0
	}
}

func (sh *shell) activeAliases() map[string]string {
	if sh.opts.expandAliases {
		return sh.aliases
	}
	return nil
}

// runLine runs one line of a text. In a subshell, to abandon a line is to exit.
func (sh *shell) runLine(commands tree.List) {
	if sh.subshells == 0 {
		defer sh.stopAbandoning(sh.nesting)
	}
	sh.runList(commands)
}

func (sh *shell) runList(list tree.List) {
	for _, chain := range list {
		if sh.jump.kind != noJump || sh.opts.noexec {
			return
		}
		if chain.Background {
			sh.runInBackground(chain)
		} else {
			sh.runChain(chain)
		}
	}
}

func (sh *shell) runChain(chain *tree.Chain) {
	for i, pipeline := range chain.Pipelines {
		switch {
		case sh.jump.kind != noJump:
			return
		case i > 0 && pipeline.AfterOr == (sh.status == 0):
		case i < len(chain.Pipelines)-1 || pipeline.Negated:
			sh.asCondition(func() { sh.runPipeline(pipeline) })
		default:
			sh.runPipeline(pipeline)
		}
	}
}

// asCondition runs body with set -e and the ERR trap suspended.
func (sh *shell) asCondition(body func()) {
	sh.conditions++
	defer func() { sh.conditions-- }()
	body()
}

func (sh *shell) runPipeline(pipeline *tree.Pipeline) {
	if pipeline.Timed {
		defer sh.reportTime(time.Now(), pipeline.TimePOSIX)
	}
	_, trapped := sh.traps["ERR"]
	switch len(pipeline.Commands) {
	case 0:
		sh.status = 0
	case 1:
		if judged := sh.runCommand(pipeline.Commands[0]); judged {
			sh.pipeStatus = append(sh.pipeStatus[:0], sh.status)
			sh.checkFailure(trapped)
		}
	default:
		sh.runStages(pipeline.Commands)
		sh.checkFailure(trapped)
	}
	if pipeline.Negated && sh.jump.kind != returnJump {
		sh.status = statusOf(sh.status != 0)
	}
	sh.poll()
	sh.runSignalTraps()
}

// checkFailure runs the ERR trap and applies set -e.
func (sh *shell) checkFailure(trapped bool) {
	if sh.status == 0 || sh.conditions > 0 || sh.jump.kind != noJump {
		return
	}
	sh.poll()
	if trapped {
		sh.runTrap("ERR")
	}
	if sh.opts.errexit {
		sh.exit(sh.status)
	}
}

// runStages runs the commands of a pipeline side by side, each in a subshell.
func (sh *shell) runStages(commands []*tree.Command) {
	last := len(commands) - 1
	for _, command := range commands {
		if _, simple := command.Node.(*tree.Simple); simple {
			sh.moveTo(command)
			sh.runTrap("DEBUG")
		}
	}
	sh.reserveJobs(last)
	inThisShell := sh.opts.on("lastpipe")
	if inThisShell {
		sh.runner.epoch.Add(1)
	}
	statuses := make([]int, len(commands))
	var stages sync.WaitGroup
	defer stages.Wait()
	var input *stream.Stream
	for i, command := range commands[:last] {
		stage := sh.forkStage(input)
		reader, writer := stream.Pipe()
		stage.fds.replace(1, writer)
		input = reader
		stages.Go(func() {
			defer sh.line.jobs.Add(-1)
			statuses[i] = stage.runStage(command)
		})
	}
	if inThisShell {
		statuses[last] = sh.runWithInput(input, commands[last])
	} else {
		statuses[last] = sh.forkStage(input).runStage(commands[last])
	}
	stages.Wait()
	sh.status, sh.pipeStatus = statuses[last], statuses
	for _, status := range statuses {
		if status != 0 && sh.opts.pipefail {
			sh.status = status
		}
	}
}

func (sh *shell) forkStage(input *stream.Stream) *shell {
	stage := sh.fork(sh.ctx)
	if input != nil {
		stage.fds.replace(0, input)
	}
	return stage
}

func (sh *shell) runStage(command *tree.Command) int {
	return sh.finish(func() { sh.runWithoutFork(command) })
}

func (sh *shell) runWithInput(input *stream.Stream, command *tree.Command) int {
	var saved savedFds
	defer sh.restoreFds(&saved)
	sh.redirectFd(&saved, 0, input)
	sh.runCommand(command)
	return sh.status
}

func (sh *shell) moveTo(command *tree.Command) {
	sh.lineNo = command.Line
	if sh.nested = command.Origin != sh.line.id; !sh.nested {
		sh.place = command.Offset
	}
	if len(sh.runningTraps) == 0 {
		sh.command = command
	}
}

// runCommand runs a command. It reports whether set -e judges its status, which it does
// not for a compound command that only passes on that of a command within it.
func (sh *shell) runCommand(command *tree.Command) (judged bool) {
	sh.poll()
	sh.moveTo(command)
	defer sh.closeSubstitutions(len(sh.substFds))
	if simple, ok := command.Node.(*tree.Simple); ok {
		sh.runSimple(simple, command.Redirects)
		return true
	}
	sh.nest()
	defer sh.unnest()
	if command.Redirects == nil {
		return sh.runCompound(command)
	}
	judged = true
	sh.withRedirects(command.Redirects, func() { judged = sh.runCompound(command) })
	return judged
}
