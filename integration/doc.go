// Package integration tests the real binary, and real mounts, from outside.
//
// A Go test starts from newProject in fixture_test.go. A story that reads well as a terminal
// transcript goes in testdata/script; script_test.go says what it can use.
package integration
