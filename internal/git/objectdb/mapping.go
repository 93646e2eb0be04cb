package objectdb

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/spf13/afero"
)

// A Mapping is the content of a file that nobody changes.
type Mapping struct {
	Data   []byte
	mapped bool
}

// Map maps a regular file into memory, or reads it if it is not one of the host's.
func Map(files afero.Fs, name string) (Mapping, error) {
	file, err := files.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Mapping{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Mapping{}, err
	}
	if !info.Mode().IsRegular() {
		return Mapping{}, fmt.Errorf("%s is not a regular file", name)
	}
	host, _ := file.(*os.File)
	if wrapper, ok := file.(interface{ HostFile() *os.File }); ok {
		host = wrapper.HostFile()
	}
	if host == nil || info.Size() == 0 {
		data, err := io.ReadAll(file)
		return Mapping{Data: data}, err
	}
	data, err := syscall.Mmap(int(host.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return Mapping{}, &os.PathError{Op: "mmap", Path: name, Err: err}
	}
	return Mapping{Data: data, mapped: true}, nil
}

// Close ends the life of Data.
func (m Mapping) Close() {
	if m.mapped {
		_ = syscall.Munmap(m.Data) // It fails only for what is not mapped.
	}
}
