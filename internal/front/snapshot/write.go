package snapshot

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Write writes a snapshot with the files of the given mounts, which must not change meanwhile.
func Write(w io.Writer, manifest Manifest, list []mounts.Mount) error {
	manifest.Version, manifest.Mounts = Version, nil
	for _, m := range list {
		manifest.Mounts = append(manifest.Mounts, m.Prefix)
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := writeWhole(archive, manifestName, text); err != nil {
		return err
	}
	for i, m := range list {
		view, err := alone(m)
		if err != nil {
			return err
		}
		p := packer{archive, view, fmt.Sprintf("mounts/%d", i), map[uint64]string{}}
		if err := p.pack("/"); err != nil {
			return err
		}
	}
	if err := writeWhole(archive, endName, nil); err != nil {
		return err
	}
	return archive.Close()
}

func writeWhole(archive *tar.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// A packer writes the files of one mount.
type packer struct {
	archive *tar.Writer
	view    *dispatcher.View
	base    string
	// firstNames holds, by inode, the entry under which a file with several names was written.
	firstNames map[uint64]string
}

func (p packer) pack(name string) error {
	entry, err := p.view.Lookup(name)
	if err != nil || entry.Attr.Mode&fs.ModeSocket != 0 { // a socket means nothing without its process
		return err
	}
	header, err := p.header(name, entry.Attr)
	if err == nil {
		err = p.archive.WriteHeader(header)
	}
	switch {
	case err != nil:
		return err
	case header.Typeflag == tar.TypeReg:
		return p.packContent(name)
	case header.Typeflag != tar.TypeDir:
		return nil
	}
	entries, err := p.view.ReadDir(name)
	for _, entry := range entries {
		if err == nil {
			err = p.pack(path.Join(name, entry.Name))
		}
	}
	return err
}

func (p packer) header(name string, attr mounts.Attr) (h *tar.Header, err error) {
	h = &tar.Header{
		Name: path.Join(p.base, name), Mode: int64(posix.UnixMode(attr.Mode) & 0o7777), ModTime: attr.Mtime,
		Format: tar.FormatPAX, PAXRecords: map[string]string{},
	}
	switch first, seen := p.firstNames[attr.Ino]; {
	case seen:
		h.Typeflag, h.Linkname = tar.TypeLink, first
		return h, nil
	case attr.Mode&fs.ModeSymlink != 0:
		h.Typeflag = tar.TypeSymlink
		h.Linkname, err = p.view.Readlink(name)
		return h, err
	case attr.Mode&fs.ModeNamedPipe != 0:
		h.Typeflag = tar.TypeFifo
		return h, nil
	case attr.Mode.IsDir():
		h.Typeflag = tar.TypeDir
	default:
		h.Typeflag, h.Size = tar.TypeReg, attr.Size
		if attr.Nlink > 1 {
			p.firstNames[attr.Ino] = h.Name
		}
	}
	keys, err := p.view.ListXattr(name)
	for _, key := range keys {
		value, err := p.view.GetXattr(name, key)
		if err != nil {
			return nil, err
		}
		h.PAXRecords[xattrRecord+key] = string(value)
	}
	return h, err
}

func (p packer) packContent(name string) error {
	file, err := p.view.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(p.archive, file)
	return err
}
