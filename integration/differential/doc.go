// Package differential makes seeded random file calls under random rules through every door: Go,
// the built-in shell and FUSE in both modes. A plain directory and a small reference matcher say
// what each call must give.
//
// Some runs change doors from step to step, so that each cache must have heard of every change, and in some the host takes steps behind
// a mount's back. The reference allows a refusal, without demanding it, where a rule covers only a link's name or could cover something
// beneath a directory that moves. Another test needs no reference: two trees that differ only in what is hidden must give the same answers.
//
// A failure names its seed. To try more of them, or that one alone:
//
//	go test ./integration/differential -seeds 1000
//	go test ./integration/differential -seeds 1 -first 712 -steps
package differential
