package assembly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/shell"
)

// Looking returns the options for a use that changes nothing. A disk root that another use would
// make is shown as empty.
func (opts Options) Looking() Options {
	opts.NoStage = true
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
	w.mu.Lock()
	settings := w.source.settings
	w.mu.Unlock()
	if err := s.Validate(); err != nil {
		return nil, err
	}
	report, err := survey.Check(settings, s.view, w.Backends())
	if err != nil {
		return nil, err
	}
	report.Root, report.Notes = w.Root(), slices.Concat(report.Notes, s.waysAroundGit(), s.notesOnDirect())
	if p := settings.Permissions; p != nil {
		report.Tools = fmt.Sprintf("mode %s, %d rules", s.Permissions().Mode(), len(p.Rules))
	}
	switch now, err := w.reread(w.opts); {
	case err != nil:
		report.Notes = append(report.Notes, "the files cannot be reloaded as they are now: "+err.Error())
	case len(now.File.Differing(settings.File, config.Keys()...)) > 0:
		report.Notes = append(report.Notes, `the files have changed since they were read: run "mirage-mount reload"`)
	}
	return report, nil
}

// Validate compiles every profile.
func (s *Session) Validate() error {
	w := s.workspace
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, profile := range slices.Sorted(maps.Keys(w.source.settings.File.Profiles)) {
		if _, err := w.compile(w.source, profile); err != nil {
			return err
		}
	}
	return nil
}

// A LineVerdict is what a shell line would meet.
type LineVerdict struct {
	shell.Explanation
	Permissions *checker.Verdict `json:"permissions,omitempty"`
}

// ExplainLine runs nothing, and asks nobody.
func (s *Session) ExplainLine(ctx context.Context, line shell.Line) (v LineVerdict, err error) {
	if info, err := s.view.Quiet().Stat(line.Dir); err != nil || !info.IsDir() || s.workspace.settings.WholeTree {
		line.Dir = ""
	}
	v.Explanation, err = s.shell.Explain(ctx, line)
	v.Permissions = s.ExplainTool(permission.Call{Tool: permission.Bash, Resource: line.Text, Dir: cmp.Or(line.Dir, s.Dir())})
	return v, err
}

// A NetVerdict is what a connection would meet.
type NetVerdict struct {
	Outcome dispatcher.Outcome `json:"outcome"`
	Host    string             `json:"host"`
	Port    int                `json:"port"`
	// Request is the method and path, if a request was asked about.
	Request string `json:"request,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// AllowedPorts lists other ports on which a refused host is allowed.
	AllowedPorts []int `json:"allowed_ports,omitempty"`
	// Asks is set if run and sh would ask about it.
	Asks bool `json:"asks,omitempty"`
	// Limited says where the host's requests are listed, if only those pass.
	Limited string `json:"limited_by,omitempty"`
	// Credentials names the secrets that the host gets.
	Credentials []string `json:"credentials,omitempty"`
}

// ExplainNet puts a host, a host and port, or a URL to the rules, and with a method that request. It fails only
// if target is none of them.
func (s *Session) ExplainNet(method, target string) (NetVerdict, error) {
	p := s.seat.slot.Load()
	d, err := p.Network.Judge(target)
	if err != nil {
		return NetVerdict{}, err
	}
	v := NetVerdict{Outcome: dispatcher.Allowed, Host: d.Host, Port: d.Port, Rule: d.Rule.String()}
	host, _ := netrules.ParseHost(d.Host) // it is normalised
	if d.Refusal == nil {
		v.Limited, _ = p.Network.LimitsRequests(host, d.Port)
		v.Credentials = p.Secrets.Names(host, d.Port)
	} else {
		v.AllowedPorts, _ = p.Network.Ports(d.Host)
	}
	if method != "" {
		req, err := http.NewRequest(strings.ToUpper(method), target, nil)
		if err != nil || req.URL.Host == "" {
			return NetVerdict{}, errors.New("write a method and a whole URL, such as GET https://api.example.com/items")
		}
		v.Request = req.Method + " " + cmp.Or(req.URL.EscapedPath(), "/")
		rule, refusal := p.Network.JudgeRequest(host, d.Port, req)
		v.Rule, d.Refusal = cmp.Or(rule.String(), v.Rule), cmp.Or(d.Refusal, refusal)
	}
	if d.Refusal != nil {
		v.Outcome, v.Rule, v.Reason = dispatcher.Denied, d.Refusal.Rule, d.Refusal.Reason
		v.Asks = d.Askable
	}
	if answer, ok := s.answerOn(d); ok && answer.Outcome == approval.Allow {
		v = NetVerdict{Outcome: dispatcher.Allowed, Host: d.Host, Port: d.Port, Reason: "you allowed it for this session"}
	} else if ok {
		v.Reason, v.Asks = "you rejected it for this session", false
	}
	return v, nil
}

func (s *Session) answerOn(d netrules.Decision) (answer approval.Answer, ok bool) {
	for _, target := range []string{net.JoinHostPort(d.Host, strconv.Itoa(d.Port)), d.Host} {
		if answer, ok = s.workspace.asks.Standing(s.ID(), "network", policy.Question{Policy: netrules.Policy, Rule: target}); ok {
			break
		}
	}
	return answer, ok && d.Askable
}
