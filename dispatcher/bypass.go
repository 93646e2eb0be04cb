package dispatcher

import "slices"

// A Bypass is directories that some programs reach without the dispatcher. Nothing is moved into one, where it could be
// read unjudged, nor out of one, where a program that has it open could go on changing it.
type Bypass interface {
	// Separates reports whether a rename or link has to fail with EXDEV. No change is made on the mount meanwhile.
	Separates(from, to string) bool
}

// AddBypass has moves by every view put to b, until remove is called.
func (v *View) AddBypass(b Bypass) (remove func()) {
	d := v.d
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bypasses = append(slices.Clip(d.bypasses), b)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.bypasses = slices.DeleteFunc(slices.Clone(d.bypasses), func(other Bypass) bool { return other == b })
	}
}

// BetweenChanges calls do while no change is under way on the mount that holds name.
//
// Preconditions: do makes no change through the dispatcher.
func (v *View) BetweenChanges(name string, do func()) {
	if vol, _ := v.d.find(name); vol != nil {
		vol.changes.Lock()
		defer vol.changes.Unlock()
	}
	do()
}

func (d *Dispatcher) separates(from, to string) bool {
	d.mu.Lock()
	all := d.bypasses
	d.mu.Unlock()
	return slices.ContainsFunc(all, func(b Bypass) bool { return b.Separates(from, to) })
}
