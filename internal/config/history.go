package config

// History is the value of "history": how many runs that changed anything are kept, and in how many bytes.
type History struct {
	Runs int
	Size int64
}

// KeptHistory returns the file's limits, or the default ones.
func (f *File) KeptHistory() History {
	if f.History != nil {
		return *f.History
	}
	return History{Runs: 50, Size: 2 << 30}
}

func (f *File) readHistory(v value) {
	h := f.KeptHistory()
	if v.kind == kindMap || v.absent() {
		v.fields(keys{"runs": func(v value) { h.Runs = int(v.count()) }, "size": func(v value) { h.Size = v.room() }})
	} else if !v.boolean() {
		h.Runs = 0
	}
	f.History = &h
}
