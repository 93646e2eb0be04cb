package catalog

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

const sshOptions = "B= b= c= D= E= e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w= 4 6 A a C f G g K k M N n q s T t V v X x Y y"

// transferTools reach other machines.
var transferTools = []entry{
	{
		names: "curl", traits: Far, operands: uses{text}, reads: "T cacert K", keys: "E key netrc-file", writes: "D c trace trace-ascii stderr etag-save", more: curl,
		options: "! o|output= O|remote-name remote-name-all output-dir= C|continue-at= X|request= H|header= d|data|data-ascii= data-raw= " +
			"data-binary= data-urlencode= json= F|form= form-string= T|upload-file= u|user= oauth2-bearer= A|user-agent= e|referer= " +
			"b|cookie= c|cookie-jar= r|range= D|dump-header= w|write-out= cacert= m|max-time= connect-timeout= retry= retry-delay= " +
			"retry-max-time= max-redirs= max-filesize= url= proto= noproxy= K|config= E|cert= key= netrc-file= x|proxy= U|proxy-user= " +
			"resolve= connect-to= unix-socket= trace= trace-ascii= stderr= etag-save= limit-rate= Q|quote= z|time-cond= y= Y= " +
			"s|silent S|show-error f|fail L|location k|insecure i|include I|head v|verbose",
	},
	{
		names: "wget", traits: Far, operands: uses{text}, reads: "post-file body-file ca-certificate i load-cookies config", writes: "o a save-cookies", more: wget,
		options: "O|output-document= P|directory-prefix= o|output-file= a|append-output= i|input-file= n= T|timeout= t|tries= w|wait= " +
			"waitretry= header= U|user-agent= referer= user|http-user= password|http-password= post-data= post-file= method= body-data= " +
			"body-file= max-redirect= ca-certificate= progress= load-cookies= save-cookies= config= e|execute= l|level= A|accept= R|reject= spider r|recursive q|quiet",
	},
	{names: "http https xh", traits: Far, destroys: harms{{deletesRemotely, "delete"}}, spares: "--offline"},
	{names: "ssh autossh", options: "+ " + sshOptions, traits: Far | Elsewhere, operands: uses{text}, keys: "i F", writes: "E", more: ssh},
	{names: "mosh", options: "+ ssh= p|port= server=", traits: Far | Elsewhere, operands: uses{text}, runs: wordsAfter(1)},
	{names: "pssh parallel-ssh", options: "+ h|hosts= H|host= l|user= p|par= t|timeout= o|outdir= e|errdir= O|option= x= X=", traits: Far | Elsewhere, runs: asScript},
	{names: "pdsh clush", options: "+ w= x= g= l= f= t= u= R= o=", traits: Far | Elsewhere, runs: asScript},
	{names: "scp", options: "c= F= i= J= l= o= P= S= D= X=", traits: Far, operands: uses{text}, keys: "i F", walks: "r", more: func(c *call) { c.copyBetweenHosts(Read) }},
	{names: "sftp", options: "B= b= c= D= F= i= J= l= o= P= R= S= s= X=", traits: Far, keys: "i F"},
	{
		names: "rsync", traits: Far, operands: uses{text}, reads: "exclude-from include-from files-from", keys: "password-file", writes: "log-file",
		walks: "r a", spares: "-n, --list-only", more: rsync,
		options: "! r|recursive a|archive n|dry-run e|rsh= f|filter= exclude= include= exclude-from= include-from= files-from= password-file= log-file= " +
			"rsync-path= chmod= chown= bwlimit= timeout= port= max-size= min-size= max-delete= link-dest= compare-dest= copy-dest= " +
			"backup-dir= suffix= partial-dir= temp-dir= info= out-format= B|block-size= M|remote-option=",
	},
	{names: "nc ncat netcat", options: "e|exec= c|sh-exec=", traits: Far, destroys: harms{{"it hands a program to the network", "-e|-c"}}},
	{names: "socat telnet ftp", traits: Far},
}

const deletesRemotely = "it asks a server to delete something"

// request notes an address, and what a server is asked to do with it.
func (c *call) request(method, address string) {
	if lower := strings.ToLower(address); strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://") {
		c.URLs = append(c.URLs, address)
	}
	if strings.EqualFold(method, "DELETE") || strings.Contains(address, "/_delete_by_query") || strings.Contains(address, "/tsdb/delete_series") {
		c.harm(c.name+" DELETE", deletesRemotely)
	}
}

func parseURL(address string) *url.URL {
	if !strings.Contains(address, "://") && !strings.HasPrefix(strings.ToLower(address), "file:") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return &url.URL{}
	}
	return u
}

func curl(c *call) {
	for _, o := range c.Options {
		if name := curlInput(o.Name, o.Value); name != "" {
			c.addOrStream(Read, name)
		}
	}
	for _, data := range c.values("d data-raw data-binary") {
		if fits("drop *|truncate *|delete from *|q=drop *", data) { // some databases take statements over HTTP
			c.addCode(SQL, []string{data})
		}
	}
	var addresses []string
	for i, word := range c.Operands {
		if c.Doubtful[i] && !strings.Contains(word, "://") {
			c.add(Read|Guessed, word)
		}
		addresses = append(addresses, word)
	}
	addresses = append(addresses, c.values("url")...)
	for _, address := range addresses {
		if u := parseURL(address); u.Scheme == "file" {
			c.add(cmp.Or(when(c.has("T"), Write), Read), u.Path)
		}
		c.request(c.value("X"), address)
	}
	// The first -o or -O goes with the first address, and so on.
	outputs := slices.DeleteFunc(slices.Clone(c.Options), func(o getopt.Option) bool { return o.Name != "o" && o.Name != "O" })
	for i, address := range addresses {
		_, name := path.Split(parseURL(address).EscapedPath())
		if i < len(outputs) && outputs[i].Name == "o" {
			name = outputs[i].Value
		} else if i >= len(outputs) && !c.has("remote-name-all") {
			continue
		}
		dir := c.value("output-dir")
		if name != "" && name != "-" && dir != "" {
			c.add(Write, dir+"/"+name)
		} else if name != "" {
			c.addOrStream(Write, name)
		}
	}
}

// curlInput returns the file that an option's value names, or "".
func curlInput(option, value string) string {
	_, afterAt, _ := strings.Cut(value, "@")
	_, content, assigns := strings.Cut(value, "=")
	switch {
	case option == "b" && !assigns:
		return value
	case oneOf(option, "d data-binary json H w") && strings.HasPrefix(value, "@"), option == "data-urlencode" && !assigns:
		return afterAt
	case option == "F" && strings.IndexAny(content, "@<") == 0:
		name, _, _ := strings.Cut(content[1:], ";")
		return strings.Trim(name, `"`)
	}
	return ""
}

func wget(c *call) {
	c.addOrStream(Write, c.values("O")...)
	for _, address := range c.Operands {
		c.request(c.value("method"), address)
		u := parseURL(address)
		_, name := path.Split(u.Path)
		if name = cmp.Or(name, "index.html"); u.RawQuery != "" {
			name += "?" + strings.ReplaceAll(u.RawQuery, "/", "%2F")
		}
		c.add(when(!c.has("O spider"), Write), beneath(c.value("P"), name))
	}
}

// ssh takes options on both sides of the host.
func ssh(c *call) {
	after := getopt.Spec("+ " + sshOptions).Skim(c.operandsFrom(1))
	c.Options = append(c.Options, after.Options...)
	c.runScript(strings.Join(after.Operands, " "))
	if len(after.Operands) == 0 {
		c.Input = Shell
	}
	for _, setting := range c.values("o") {
		key, script, _ := strings.Cut(strings.Replace(setting, " ", "=", 1-min(1, strings.Count(setting, "="))), "=")
		if oneOf(strings.ToLower(key), "proxycommand localcommand remotecommand") {
			c.runScript(script)
		}
	}
}

// copyBetweenHosts names the files of scp or rsync that are on this machine, and returns the target.
func (c *call) copyBetweenHosts(source Use) (target string) {
	if len(c.Operands) < 2 {
		return ""
	}
	sources, target := c.Operands[:len(c.Operands)-1], c.Operands[len(c.Operands)-1]
	for _, name := range sources {
		c.add(when(!isRemote(name), source), name)
	}
	if isRemote(target) {
		return Unknown
	}
	c.add(Write|when(strings.HasSuffix(target, "/") || len(sources) > 1, Guessed), target)
	for _, name := range sources {
		c.add(Write|Perhaps, beneath(target, path.Base(name[strings.IndexByte(name, ':')+1:])))
	}
	return target
}

func isRemote(name string) bool {
	host, _, found := strings.Cut(name, ":")
	return found && !strings.Contains(host, "/")
}

func rsync(c *call) {
	moves := c.has("remove-source-files remove-sent-files")
	target := c.copyBetweenHosts(cmp.Or(when(moves, Write), Read))
	if c.givenOption("--del|--delete*") != "" {
		c.harm("rsync --delete", deletesFiles, target)
	}
	if moves {
		c.harm("rsync --remove-source-files", deletesFiles, c.Operands[:max(0, len(c.Operands)-1)]...)
	}
	c.runScript(c.value("rsync-path"))
}
