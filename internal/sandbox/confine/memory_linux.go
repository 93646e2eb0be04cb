package confine

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// memory reads another process's memory a page at a time.
type memory struct {
	pid    int
	budget int
	pages  map[uint64][]byte
}

const pageSize = 4096

// from returns the bytes from address to the end of its page.
func (m *memory) from(address uint64) ([]byte, error) {
	start := address &^ (pageSize - 1)
	if m.pages[start] == nil {
		page := make([]byte, pageSize)
		local := []unix.Iovec{{Base: &page[0]}}
		local[0].SetLen(pageSize)
		if _, err := unix.ProcessVMReadv(m.pid, local, []unix.RemoteIovec{{Base: uintptr(start), Len: pageSize}}, 0); err != nil {
			return nil, err
		}
		if len(m.pages) == 0 || len(m.pages) > 16 {
			m.pages = map[uint64][]byte{}
		}
		m.pages[start] = page
	}
	return m.pages[start][address-start:], nil
}

func (m *memory) text(address uint64) (string, error) {
	var text []byte
	for {
		rest, err := m.from(address + uint64(len(text)))
		if err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(rest, []byte{0})
		if m.budget -= len(part) + 8; m.budget < 0 {
			return "", unix.E2BIG
		}
		if text = append(text, part...); ended {
			return string(text), nil
		}
	}
}

// texts reads an array of pointers to strings, which a null pointer ends.
func (m *memory) texts(address uint64) ([]string, error) {
	var texts []string
	for ; address != 0; address += 8 {
		rest, err := m.from(address)
		if err != nil || len(rest) < 8 {
			return nil, unix.EFAULT
		}
		pointer := binary.NativeEndian.Uint64(rest)
		if pointer == 0 {
			break
		}
		text, err := m.text(pointer)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
