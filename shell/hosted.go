package shell

// hosted returns the built-in command of that name which runs in this process, because it
// needs what a worker lacks, or nil.
func (r *run) hosted(string) Command { return nil }
