// Package encoding holds the commands that encode, dump and checksum bytes.
package encoding

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return job.Commands([]job.Definition{
		{Name: "base64", Options: base64Options, Run: runBase64},
		{Name: "od", Options: odOptions, Run: od},
		{Name: "xxd", Parse: parseXxd, Run: xxd},
		checksum{"MD5", md5.New}.definition(),
		checksum{"SHA1", sha1.New}.definition(),
		checksum{"SHA224", sha256.New224}.definition(),
		checksum{"SHA256", sha256.New}.definition(),
		checksum{"SHA384", sha512.New384}.definition(),
		checksum{"SHA512", sha512.New}.definition(),
	})
}

// putShown writes bytes with a dot for each that is not printable ASCII.
func putShown(j *job.Job, data []byte) {
	for _, c := range data {
		if c < ' ' || c > '~' {
			c = '.'
		}
		j.PutByte(c)
	}
}
