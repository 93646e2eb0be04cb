package assembly

import (
	"cmp"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// Asks returns the queue in which the workspace's asks await their answers.
func (w *Workspace) Asks() *approval.Queue { return w.asks }

func (w *Workspace) openAsks(wait time.Duration, recorder policy.Recorder) {
	configured := w.settings.File.Asks
	opts := approval.Options{Wait: cmp.Or(wait, configured.Wait), Recorder: recorder}
	if w.settings.LocalPath() != "" {
		opts.Saver = saver{w}
	}
	w.asks = approval.NewQueue(opts)
	switch hook := configured.Webhook; {
	case hook == nil:
	case hook.Decides:
		w.asks.Handlers.AddDecider("webhook", approval.Webhook(hook.URL, hook.Header))
	default:
		w.asks.Handlers.AddObserver("webhook", approval.Webhook(hook.URL, hook.Header))
	}
}
