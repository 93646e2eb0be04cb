package home

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
)

// A Login is the one kind of file that goes back to the host. Its tokens rotate, so a copy that was
// refreshed on one side would log the other out.
type Login struct {
	Path string
	// Name is what the host calls it. Source is that with its links followed, or "" if the host has none.
	Name, Source string
}

// A side is one version of a login. Its info is nil if there is no file.
type side struct {
	data []byte
	info fs.FileInfo
}

// fields holds each value of a login by its key, or is nil if that is not JSON.
type fields map[string]string

func fieldName(key keyfile.Key) string { return strings.Join(key, "\x00") }

func fieldsOf(data []byte) fields {
	file, err := keyfile.Parse(keyfile.JSON, data)
	if err != nil || !json.Valid(data) {
		return nil
	}
	found := fields{}
	for _, value := range file.Find(func(_ keyfile.Key, isTable bool) keyfile.Choice {
		if isTable {
			return keyfile.Enter
		}
		return keyfile.Keep
	}) {
		found[fieldName(value.Key)] = string(value.JSON)
	}
	return found
}

func nameHas(field string, words ...string) bool {
	name := strings.ToLower(field[strings.LastIndexByte(field, 0)+1:])
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// rotates tells what a refresh changes from what could lead the host's agent to another server or program.
func rotates(field string) bool {
	return nameHas(field, "token", "access", "refresh", "expir") && !nameHas(field, "url", "uri", "endpoint", "command", "file")
}

func sameAccount(ours, theirs fields) bool {
	for field, value := range ours {
		if other, both := theirs[field]; both && other != value && nameHas(field, "accountid", "account_id") {
			return false
		}
	}
	return true
}

func readSide(from afero.Fs, name string) side {
	info, err := from.Stat(name)
	if err != nil {
		return side{}
	}
	data, _ := ReadSettings(from, name) // what cannot be read is no login
	return side{data, info}
}

// settle makes the copy of a login and its source agree. One that was made inside has its source in the
// state directory. Only at the start is a copy that is missing or broken replaced, since the agent
// may be in the middle of writing it. Precondition: it is our turn.
func (h *Home) settle(login Login, atStart bool) error {
	if err := h.own.makeDir(path.Dir(login.Path)); err != nil {
		return err
	}
	ours, base := readSide(h.own.files, login.Path), h.own.base(login.Path)
	theirs := readSide(afero.NewOsFs(), h.madeInside(login))
	isHosts := theirs.info == nil && login.Source != ""
	if isHosts {
		theirs = readSide(h.host, login.Source)
	}
	wantsJSON := fieldsOf(theirs.data) != nil || fieldsOf(base) != nil
	usable := func(s side) bool { return len(s.data) > 0 && (!wantsJSON || fieldsOf(s.data) != nil) }
	changed := usable(ours) && !bytes.Equal(ours.data, base)

	switch {
	case !usable(ours) && !atStart:
		return nil
	case !changed && theirs.info == nil && atStart && usable(ours): // The host has logged out.
		return errors.Join(h.own.files.Remove(login.Path), h.own.setBase(login.Path, nil))
	case !changed && !usable(theirs):
		return nil
	case !changed || bytes.Equal(ours.data, theirs.data):
		return h.agree(login, ours, theirs.data, theirs.data)
	case !isHosts && usable(theirs) && !bytes.Equal(theirs.data, base) && theirs.info.ModTime().After(ours.info.ModTime()):
		return h.agree(login, ours, theirs.data, theirs.data)
	case !isHosts || len(base) == 0 || !sameAccount(fieldsOf(ours.data), fieldsOf(theirs.data)):
		return errors.Join(writePrivate(h.madeInside(login), ours.data), h.own.setBase(login.Path, ours.data))
	case !usable(theirs): // The host is in the middle of writing it.
		return nil
	}
	return h.exchange(login, ours, theirs, base)
}

func (h *Home) madeInside(login Login) string {
	return filepath.Join(h.plan.logins(), digest(login.Name))
}

// exchange gives the host's file the tokens that were refreshed inside, and the copy all that changed on
// the host. If both refreshed a token, the later one counts.
func (h *Home) exchange(login Login, ours, theirs side, base []byte) error {
	oursIsLater := !theirs.info.ModTime().After(ours.info.ModTime())
	forHost, forInside := theirs.data, theirs.data
	var err error
	switch {
	case fieldsOf(theirs.data) != nil:
		if forHost, forInside, err = exchangeTokens(base, ours.data, theirs.data, oursIsLater); err != nil {
			return err
		}
	case oursIsLater || bytes.Equal(theirs.data, base):
		forHost, forInside = ours.data, ours.data
	}
	if !bytes.Equal(forHost, theirs.data) {
		if err := replace(h.host, login.Source, bytes.NewReader(forHost), theirs.info.Mode(), time.Now(), theirs.info); err != nil {
			return fmt.Errorf("cannot write the refreshed login to %s: %w", login.Name, err)
		}
	}
	return h.agree(login, ours, forInside, forHost)
}

func exchangeTokens(base, ours, theirs []byte, oursIsLater bool) (forHost, forInside []byte, err error) {
	inside, oursErr := keyfile.Parse(keyfile.JSON, ours)
	host, theirsErr := keyfile.Parse(keyfile.JSON, theirs)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return nil, nil, err
	}
	b, o, t := fieldsOf(base), fieldsOf(ours), fieldsOf(theirs)
	host.Refresh(inside, func(key keyfile.Key) bool {
		field := fieldName(key)
		return rotates(field) && o[field] != b[field] && o[field] != `""` && (t[field] == b[field] || oursIsLater)
	})
	inside.Refresh(host, func(key keyfile.Key) bool { return rotates(fieldName(key)) })
	forHost, hostErr := host.Bytes()
	ours, oursErr = inside.Bytes()
	if b == nil {
		base = nil
	}
	forInside, _, err = keyfile.Merge(keyfile.JSON, base, ours, forHost)
	return forHost, forInside, errors.Join(hostErr, oursErr, err)
}

// agree gives the copy its content, and notes what its source holds.
func (h *Home) agree(login Login, ours side, content, source []byte) error {
	if ours.info != nil && !ours.info.Mode().IsRegular() {
		if err := h.own.moveAside(login.Path, ours.info); err != nil {
			return err
		}
		ours = side{}
	}
	if !bytes.Equal(ours.data, content) {
		if err := replace(h.own.files, login.Path, bytes.NewReader(content), 0o600, time.Now(), ours.info); err != nil {
			return err
		}
	}
	return h.own.setBase(login.Path, source)
}
