package find

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// A piece is a part of a format.
type piece func(*walk.Node) string

func literal(text string) piece { return func(*walk.Node) string { return text } }

func (f *finder) compileFormat(format string) (piece, error) {
	var pieces []piece
	for format != "" && !strings.HasPrefix(format, `\c`) {
		var p piece
		switch end := strings.IndexAny(format+"%", `%\`); {
		case end > 0:
			p, format = literal(format[:end]), format[end:]
		case format[0] == '\\':
			p, format = f.escape(format[1:])
		default:
			var err error
			if p, format, err = f.directive(format); err != nil {
				return nil, err
			}
		}
		pieces = append(pieces, p)
	}
	return func(n *walk.Node) string {
		var b strings.Builder
		for _, p := range pieces {
			b.WriteString(p(n))
		}
		return b.String()
	}, nil
}

func (f *finder) escape(text string) (p piece, rest string) {
	if c, n := job.Unescape(text); n > 0 {
		return literal(string([]byte{c})), text[n:]
	}
	if text == "" {
		f.Warnf("warning: escape `\\' followed by nothing at all")
		return literal(`\`), ""
	}
	f.Warnf("warning: unrecognized escape `\\%c'", text[0])
	return literal(`\` + text[:1]), text[1:]
}

func (f *finder) directive(format string) (piece, string, error) {
	var p piece
	field, rest := job.CutField(format[1:])
	if rest == "" {
		return nil, "", job.Fatalf("error: %s at end of format string", format)
	}
	letter, rest := rest[0], rest[1:]
	switch {
	case letter == 'd':
		return func(n *walk.Node) string { return field.Number(int64(n.Depth), 'd') }, rest, nil
	case letter == 'm':
		return func(n *walk.Node) string { return field.Number(int64(filemode.Of(n.Attr.Mode)), 'o') }, rest, nil
	case strings.IndexByte("BFSZ{[(", letter) >= 0:
		return nil, "", command.Lacksf("the format directive `%%%c' is not supported", letter)
	case strings.IndexByte("ACT", letter) >= 0 && rest != "":
		p, rest = f.timePiece(letter, rest[:1]), rest[1:]
	case strings.IndexByte("act", letter) >= 0:
		p = f.timePiece(letter, "c")
	default:
		if p = f.namePiece(letter); p == nil {
			p = f.attributePiece(letter)
		}
	}
	if p == nil {
		f.Warnf("warning: unrecognized format directive `%%%c'", letter)
		return literal(format[:len(format)-len(rest)]), rest, nil
	}
	return func(n *walk.Node) string { return field.Text(p(n)) }, rest, nil
}

func (f *finder) timePiece(which byte, letter string) piece {
	const fraction = ".%N0" // find has always printed ten digits
	format := "%" + letter
	switch {
	case letter == "@":
		format = "%s" + fraction
	case letter == "+":
		format = "%F+%T" + fraction
	case letter == "S" || letter == "T" || letter == "X":
		format += fraction
	case which >= 'a':
		format = "%a %b %e %T" + fraction + " %Y"
	}
	return func(n *walk.Node) string { return datetime.Format(format, timeOf(n.Attr, which).In(f.now.Location())) }
}

func (f *finder) namePiece(letter byte) piece {
	var p piece
	switch letter {
	case '%':
		return literal("%")
	case 'p':
		p = func(n *walk.Node) string { return n.Path }
	case 'P':
		p = func(n *walk.Node) string { return strings.TrimPrefix(n.Path[len(f.root):], "/") }
	case 'H':
		p = func(*walk.Node) string { return f.root }
	case 'f':
		p = func(n *walk.Node) string {
			if strings.HasSuffix(n.Path, "/") {
				return walk.Join(n.Name, "")
			}
			return n.Name
		}
	case 'h':
		p = func(n *walk.Node) string {
			// In a start point such as "d/", find takes the trailing slash for want of another.
			for _, name := range []string{job.TrimSlashes(n.Path), n.Path} {
				if slash := strings.LastIndexByte(name, '/'); slash >= 0 {
					return name[:slash]
				}
			}
			return "."
		}
	case 'l':
		p = f.linkText
	default:
		return nil
	}
	return func(n *walk.Node) string { return f.forDisplay(p(n)) }
}

func (f *finder) attributePiece(letter byte) piece {
	if i := strings.IndexByte("sbkniDUG", letter); i >= 0 {
		return func(n *walk.Node) string {
			a := n.Attr
			return strconv.FormatUint([...]uint64{
				uint64(a.Size), uint64(a.Blocks), kibibytes(a), uint64(a.Nlink), a.Ino, a.Dev, uint64(a.UID), uint64(a.GID),
			}[i], 10)
		}
	}
	switch letter {
	case 'u':
		return func(n *walk.Node) string { return f.Host.UserName(n.Attr.UID) }
	case 'g':
		return func(n *walk.Node) string { return f.Host.GroupName(n.Attr.GID) }
	case 'M':
		return func(n *walk.Node) string { return filemode.String(n.Attr.Mode) }
	case 'y':
		return func(n *walk.Node) string { return string(filemode.KindOf(n.Attr.Mode).Letter) }
	case 'Y':
		return f.targetType
	}
	return nil
}

func kibibytes(attr mounts.Attr) uint64 { return uint64(attr.Blocks+1) / 2 }

func (f *finder) targetType(n *walk.Node) string {
	attr, err := n.Attr, error(nil)
	if job.IsLink(attr) {
		attr, err = f.FS.Stat(n.Path)
	}
	switch {
	case job.Is(err, syscall.ENOENT, syscall.ENOTDIR):
		return "N"
	case job.Is(err, syscall.ELOOP):
		return "L"
	case err != nil:
		return "?"
	}
	return string(filemode.KindOf(attr.Mode).Letter)
}

// listing is the line of -ls.
func (f *finder) listing(n *walk.Node) string {
	a, name := n.Attr, job.Escape(n.Path, ` "`)
	if job.IsLink(a) {
		name += " -> " + job.Escape(f.linkText(n), ` "`)
	}
	return fmt.Sprintf("%9d %6d %s %3d %-8s %-8s %8d %s %s\n", a.Ino, kibibytes(a), filemode.String(a.Mode), a.Nlink,
		f.Host.UserName(a.UID), f.Host.GroupName(a.GID), a.Size, datetime.Listing(a.Mtime.In(f.now.Location()), time.Now()), name)
}
