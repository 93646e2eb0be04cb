//go:build !linux

package config

// machineMemory has nothing to bound on a system without a sandbox.
func machineMemory() int64 { return 0 }
