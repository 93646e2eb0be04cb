package config

// Shell holds the limits under "shell". Sizes are in bytes; a field is 0 where not given.
type Shell struct {
	MaxLine, MaxOutput, MaxValue int64
	MaxDepth, MaxJobs            int64
}

func (s *Shell) read(v value) {
	v.fields(keys{
		"max_line":   func(v value) { s.MaxLine = v.size() },
		"max_output": func(v value) { s.MaxOutput = v.size() },
		"max_value":  func(v value) { s.MaxValue = v.size() },
		"max_depth":  func(v value) { s.MaxDepth = v.count() },
		"max_jobs":   func(v value) { s.MaxJobs = v.count() },
	})
}
