package dispatcher

import (
	"os"
	"strings"
	"weak"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// openPresumed opens a name at which the caller has just seen a regular file, without the look
// that comes before any other open. It serves only the case in which there is nothing to refuse,
// ask or record. For any other it returns nil, and the ordinary way then finds the answer.
func (v *View) openPresumed(name string, flag int) *handle {
	vol, inner := v.d.find(name)
	if vol == nil || !vol.exact || len(name) > maxPath || strings.IndexByte(name, 0) >= 0 || !isPlain(name) {
		return nil
	}
	if v.d.isWay(name) || v.hooked(policy.CallOpen) || vol.mayIgnoreCase(inner) {
		return nil
	}
	h := &handle{name: name, judgedBy: weak.Make(v.policy), flag: flag, askedFor: v.caller.PID, at: target{path: name, vol: vol, inner: inner, exists: true}}
	at := &h.at
	v.judge(at, false)
	if at.Hidden != nil || at.Waived || !at.Read.Allows() {
		return nil
	}
	if flag&accessFlags != os.O_RDONLY && (!at.Write.Allows() || v.mode(at) < mounts.Write) {
		return nil
	}
	if v.openExisting(h, flag) != nil { // an exact backend refuses a link anywhere on the way
		return nil
	}
	info, err := h.backend.Stat()
	if err != nil || !info.Mode().IsRegular() || mounts.AttrOf(info).Links != nil {
		_ = h.close() // nothing was done with it
		return nil
	}
	at.attr = vol.attr(info)
	return h
}
