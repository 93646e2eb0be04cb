package sandbox

// CatchUp precedes all that enters the sandbox: a program, its input, a signal, bytes from the network.
// So nothing in there can learn of a change to the host's files and still see them as they were.
func (s *Sandbox) CatchUp() { s.server.CatchUp() }
