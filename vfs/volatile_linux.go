package vfs

import (
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// In the cached mode a program opens a file without our knowing. If the host replaces it before the
// first read, that read fails, and through a mapping it is fatal. Opening every file that the kernel
// knows would cost too much, so we open those that are likely to be replaced, such as git's index.

// youth is how long after a change a file is thought likely to get another.
const youth = 10 * time.Second

// openIfYoung returns a file that has just changed, or nil, and the entry that goes with it.
func (r *request) openIfYoung(name string, e dispatcher.Entry) (*dispatcher.File, dispatcher.Entry) {
	if !r.plan.cached() || !e.Attr.Mode.IsRegular() || time.Since(e.Attr.Ctime) > youth {
		return nil, e
	}
	file, err := r.view.Hold(name, false)
	if err != nil {
		return nil, e
	}
	opened, err := file.Entry() // it may have been replaced once more
	if err != nil {
		file.Close()
		return nil, e
	}
	return file, opened
}

// offer gives a node the file, unless it has one.
func (t *heldFiles) offer(n *node, file *dispatcher.File) {
	if held, release := t.any(n); held != nil {
		release()
		file.Close()
		return
	}
	t.put(n, file)()
}

// settleIn follows a rename. A file that was written and then put in place is kept open for reading,
// where its writer would soon be closed.
func (r *request) settleIn(n *node) {
	if n == nil {
		return
	}
	writer, release := r.files.use(n, true)
	if writer == nil {
		return
	}
	release()
	if file, err := r.openNode(n, false); err == nil {
		r.files.put(n, file)()
	}
}
