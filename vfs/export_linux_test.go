package vfs

// Requests counts the kernel's requests so far, by name, such as "LOOKUP".
func (s *Server) Requests() map[string]uint64 { return s.conn.counts() }

// LimitPins sets how many pins the process may have before this mount's listings make no more.
func (s *Server) LimitPins(limit int64) {
	s.fs.files.mu.Lock()
	defer s.fs.files.mu.Unlock()
	s.fs.files.pinLimit = limit
}
