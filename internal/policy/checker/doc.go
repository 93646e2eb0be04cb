// Package checker decides whether an agent's tool call may run, must be refused, or needs a
// person's word.
//
// A [Checker] holds the rules and the [Mode]. [Checker.Judge] takes these steps for each part of
// a [Call], which for a shell line is each command and each file that it names:
//
//  1. A built-in deny rule refuses it, in every mode.
//  2. The rules decide. Within a [Source] deny beats ask beats allow, and a higher source wins,
//     but nothing overrides a deny from [SourcePolicy].
//  3. What is dangerous, or is known only at run time, is asked about even if a rule allows it.
//  4. The mode settles the rest.
//
// A [Session] adds what depends on earlier calls: its own rules, the count of denials and what was
// learned from approvals. It also consults the [Classifier].
//
// A Checker is a policy on the hooks for lines, commands and requests. It takes no file calls.
package checker
