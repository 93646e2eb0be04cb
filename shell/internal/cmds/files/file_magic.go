package files

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

var signatures = [...]struct {
	offset                   int
	magic, description, mime string
}{
	{0, "\x1f\x8b", "gzip compressed data", "application/gzip"},
	{0, "BZh", "bzip2 compressed data", "application/x-bzip2"},
	{0, "\xfd7zXZ\x00", "XZ compressed data", "application/x-xz"},
	{0, "\x28\xb5\x2f\xfd", "Zstandard compressed data", "application/zstd"},
	{0, "7z\xbc\xaf\x27\x1c", "7-zip archive data", "application/x-7z-compressed"},
	{0, "PK\x03\x04", "Zip archive data", "application/zip"},
	{0, "PK\x05\x06", "Zip archive data (empty)", "application/zip"},
	{257, "ustar  \x00", "POSIX tar archive (GNU)", "application/x-tar"},
	{257, "ustar\x00", "POSIX tar archive", "application/x-tar"},
	{0, "!<arch>\n", "current ar archive", "application/x-archive"},
	{0, "\x89PNG\r\n\x1a\n", "PNG image data", "image/png"},
	{0, "\xff\xd8\xff", "JPEG image data", "image/jpeg"},
	{0, "GIF87a", "GIF image data, version 87a", "image/gif"},
	{0, "GIF89a", "GIF image data, version 89a", "image/gif"},
	{8, "WEBPVP8", "RIFF (little-endian) data, Web/P image", "image/webp"},
	{8, "WAVEfmt", "RIFF (little-endian) data, WAVE audio", "audio/x-wav"},
	{4, "ftypisom", "ISO Media", "video/mp4"},
	{0, "%PDF-", "PDF document", "application/pdf"},
	{0, "SQLite format 3\x00", "SQLite 3.x database", "application/vnd.sqlite3"},
	{0, "PAR1", "Apache Parquet", "application/octet-stream"},
	{0, "\x00asm", "WebAssembly (wasm) binary module", "application/wasm"},
	{0, "\x7fELF\x01", "ELF 32-bit", "application/x-executable"},
	{0, "\x7fELF\x02", "ELF 64-bit", "application/x-executable"},
	{0, "\xcf\xfa\xed\xfe", "Mach-O 64-bit", "application/x-mach-binary"},
	{0, "wOF2", "Web Open Font Format (Version 2)", "font/woff2"},
}

// identifyContent judges a file by its first bytes, which may be the whole of it.
func identifyContent(head []byte, whole bool) fileType {
	switch len(head) {
	case 0:
		return binaryType("empty", "inode/x-empty")
	case 1:
		return binaryType("very short file (no magic)", "application/octet-stream")
	}
	for _, s := range signatures {
		if len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return binaryType(s.description+imageSize(head, s.mime), s.mime)
		}
	}
	encoding, charset := textEncoding(head, whole)
	if encoding == "" {
		return binaryType("data", "application/octet-stream")
	}
	if trimmed := bytes.TrimSpace(head); bytes.IndexAny(trimmed, "{[") == 0 && json.Valid(trimmed) {
		return fileType{"JSON text data", "application/json", charset}
	}
	if isCSV(head) {
		return fileType{"CSV text", "text/csv", charset}
	}
	text := string(head)
	kind, mime := textKind(text)
	if strings.HasPrefix(text, "#!") {
		encoding += " executable"
	}
	if !strings.HasPrefix(charset, "utf-16") {
		encoding += lineRemarks(text)
	}
	return fileType{kind + encoding, mime, charset}
}

func imageSize(head []byte, mime string) string {
	switch {
	case mime == "image/png" && len(head) >= 24:
		return fmt.Sprintf(", %d x %d", binary.BigEndian.Uint32(head[16:]), binary.BigEndian.Uint32(head[20:]))
	case mime == "image/gif" && len(head) >= 10:
		return fmt.Sprintf(", %d x %d", binary.LittleEndian.Uint16(head[6:]), binary.LittleEndian.Uint16(head[8:]))
	}
	return ""
}

// textEncoding returns empty strings for what is not text.
func textEncoding(head []byte, whole bool) (description, charset string) {
	if cut := bytes.LastIndexFunc(head, func(r rune) bool { return r != utf8.RuneError }); !whole && cut > 0 {
		head = head[:cut] // the last character may be cut in two
	}
	isControl := func(c byte) bool { return c < '\a' || '\r' < c && c < ' ' && c != '\x1b' || c == '\x7f' }
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return "Unicode text, UTF-16, little-endian text", "utf-16le"
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return "Unicode text, UTF-16, big-endian text", "utf-16be"
	case slices.ContainsFunc(head, isControl):
		return "", ""
	case slices.Max(head) < utf8.RuneSelf:
		return "ASCII text", "us-ascii"
	case utf8.Valid(head) && bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return "Unicode text, UTF-8 (with BOM) text", "utf-8"
	case utf8.Valid(head):
		return "Unicode text, UTF-8 text", "utf-8"
	case slices.ContainsFunc(head, func(c byte) bool { return 0x80 <= c && c < 0xa0 }):
		return "Non-ISO extended-ASCII text", "unknown-8bit"
	}
	return "ISO-8859 text", "iso-8859-1"
}

// isCSV looks for three lines or more with the same number of fields, three at least.
func isCSV(head []byte) bool {
	const enough = 10
	reader := csv.NewReader(bytes.NewReader(head))
	for lines := range enough {
		if record, err := reader.Read(); err != nil || len(record) < 3 {
			return errors.Is(err, io.EOF) && lines >= 3
		}
	}
	return true
}

// textKind recognises text that says at its start what it is.
func textKind(text string) (kind, mime string) {
	firstLine, _, _ := strings.Cut(text, "\n")
	start := strings.ToLower(text[:min(len(text), 64)])
	switch program, isScript := strings.CutPrefix(firstLine, "#!"); {
	case isScript:
		return scriptKind(strings.TrimPrefix(strings.TrimSpace(program), "/usr/bin/env "))
	case strings.HasPrefix(start, "<!doctype html") || strings.HasPrefix(start, "<html"):
		return "HTML document, ", "text/html"
	case strings.HasPrefix(start, "<svg"):
		return "SVG Scalable Vector Graphics image, ", "image/svg+xml"
	case strings.HasPrefix(start, "<?xml"):
		return "XML 1.0 document, ", "text/xml"
	}
	return "", "text/plain"
}

func scriptKind(line string) (kind, mime string) {
	program, _, _ := strings.Cut(line, " ")
	switch strings.TrimRight(path.Base(program), "0123456789.\r") {
	case "sh":
		return "POSIX shell script, ", "text/x-shellscript"
	case "bash":
		return "Bourne-Again shell script, ", "text/x-shellscript"
	case "python":
		return "Python script, ", "text/x-script.python"
	case "node":
		return "Node.js script executable, ", "application/javascript"
	case "perl":
		return "Perl script, ", "text/x-perl"
	case "ruby":
		return "Ruby script, ", "text/x-ruby"
	}
	return "a " + job.Mask(line) + " script, ", "text/plain"
}

func lineRemarks(text string) string {
	const longLine = 300
	var remarks string
	longest := 0
	for line := range strings.Lines(text) {
		longest = max(longest, utf8.RuneCountInString(strings.TrimRight(line, "\r\n")))
	}
	if longest > longLine {
		remarks = fmt.Sprintf(", with very long lines (%d)", longest)
	}
	crlf := strings.Count(text, "\r\n")
	var endings []string
	for i, count := range []int{crlf, strings.Count(text, "\r") - crlf, strings.Count(text, "\n") - crlf} {
		if count > 0 {
			endings = append(endings, [...]string{"CRLF", "CR", "LF"}[i])
		}
	}
	if list := strings.Join(endings, ", "); list != "LF" {
		remarks += ", with " + cmp.Or(list, "no") + " line terminators"
	}
	if strings.Contains(text, "\x1b") {
		remarks += ", with escape sequences"
	}
	return remarks
}
