package config

import "strings"

// Git is the value of "git": what git inside may have done on the host, with the user's own keys.
type Git struct {
	Fetch, Sign bool
	// Push holds patterns of branches, in which "*" is any text. One that starts with "+" also allows a force and a deletion.
	Push []string
}

// UsesRemotes reports whether the project's remotes are reached through the host.
func (g Git) UsesRemotes() bool { return g.Fetch || len(g.Push) > 0 }

func (g *Git) read(v value) {
	v.fields(keys{
		"fetch": func(v value) { g.Fetch = v.boolean() },
		"sign":  func(v value) { g.Sign = v.boolean() },
		"push": func(v value) {
			for _, item := range v.list() {
				pattern := item.word()
				if name := strings.TrimPrefix(pattern, "+"); name == "" || name == "true" || strings.HasPrefix(name, "refs/") || strings.ContainsAny(name, " :~^?[\\") {
					item.fail(`write the names of branches, such as ["agent/*"]`)
				}
				g.Push = append(g.Push, pattern)
			}
		},
	})
}
