package web

import (
	"cmp"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const curlOptions getopt.Spec = "s|silent S|show-error f|fail fail-with-body L|location max-redirs= o|output= O|remote-name " +
	"output-dir= create-dirs C|continue-at= X|request= H|header= d|data|data-ascii= data-raw= data-binary= data-urlencode= " +
	"json= F|form= form-string= T|upload-file= u|user= oauth2-bearer= A|user-agent= e|referer= b|cookie= c|cookie-jar= " +
	"r|range= I|head i|include D|dump-header= w|write-out= G|get k|insecure cacert= v|verbose m|max-time= connect-timeout= " +
	"retry= retry-delay= retry-max-time= retry-all-errors retry-connrefused compressed max-filesize= url= g|globoff " +
	"proto= tlsv1.2 tlsv1.3 http1.1 N|no-buffer #|progress-bar no-progress-meter noproxy= q|disable"

// parseCurl puts the values of --url among the operands, in the order in which all were given.
func parseCurl(args []string) (getopt.Args, error) {
	parsed, err := curlOptions.Parse(args)
	if more := parsed.Values("url"); len(more) > 0 {
		parsed.Operands = append(parsed.Operands, more...)
		slices.SortStableFunc(parsed.Operands, func(a, b string) int { return slices.Index(args, a) - slices.Index(args, b) })
	}
	return parsed, err
}

// targets pairs each URL with its output, as curl does: the first -o or -O with the first URL.
func targets(args getopt.Args) (urls, outputs []string) {
	urls = args.Operands
	for _, option := range args.Options {
		if option.Name != "o" && option.Name != "O" || len(outputs) == len(urls) {
			continue
		}
		name := option.Value
		if u, err := parseURL(urls[len(outputs)]); option.Name == "O" && err == nil {
			_, name = path.Split(u.EscapedPath())
		}
		if dir, given := args.Value("output-dir"); given && name != "" && name != "-" {
			name = dir + "/" + name
		}
		outputs = append(outputs, name)
	}
	return urls, append(outputs, slices.Repeat([]string{"-"}, len(urls)-len(outputs))...)
}

// fileNamedBy returns the file that an option reads, or "".
func fileNamedBy(option getopt.Option) string {
	value := option.Value
	switch option.Name {
	case "T", "cacert":
		return value
	case "b":
		if !strings.Contains(value, "=") {
			return value
		}
	case "d", "data-binary", "json", "H", "w":
		if name, found := strings.CutPrefix(value, "@"); found {
			return name
		}
	case "data-urlencode":
		if _, name, found := strings.Cut(value, "@"); found && !strings.Contains(value, "=") {
			return name
		}
	case "F":
		if _, content, _ := strings.Cut(value, "="); strings.IndexAny(content, "@<") == 0 {
			name, _, _ := strings.Cut(content[1:], ";")
			return strings.Trim(name, `"`)
		}
	}
	return ""
}

// configure turns the options into the request that each URL gets.
func (c *curl) configure() error {
	f := &c.request
	f.job, f.header, f.follow = c.Job, http.Header{}, c.Flags.Has("L")
	var errs [7]error
	f.connection.Timeout, errs[0] = parseSeconds(c.Job, "connect-timeout")
	c.maxTime, errs[1] = parseSeconds(c.Job, "m")
	c.retryDelay, errs[2] = parseSeconds(c.Job, "retry-delay")
	c.retryTime, errs[3] = parseSeconds(c.Job, "retry-max-time")
	c.retries, errs[4] = c.Number("retry", 0, 0, "invalid number of retries")
	f.maxHops, errs[5] = c.Number("max-redirs", 50, -1, "invalid number of redirects")
	f.schemes, errs[6] = allowedSchemes(c.ValueOr("proto", "=all"))
	return cmp.Or(cmp.Or(errs[:]...), c.configureLimit(), c.configureTLS(), c.configureBody(), c.configureHeaders())
}

func allowedSchemes(list string) ([]string, error) {
	names, only := strings.CutPrefix(list, "=")
	if !only || strings.ContainsAny(names, "+-") {
		return nil, job.Usagef("--proto is supported only in the form =https,http")
	}
	return slices.DeleteFunc([]string{"http", "https", "file"}, func(scheme string) bool {
		return names != "all" && !slices.Contains(strings.Split(names, ","), scheme)
	}), nil
}

func (c *curl) configureLimit() error {
	limit, ok := job.ParseCount(strings.ToUpper(c.ValueOr("max-filesize", "0")), 10)
	if !ok {
		return job.Usagef("option --max-filesize: expected a proper numerical parameter")
	}
	c.limit = min(cmp.Or(limit, math.MaxInt64), c.Network.MaxBody())
	return nil
}

func (c *curl) configureTLS() (err error) {
	how := &c.request.connection
	how.Insecure, how.OnlyTLS13 = c.Flags.Has("k"), c.Flags.Has("tlsv1.3")
	if how.Authorities, err = readAuthorities(c.Job, c.ValueOr("cacert", "")); err != nil {
		return curlErrorf(curlBadAuthorities, "error setting certificate file: %s", c.ValueOr("cacert", ""))
	}
	return nil
}

// valueOf returns an option's value, or the content of the file that it names.
func (c *curl) valueOf(option getopt.Option) (string, error) {
	name := fileNamedBy(option)
	if name == "" {
		return option.Value, nil
	}
	data, err := readAll(c.Job, name)
	if c.held += len(data); c.held > maxHeld {
		return "", &localError{name: name, cause: errTooMuchHeld}
	}
	return string(data), err
}

func (c *curl) configureHeaders() error {
	header := c.request.header
	var cookies []string
	if c.Flags.Has("b", "c") {
		c.request.jar = new(cookieJar)
	}
	for _, option := range c.Flags.Options {
		var err error
		switch {
		case option.Name == "H":
			err = c.addHeaders(option)
		case option.Name == "w":
			c.report, err = c.valueOf(option)
		case option.Name == "b" && fileNamedBy(option) == "":
			cookies = append(cookies, option.Value)
		case option.Name == "b":
			text, _ := c.valueOf(option) // a jar that is not there yet is empty
			c.request.jar.load(text)
		}
		if err != nil {
			return err
		}
	}
	defaults := map[string]string{
		"Accept": "*/*", "User-Agent": c.ValueOr("A", "curl/7.88.1"), "Cookie": strings.Join(cookies, ";"),
		"Referer": strings.TrimSuffix(c.ValueOr("e", ""), ";auto"),
	}
	if user, given := c.Flags.Value("u"); given {
		name, password, _ := strings.Cut(user, ":")
		defaults["Authorization"] = basicAuthorization(name + ":" + password)
	}
	if token, given := c.Flags.Value("oauth2-bearer"); given {
		defaults["Authorization"] = "Bearer " + token
	}
	if span, given := c.Flags.Value("r"); given {
		defaults["Range"] = "bytes=" + span
	}
	if c.Flags.Has("json") {
		defaults["Accept"], defaults["Content-Type"] = "application/json", "application/json"
	}
	if c.Flags.Has("compressed") {
		defaults["Accept-Encoding"] = "deflate, gzip"
	}
	addDefaults(header, defaults)
	return nil
}

func (c *curl) addHeaders(option getopt.Option) error {
	text, err := c.valueOf(option)
	lines := []string{text}
	if fileNamedBy(option) != "" {
		lines = strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	}
	for _, line := range lines {
		if line != "" {
			err = cmp.Or(err, addHeader(c.request.header, line))
		}
	}
	return err
}
