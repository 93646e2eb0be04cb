package vfs

// Requests counts the kernel's requests so far, by name, such as "LOOKUP".
func (s *Server) Requests() map[string]uint64 { return s.conn.counts() }
