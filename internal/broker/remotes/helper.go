package remotes

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// ask returns the supervisor's answer, and the connection, which the caller closes.
func ask(r request, body func(io.Writer) error) (_ string, _ io.Closer, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: Socket, Net: "unix"})
	if err != nil {
		return "", io.NopCloser(nil), errors.New(`this works only under "mirage-mount run"`)
	}
	line, _ := json.Marshal(r) // its fields have a spelling
	if _, err = conn.Write(line); err == nil && body != nil {
		err = errors.Join(body(conn), conn.CloseWrite())
	}
	var answer reply
	if readErr := json.NewDecoder(conn).Decode(&answer); answer.Error != "" {
		return "", conn, errors.New(answer.Error)
	} else if readErr != nil {
		return "", conn, cmp.Or(err, readErr)
	}
	return answer.Text, conn, nil
}

// Sign is this program as git's signer.
func Sign(args []string, in io.Reader, out, status io.Writer) error {
	if slices.Contains(args, "--verify") {
		return errors.New("signatures cannot be checked inside, since the keys are outside")
	}
	signature, conn, err := ask(request{Action: actionSign}, func(w io.Writer) error {
		_, err := io.Copy(w, in)
		return err
	})
	if conn.Close(); err != nil {
		return err
	}
	fmt.Fprint(status, "\n[GNUPG:] SIG_CREATED \n")
	_, err = io.WriteString(out, signature)
	return err
}

// A helper speaks git's protocol for those.
type helper struct {
	remote string
	out    io.Writer
	dryRun bool
	// tips are those of the remote's that the host has, and open the fetches whose objects git has yet to name.
	tips []string
	open []io.Closer
}

// Help is this program as the helper for a remote.
func Help(remote string, in io.Reader, out io.Writer) error {
	h := &helper{remote: remote, out: out}
	defer func() {
		for _, conn := range h.open {
			conn.Close()
		}
	}()
	var batch []string
	for lines := bufio.NewScanner(in); lines.Scan(); {
		var err error
		switch command, rest, _ := strings.Cut(lines.Text(), " "); command {
		case "capabilities":
			fmt.Fprint(out, "fetch\npush\noption\nobject-format\n\n")
		case "option":
			fmt.Fprintln(out, h.option(rest))
		case "list":
			err = h.list(rest == "for-push")
		case "fetch", "push":
			batch = append(batch, lines.Text())
		case "":
			if len(batch) == 0 {
				return nil
			}
			err, batch = h.carryOut(batch), nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *helper) option(setting string) string {
	switch name, value, _ := strings.Cut(setting, " "); name {
	case "dry-run":
		h.dryRun = value == "true"
	case "verbosity", "progress", "object-format":
	default:
		return "unsupported"
	}
	return "ok"
}

func (h *helper) list(forPush bool) error {
	r := request{Action: actionList, Remote: h.remote}
	if forPush {
		r.Action = actionListForPush
	}
	listing, conn, err := ask(r, nil)
	if conn.Close(); err != nil {
		return err
	}
	if tips := tipsIn(listing); len(tips) > 0 && len(tips[0]) == 2*sha256.Size {
		fmt.Fprintln(h.out, ":object-format sha256")
	}
	symbolic := map[string]bool{}
	for line := range strings.Lines(listing) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if target, isSymbolic := strings.CutPrefix(value, "ref: "); isSymbolic {
			value, symbolic[name] = "@"+target, true
		} else if name == knownMark {
			h.tips = append(h.tips, value)
			continue
		} else if symbolic[name] || name == "" {
			continue
		}
		fmt.Fprintln(h.out, value, name)
	}
	fmt.Fprintln(h.out)
	return nil
}

func (h *helper) carryOut(batch []string) error {
	fetch := request{Action: actionFetch, Remote: h.remote}
	for _, line := range batch {
		if words := strings.Fields(line); words[0] == "fetch" && len(words) > 2 {
			fetch.Refs = append(fetch.Refs, words[2])
		} else if len(words) > 1 {
			h.push(words[1])
		}
	}
	if len(fetch.Refs) > 0 {
		_, conn, err := ask(fetch, nil)
		if h.open = append(h.open, conn); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(h.out)
	return err
}

func (h *helper) push(spec string) {
	source, ref, _ := strings.Cut(strings.TrimPrefix(spec, "+"), ":")
	r := request{Action: actionPush, Remote: h.remote, Ref: ref, Force: strings.HasPrefix(spec, "+"), DryRun: h.dryRun}
	var ids []string
	var err error
	if source != "" {
		r.ID, err = gitInside(nil, "rev-parse", "--verify", source)
		if r.ID = strings.TrimSpace(r.ID); err == nil {
			ids, err = introduced(gitInside, r.ID, h.tips)
		}
	}
	if err == nil {
		var conn io.Closer
		_, conn, err = ask(r, func(w io.Writer) error {
			pack := exec.Command("git", "pack-objects", "--quiet", "--stdout")
			pack.Stdin, pack.Stdout = strings.NewReader(strings.Join(append(ids, ""), "\n")), w
			return pack.Run()
		})
		conn.Close()
	}
	if err != nil {
		fmt.Fprintln(h.out, "error", ref, strings.Join(strings.Fields(err.Error()), " "))
	} else {
		fmt.Fprintln(h.out, "ok", ref)
	}
}

func gitInside(input io.Reader, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Stdin, cmd.Stderr = input, os.Stderr
	output, err := cmd.Output()
	return string(output), err
}
