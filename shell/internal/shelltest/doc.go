// Package shelltest runs tables of shell lines on our shell and on real bash.
//
// A table is a file testdata/*.rows. Its author writes files and lines; "go test
// -update" fills in what bash and the GNU tools make of them.
//
//	# A comment.
//	@file src/a.txt
//	| one
//	| two
//
//	$ head -n1 src/a.txt missing
//	| ==> src/a.txt <==
//	| one
//	! head: cannot open 'missing' for reading: No such file or directory
//	? 1
//
// "$" starts a row and ">" continues its text. "|" is a line of standard output or
// of a file, "!" one of standard error, and "?" the exit status. With a quoted
// string right after the mark, as in |"a\x00b", the bytes are exactly those of the
// Go literal, and no newline is added.
//
// Every row starts in a fresh /test/row, which is also HOME, with an empty
// /test/tmp as TMPDIR, empty input, umask 022, LC_ALL=C.UTF-8 and TZ=UTC. To check
// what a line did to files, print them in the same line.
//
// These directives hold for all the rows that follow:
//
//	@file PATH          a file, with the "|" lines below it; parents are implied
//	@dir PATH           a directory
//	@link PATH TARGET   a symbolic link
//	@mode PATH 755      permissions
//	@mtime PATH 2020-01-02T03:04:05Z
//	@reset              forget the files so far
//	@stderr off|on      whether standard error is compared; it starts on
//
// A path may be a quoted Go string. These directives mark the next row only:
//
//	@unordered          compare sorted lines, for output in directory order
//	@differs REASON     we differ on purpose: write the result by hand; bash never runs it
//
// A row that calls one of our commands for which this machine has no real program is
// not confirmed, and -update leaves it as it is.
package shelltest
