package assembly

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// Looking returns the options for a use that changes nothing. A disk root that another use would
// make is shown as empty.
func (opts Options) Looking() Options {
	opts.OpenDisk = func(dir string) (afero.Fs, error) {
		switch backend, err := disk.Open(dir); {
		case errors.Is(err, fs.ErrNotExist):
			return unmadeRoot{ram.New(0)}, nil
		case err != nil:
			return nil, fmt.Errorf("%w: set config.root to a directory that you can use", err)
		default:
			return backend, nil
		}
	}
	return opts
}

type unmadeRoot struct{ *ram.FS }

func (unmadeRoot) Name() string { return "disk" }

// Check validates every profile, and reports what each of the session's rules matches now.
func (s *Session) Check() (*survey.Report, error) {
	w := s.workspace
	for _, profile := range slices.Sorted(maps.Keys(w.settings.File.Profiles)) {
		if _, err := w.NewSession(SessionOptions{Profile: profile}); err != nil {
			return nil, err
		}
	}
	return survey.Check(w.settings, s.view, w.Backends())
}

// A NetVerdict is what a connection would meet.
type NetVerdict struct {
	Outcome dispatcher.Outcome `json:"outcome"`
	Host    string             `json:"host"`
	Port    int                `json:"port"`
	Rule    string             `json:"rule,omitempty"`
	Reason  string             `json:"reason,omitempty"`
	// AllowedPorts lists other ports on which a refused host is allowed.
	AllowedPorts []int `json:"allowed_ports,omitempty"`
}

// ExplainNet puts a host, a host and port, or a URL to the rules. It fails only if target is none of them.
func (s *Session) ExplainNet(target string) (NetVerdict, error) {
	rules := s.Gate().Rules()
	d, err := rules.Judge(target)
	if err != nil {
		return NetVerdict{}, err
	}
	v := NetVerdict{Outcome: dispatcher.Allowed, Host: d.Host, Port: d.Port, Rule: d.Rule.String()}
	if d.Refusal != nil {
		v.Outcome, v.Rule, v.Reason = dispatcher.Denied, d.Refusal.Rule, d.Refusal.Reason
		v.AllowedPorts, _ = rules.Ports(d.Host)
	}
	return v, nil
}
