package backend

import "errors"

// FlushFilesystem puts on the disk all that was written to the filesystem of a directory, where the system can.
func FlushFilesystem(string) error { return errors.ErrUnsupported }
