package web

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

// configureBody chooses the method, and what is sent with it.
func (c *curl) configureBody() error {
	has, f := c.Flags.Has, &c.request
	hasData := has("d", "data-raw", "data-binary", "data-urlencode", "json")
	ways := []bool{hasData && !has("G"), has("F", "form-string"), has("T"), has("I")}
	way := slices.Index(ways, true)
	if slices.Contains(ways[way+1:], true) {
		return job.Usagef("You can only select one HTTP request method: use one of -d, -F, -T and -I")
	}
	if len(c.Flags.Values("T")) > 1 {
		return job.Usagef("-T is supported only once")
	}
	f.method = []string{http.MethodGet, http.MethodPost, http.MethodPost, http.MethodPut, http.MethodHead}[way+1]
	if f.method, f.fixedMethod = c.ValueOr("X", f.method), has("X"); !httpguts.ValidHeaderFieldName(f.method) {
		return job.Usagef("%s is not a request method", job.Curly(f.method))
	}
	data, err := c.data()
	switch {
	case has("F", "form-string"):
		return cmp.Or(err, c.configureForm())
	case has("T"):
		f.body = payload{{file: c.ValueOr("T", "")}}
	case has("G"):
		c.query = data
	case hasData:
		f.body, f.bodyType = payload{{text: data}}, "application/x-www-form-urlencoded"
	}
	return err
}

func (c *curl) data() (string, error) {
	var data strings.Builder
	for _, option := range c.Flags.Options {
		if !slices.Contains([]string{"d", "data-raw", "data-binary", "data-urlencode", "json"}, option.Name) {
			continue
		}
		text, err := c.valueOf(option)
		if err != nil {
			return "", err
		}
		if option.Name == "d" && fileNamedBy(option) != "" {
			text = strings.NewReplacer("\r", "", "\n", "").Replace(text)
		} else if option.Name == "data-urlencode" {
			text = encodeField(option, text)
		}
		if data.Len() > 0 && option.Name != "json" {
			data.WriteByte('&')
		}
		data.WriteString(text)
	}
	return data.String(), nil
}

// encodeField serves content, =content, name=content, @file and name@file.
func encodeField(option getopt.Option, content string) string {
	name, _, _ := strings.Cut(option.Value, "@")
	if fileNamedBy(option) == "" {
		var named bool
		if name, content, named = strings.Cut(content, "="); !named {
			name, content = "", name
		}
	}
	if name != "" {
		name += "="
	}
	return name + url.QueryEscape(content)
}

func (c *curl) configureForm() error {
	f := &c.request
	boundary := strings.Repeat("-", 24) + strings.ToLower(rand.Text()[:16])
	f.bodyType = "multipart/form-data; boundary=" + boundary
	for _, option := range c.Flags.Options {
		if option.Name != "F" && option.Name != "form-string" {
			continue
		}
		head, content, err := formField(option)
		if err == nil && content.file == "-" { // held, so that the length is known
			content.file = ""
			content.text, err = c.valueOf(option)
		}
		if err != nil {
			return err
		}
		f.body = append(f.body, part{text: "--" + boundary + "\r\n" + head + "\r\n"}, content, part{text: "\r\n"})
	}
	f.body = append(f.body, part{text: "--" + boundary + "--\r\n"})
	return nil
}

// formField reads name=text, name=@file or name=<file, each with ;type= and ;filename=.
func formField(option getopt.Option) (head string, content part, err error) {
	name, value, named := strings.Cut(option.Value, "=")
	if !named {
		return "", part{}, job.Usagef("option -F: is badly used here")
	}
	content = part{text: value, file: fileNamedBy(option)}
	var filename, kind string
	if option.Name == "F" {
		if strings.HasPrefix(value, "@") {
			filename = path.Base(content.file)
			kind = typeByExtension(filename)
		}
		settings := strings.Split(value, ";")
		content.text = settings[0]
		for _, setting := range settings[1:] {
			switch key, text, _ := strings.Cut(strings.TrimSpace(setting), "="); key {
			case "type":
				kind = text
			case "filename":
				filename = strings.Trim(text, `"`)
			default:
				return "", part{}, job.Usagef("option -F: %s is not supported; --form-string sends text as it is", job.Curly(";"+setting))
			}
		}
	}
	escape := strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace
	head = `Content-Disposition: form-data; name="` + escape(name) + `"`
	if filename != "" {
		head += `; filename="` + escape(filename) + `"`
	}
	if kind != "" {
		head += "\r\nContent-Type: " + escape(kind)
	}
	return head + "\r\n", content, nil
}

// typeByExtension knows only the types that curl knows, whatever the host's tables say.
func typeByExtension(name string) string {
	types := map[string]string{
		".gif": "image/gif", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png", ".svg": "image/svg+xml",
		".txt": "text/plain", ".htm": "text/html", ".html": "text/html", ".pdf": "application/pdf", ".xml": "application/xml",
	}
	return cmp.Or(types[strings.ToLower(path.Ext(name))], "application/octet-stream")
}
