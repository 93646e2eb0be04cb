//go:build !linux

package worker

import "errors"

func dropAccess() error { return errors.New("only Linux can confine it") }
