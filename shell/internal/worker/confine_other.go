//go:build !linux

package worker

func dropAccess() error { return nil }
