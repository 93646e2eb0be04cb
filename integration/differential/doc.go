// Package differential makes seeded random file calls under random rules through every door: Go,
// the built-in shell and FUSE in both modes. A plain directory and a small reference matcher say
// what each call must give.
//
// A failure names its seed. To try more of them, or that one alone:
//
//	go test ./integration/differential -seeds 1000
//	go test ./integration/differential -seeds 1 -first 712 -steps
package differential
