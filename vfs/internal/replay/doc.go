// Package replay makes file calls on a mount from a process of its own, for the server to recognise and
// not carry out. The server cannot make them itself: killed in the middle of one, it would wait for its
// own answer for good.
package replay
