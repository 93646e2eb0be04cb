package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// A target is where to connect and with what, once the user's ssh_config has had its say.
type target struct {
	user, address string
	// keyName is the address under which the host's key is on record.
	keyName                              string
	knownHosts, identities, certificates []string
	agent                                string
	// identitiesOnly leaves out the agent's keys that no identity file names.
	identitiesOnly bool
}

// settings holds each keyword of ssh_config, in lower case, with its values.
type settings map[string][]string

func (c settings) one(keyword string) string {
	if len(c[keyword]) == 0 {
		return ""
	}
	return c[keyword][0]
}

// target gives the mount's own options precedence, as ssh does those of its command line.
func (s *store) target() (target, error) {
	o, account := s.opts, new(user.User)
	if me, err := user.Current(); err == nil {
		account = me
	}
	c, err := s.readConfig()
	if err != nil {
		return target{}, err
	}
	for _, keyword := range []string{"ProxyJump", "ProxyCommand"} {
		if c.one(strings.ToLower(keyword)) != "" {
			return target{}, remote.Failf(syscall.EIO,
				"%s: %s in %s is not supported: forward a port with ssh -L, or set ssh_config to none", s.label, keyword, o.Config)
		}
	}
	host, port := cmp.Or(c.one("hostname"), o.HostName, o.Host), cmp.Or(c.one("port"), strconv.Itoa(cmp.Or(o.Port, 22)))
	t := target{
		user: cmp.Or(c.one("user"), o.User, account.Username), address: net.JoinHostPort(host, port),
		agent: o.AgentSocket, identitiesOnly: c.one("identitiesonly") == "yes",
	}
	if t.keyName = t.address; c.one("hostkeyalias") != "" {
		t.keyName = net.JoinHostPort(c.one("hostkeyalias"), "22") // the port that a record leaves out
	}
	tokens := strings.NewReplacer("%%", "%", "%d", o.Home, "%h", host, "%n", o.Host, "%p", port, "%r", t.user, "%u", account.Username)
	files := func(names ...string) (paths []string) {
		for _, name := range names {
			if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
				name = "%d/" + rest
			}
			paths = append(paths, tokens.Replace(os.ExpandEnv(name)))
		}
		return paths
	}
	t.identities, t.certificates = files(c["identityfile"]...), files(c["certificatefile"]...)
	switch agent := c.one("identityagent"); agent {
	case "", "SSH_AUTH_SOCK":
	case "none":
		t.agent = ""
	default:
		t.agent = files(agent)[0]
	}
	// Here ssh has put the account's home for "~", which need not be $HOME.
	own := strings.ReplaceAll(c.one("userknownhostsfile"), account.HomeDir+"/.ssh/", "~/.ssh/")
	if t.knownHosts = []string{o.KnownHosts}; o.KnownHosts == "" {
		t.knownHosts = files(strings.Fields(cmp.Or(own, "~/.ssh/known_hosts") + " " + c.one("globalknownhostsfile"))...)
	}
	return t, nil
}

// readConfig has ssh itself work out Host, Match and Include. It connects to nothing.
func (s *store) readConfig() (settings, error) {
	o := s.opts
	if _, err := os.Stat(o.Config); errors.Is(err, fs.ErrNotExist) {
		return settings{}, nil
	}
	args := []string{"-G", "-T", "-F", o.Config}
	if o.User != "" {
		args = append(args, "-l", o.User)
	}
	if o.Port != 0 {
		args = append(args, "-p", strconv.Itoa(o.Port))
	}
	if o.HostName != "" {
		args = append(args, "-o", "HostName="+o.HostName)
	}
	ctx, cancel := context.WithTimeout(context.Background(), remote.Timeout(o.RemoteOptions))
	defer cancel()
	var complaint bytes.Buffer
	program := exec.CommandContext(ctx, "ssh", append(args, "--", o.Host)...)
	program.Dir, program.Stderr, program.WaitDelay = "/", &complaint, time.Second // a Match exec must not run in the project
	out, err := program.Output()
	if err != nil {
		why, _, _ := strings.Cut(complaint.String(), "\n")
		return nil, remote.Failf(syscall.EIO, "%s: ssh cannot read %s: %s: mend that, or set ssh_config to none",
			s.label, o.Config, cmp.Or(strings.TrimSpace(why), err.Error()))
	}
	c := settings{}
	for line := range strings.Lines(string(out)) {
		keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		c[keyword] = append(c[keyword], value)
	}
	return c, nil
}
