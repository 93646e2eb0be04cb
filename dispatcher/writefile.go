package dispatcher

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"weak"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// WriteFile makes a file, or replaces its content. The open, the truncate and the write are all
// judged before the first is made, so a refusal leaves the file as it was, and a person is asked
// once, about this very content. If the file changes while they are asked, the error is ESTALE.
func (v *View) WriteFile(name string, data []byte, perm fs.FileMode) (err error) {
	v = v.current()
	defer blame(&err, "write", name)
	const flag = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	open, err := v.beginOpen(name, flag)
	if err != nil {
		return err
	}
	truncate := call{kind: policy.CallTruncate, at: open.at, write: true}
	write := call{kind: policy.CallWrite, at: open.at, write: true, data: data}
	h := &handle{name: name, judgedBy: weak.Make(v.policy), flag: flag, at: open.at}
	if open.creates {
		if err = v.admitTogether(data, &open, &write); err == nil {
			err = v.change(&open, func() error { return h.open(flag, perm) })
		}
	} else if err = v.admitTogether(data, &open, &truncate, &write); err == nil {
		err = v.change(&truncate, func() error { return h.open(flag&^os.O_CREATE, 0) })
	}
	if err == nil {
		err = (&File{h, v}).writeAdmitted(&write)
	}
	if err == nil && !open.creates {
		err = v.review(&open, result{})
	}
	return cmp.Or(err, h.close())
}

// admitTogether is admit for an open and the calls that will fill its file with data.
func (v *View) admitTogether(data []byte, open *call, rest ...*call) error {
	if err := v.checkRules(open); err != nil {
		return err
	}
	verdict := v.preVerdict(open)
	for _, c := range rest {
		if verdict.Refusal != nil {
			break
		}
		next := v.preVerdict(c)
		verdict.Refusal = next.Refusal
		for _, question := range next.Questions {
			verdict.Ask(question)
		}
	}
	if !verdict.Clear() {
		shown := v.stampOf(open.at)
		if refusal := v.policies().Settle(v.ctx, verdict, v.replacement(open, data)); refusal != nil {
			refusal.Scope = policy.OneOperand
			v.record(open, syscall.EACCES, refusal)
			return refusal
		}
		if v.stampOf(open.at) != shown {
			return syscall.ESTALE
		}
	}
	return v.checkMode(open)
}

// A stamp tells whether a file has changed. A missing file has the zero one.
type stamp struct{ size, modified int64 }

func (v *View) stampOf(at target) stamp {
	if at.vol == nil {
		return stamp{}
	}
	if cache, ok := at.vol.FS.(capability.Forgetter); ok {
		cache.Forget(at.inner)
	}
	info, err := v.Quiet().Stat(at.path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// replacement describes an open that will leave its file holding data.
func (v *View) replacement(open *call, data []byte) chain.Subject {
	about := v.subject(*open, policy.PreVFS)
	about.Digest = fmt.Sprintf("%x", sha256.Sum256(data))
	opening := about.Changes
	about.Changes = func() []policy.Change {
		changes := opening()
		if len(data) <= maxPreview {
			changes[0].After = append([]byte{}, data...)
		}
		return changes
	}
	return about
}

// writeAdmitted makes a write that has been judged, unless a rename has since moved the file.
func (f *File) writeAdmitted(c *call) (err error) {
	c.at.vol.changes.RLock()
	moved := f.path() != c.at.path
	if !moved {
		err = f.view.apply(c, func() error {
			_, err := f.backend.Write(c.data)
			return err
		})
	}
	c.at.vol.changes.RUnlock()
	if moved {
		_, err = f.Write(c.data)
	}
	if moved || err != nil {
		return err
	}
	return f.view.finish(c)
}
