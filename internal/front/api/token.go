package api

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/state"
)

// TokenVariable may hold the operator's token.
const TokenVariable = "MIRAGE_AUTH_TOKEN"

// Token returns the operator's token, and says where it is kept.
func Token() (token, source string, err error) {
	if token := os.Getenv(TokenVariable); token != "" {
		return token, TokenVariable, os.Unsetenv(TokenVariable) // no program that a line starts may inherit it
	}
	dirs, err := state.Find()
	if err != nil {
		return "", "", err
	}
	dir, err := dirs.MakeState("server")
	if err != nil {
		return "", "", err
	}
	name := filepath.Join(dir, "token")
	done, err := state.TakeTurn(name + ".lock") // another server may be writing the token just now
	if err != nil {
		return "", "", fmt.Errorf("cannot make a token: %w: set %s instead", err, TokenVariable)
	}
	defer done()
	err = createToken(name)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", "", fmt.Errorf("cannot make a token: %w: set %s instead", err, TokenVariable)
	}
	info, err := os.Stat(name)
	if err != nil {
		return "", "", err
	}
	text, err := os.ReadFile(name)
	if token = strings.TrimSpace(string(text)); err == nil && (token == "" || info.Mode().Perm()&0o077 != 0) {
		err = fmt.Errorf("%s is empty, or open to other users: remove it, and a new token will be made", name)
	}
	return token, name, err
}

func createToken(name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, rand.Text())
	return errors.Join(err, file.Close())
}
