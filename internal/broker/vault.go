package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

const (
	// maxSource bounds a file or a command's output, and maxSecret the value in it.
	maxSource = 1 << 20
	maxSecret = 16 << 10
	// commandTimeout leaves a person the time to unlock a key.
	commandTimeout = 2 * time.Minute
)

// A Host prepares the user's programs to run outside the sandbox.
type Host interface {
	// Command fails if the program is missing, or is one that the sandbox could have written.
	Command(ctx context.Context, argv ...string) (*exec.Cmd, error)
}

// A Vault reads a workspace's secrets. An earlier stand-in stands for the new value when they are read
// again, so programs that are running go on working.
type Vault struct {
	Host Host
	// Sealed is set for a workspace that is only looked at. No value is read then, and no command run.
	Sealed bool

	Maker *standin.Maker

	mu sync.Mutex
	// values has those that each name has had.
	values map[string][]string
}

// Read returns the secrets. Any error is a *config.Error, and quotes no value.
func (v *Vault) Read(list []config.Secret) (set standin.Set, err error) {
	for _, s := range list {
		secret := standin.Secret{Name: s.Name, Grants: true}
		if secret.Hosts, err = netrules.CompileHosts(Rules(s.Hosts)...); err != nil {
			return nil, &config.Error{Err: err}
		}
		if !v.Sealed {
			value, err := v.value(s)
			if err != nil {
				return nil, config.Errorf(s.Source, "cannot use %s: %w", s.Name, err)
			}
			versions := v.versions(s.Name, value)
			secret.Variable, secret.Versions = v.Maker.For(value), func() []standin.Version { return versions }
		}
		set = append(set, secret)
	}
	return set, nil
}

// Rules returns entries of the configuration as network rules.
func Rules(entries []config.Entry) []netrules.Rule {
	rules := make([]netrules.Rule, len(entries))
	for i, entry := range entries {
		rules[i] = netrules.Rule{Pattern: entry.Text, Source: entry.Source}
	}
	return rules
}

func (v *Vault) versions(name, current string) (versions []standin.Version) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.values == nil {
		v.values = map[string][]string{}
	}
	if !slices.Contains(v.values[name], current) {
		v.values[name] = append(v.values[name], current)
	}
	for _, value := range v.values[name] {
		versions = append(versions, standin.Version{Real: value, StandIn: v.Maker.For(value), Current: current})
	}
	return versions
}

func (v *Vault) value(s config.Secret) (value string, err error) {
	switch {
	case s.Dotenv != "":
		value, err = fromDotenv(s.Dotenv, s.Name)
	case s.File != "":
		value, err = readText(s.File)
	case s.Command != nil:
		value, err = v.fromCommand(s.Command)
	default:
		value, err = fromEnvironment(s.Name)
	}
	if err != nil {
		return "", err
	}
	value = strings.TrimSpace(value)
	return value, CheckValue(value)
}

// CheckValue fails unless a value can have a stand-in, and go in a header.
func CheckValue(value string) error {
	switch {
	case value == "":
		return errors.New("its value is empty: give it one, or drop the credential")
	case len(value) < standin.MinLength:
		return fmt.Errorf("its value has under %d characters, too few to tell from other text in a reply: pass it with --env", standin.MinLength)
	case len(value) > maxSecret:
		return fmt.Errorf("its value has over %d bytes, too many for a header: is it the right one?", maxSecret)
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("its value has several lines or a control character, which no header can hold: give only the token")
	}
	return nil
}

func fromEnvironment(name string) (string, error) {
	value, isSet := os.LookupEnv(name)
	if !isSet {
		return "", errors.New(`the variable is not set: export it, or say with "from" where it is`)
	}
	return value, nil
}

func readText(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSource+1))
	if len(data) > maxSource {
		return "", fmt.Errorf("%s has over %d bytes: is it the right file?", name, maxSource)
	}
	return dotenv.Decode(data), err
}

func fromDotenv(file, name string) (string, error) {
	text, err := readText(file)
	if err != nil {
		return "", err
	}
	value, ok := dotenv.Lookup(dotenv.Parse(text), name)
	if !ok {
		return "", fmt.Errorf("%s has no line that sets it: add %s=VALUE, or mend that line's quotes", file, name)
	}
	if value.Quote != '\'' && strings.Contains(value.Text, "${") {
		return "", fmt.Errorf("in %s it is made from other variables, which are not filled in: write the value itself", file)
	}
	return value.Meaning(), nil
}

// fromCommand takes the first line, since password managers print notes beneath it.
func (v *Vault) fromCommand(argv []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd, err := v.Host.Command(ctx, argv...)
	if err != nil {
		return "", err
	}
	var output boundedBuffer
	cmd.Stdout, cmd.Stderr = &output, os.Stderr
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) { // an agent that it started may keep the pipe
		return "", fmt.Errorf("%s failed (%w): run it yourself to see why", argv[0], err)
	}
	line, _, _ := strings.Cut(strings.TrimSpace(dotenv.Decode(output.data.Bytes())), "\n")
	return line, nil
}

type boundedBuffer struct{ data bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxSource {
		return 0, errors.New("it prints too much")
	}
	return b.data.Write(p)
}
