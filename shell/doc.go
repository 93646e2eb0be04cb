// Package shell runs an agent's lines as bash would, and judges every line, command,
// variable write and file call on the way.
//
// A [Shell] keeps worker processes, in which the interpreter and the built-in commands run
// with capped memory and no access of their own. This process keeps the policy, the files and
// each [Session]'s state, and trusts nothing that a worker sends. So a line that runs away
// costs that line only. A worker is this same binary started again; importing the package
// is all that it takes, but the init functions of other packages may run in it too.
//
// A line passes these checks, in order:
//
//  1. the rules, on each command whose words are all literal, and then PreExecute;
//  2. for each command, once it is expanded: the rules, PreCommand, and at its end PostCommand;
//  3. for each variable write PreSession and PostSession, and for each file call the dispatcher;
//  4. PostExecute and the output limits.
//
// A check that no rule or hook takes costs nothing. Sessions run side by side, and the lines
// of one session in turn, so a hook or a [Command] must not run a line in the session that
// called it.
//
// Lines run in a worker since Go cannot recover from running out of memory, and one word can ask for all of it. They are parsed by
// mvdan's syntax, but not run by its interp, which opens redirections before a command can be judged, has no hook on variable writes,
// touches the host in places and lacks descriptors above 2.
package shell
