package agentkit

import (
	"fmt"
	"time"
)

// An Agent is how one real agent is set up and what its tools are called.
type Agent struct {
	// Name is that of its program.
	Name string
	// Turn is the arguments for one turn in which it asks its user nothing, and Continue those for a
	// further turn of the last conversation. The prompt comes after them.
	Turn, Continue []string
	// Setup returns the files in HOME and the variables that lead it to a model.
	Setup func(model *Model) (files map[string]string, env []string)
	// Login returns the files in HOME of an OAuth login. Lapse is the seconds after which it takes that for expired by
	// itself, or "0" if it waits to be told.
	Login func(access, refresh string) map[string]string
	Lapse string
	// loginTurn, if set, is Turn for that login.
	loginTurn []string
	// Run, Read and Write are its tools' calls. Paths are absolute.
	Run   func(line string) Call
	Read  func(path string) Call
	Write func(path, text string) Call
}

// Key is the made-up one that each agent is set up with.
const Key = "sk-made-up-0123456789abcdef"

func with(tool string, pairs ...string) Call {
	call := Call{tool, map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		call.Input[pairs[i]] = pairs[i+1]
	}
	return call
}

// WithLogin returns the agent with no key, and with its maker's own hosts.
func (a Agent) WithLogin() Agent {
	a.Setup = func(*Model) (map[string]string, []string) { return nil, nil }
	if a.loginTurn != nil {
		a.Turn = a.loginTurn
	}
	return a
}

// Agents returns Claude Code, Codex, Gemini CLI and opencode.
func Agents() []Agent { return []Agent{Claude(), Codex(), Gemini(), Opencode()} }

// Claude returns Claude Code, which refuses to run as root.
func Claude() Agent {
	return Agent{
		Name: "claude", Turn: []string{"--dangerously-skip-permissions", "-p"}, Continue: []string{"--dangerously-skip-permissions", "--continue", "-p"},
		Setup: func(model *Model) (map[string]string, []string) {
			return map[string]string{}, []string{"ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=" + Key}
		},
		Lapse: "0", Login: func(access, refresh string) map[string]string {
			const login = `{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":4102444800000,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`
			return map[string]string{".claude/.credentials.json": fmt.Sprintf(login, access, refresh)}
		},
		Run:   func(line string) Call { return with("Bash", "command", line) },
		Read:  func(path string) Call { return with("Read", "file_path", path) },
		Write: func(path, text string) Call { return with("Write", "file_path", path, "content", text) },
	}
}

// Codex returns Codex, which has no tool for reading.
func Codex() Agent {
	run := func(line string) Call { return with("exec_command", "cmd", line) }
	return Agent{
		Name: "codex", Turn: []string{"exec"}, Continue: []string{"exec", "resume", "--last"},
		Setup: func(model *Model) (map[string]string, []string) {
			const settings = "model = \"gpt-5.5\"\nmodel_provider = \"mock\"\n\n[model_providers.mock]\nname = \"mock\"\nbase_url = %q\nenv_key = \"MOCK_API_KEY\"\n"
			return map[string]string{".codex/config.toml": fmt.Sprintf(settings, model.URL+"/v1")}, []string{"MOCK_API_KEY=" + Key}
		},
		Lapse: "0", Login: func(access, refresh string) map[string]string {
			const login = `{"OPENAI_API_KEY":null,"tokens":{"id_token":%q,"access_token":%[1]q,"refresh_token":%q,"account_id":"account"},"last_refresh":%q}`
			return map[string]string{
				".codex/auth.json":   fmt.Sprintf(login, access, refresh, time.Now().UTC().Format(time.RFC3339)),
				".codex/config.toml": "model = \"gpt-5.5\"\nfeatures.enable_request_compression = false\n",
			}
		},
		Run:  run,
		Read: func(path string) Call { return run("cat " + path) },
		Write: func(path, text string) Call {
			return with("apply_patch", "input", "*** Begin Patch\n*** Add File: "+path+"\n+"+text+"\n*** End Patch\n")
		},
	}
}

// Gemini returns Gemini CLI.
func Gemini() Agent {
	return Agent{
		Name: "gemini", Turn: []string{"-m", "gemini-2.5-pro", "-y", "-p"}, Continue: []string{"-m", "gemini-2.5-pro", "-y", "--resume", "latest", "-p"},
		Setup: func(model *Model) (map[string]string, []string) {
			return map[string]string{
				".gemini/settings.json":       "{\n  // Comments are allowed here.\n  \"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}\n}\n",
				".gemini/trustedFolders.json": `{"/": "TRUST_FOLDER"}`,
			}, []string{"GOOGLE_GEMINI_BASE_URL=" + model.URL, "GEMINI_API_KEY=" + Key}
		},
		Lapse: "8", Login: func(access, refresh string) map[string]string {
			const login, early = `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expiry_date":%d}`, 5 * time.Minute
			return map[string]string{
				".gemini/oauth_creds.json":    fmt.Sprintf(login, access, refresh, time.Now().Add(early+8*time.Second).UnixMilli()),
				".gemini/settings.json":       `{"security": {"auth": {"selectedType": "oauth-personal"}}}`,
				".gemini/trustedFolders.json": `{"/": "TRUST_FOLDER"}`,
			}
		},
		Run:   func(line string) Call { return with("run_shell_command", "command", line) },
		Read:  func(path string) Call { return with("read_file", "file_path", path) },
		Write: func(path, text string) Call { return with("write_file", "file_path", path, "content", text) },
	}
}

// Opencode returns opencode.
func Opencode() Agent {
	return Agent{
		Name: "opencode", Turn: []string{"run", "-m", "anthropic/mock"}, Continue: []string{"run", "-m", "anthropic/mock", "--continue"},
		Setup: func(model *Model) (map[string]string, []string) {
			const settings = `{"permission": "allow", "provider": {"anthropic": {"options": {"baseURL": %q}, "models": {"mock": {}}}}}`
			return map[string]string{".config/opencode/opencode.json": fmt.Sprintf(settings, model.URL+"/v1")}, []string{"ANTHROPIC_API_KEY=" + Key}
		},
		loginTurn: []string{"run", "-m", "openai/gpt-5.4"},
		Lapse:     "8", Login: func(access, refresh string) map[string]string {
			const login = `{"openai":{"type":"oauth","access":%q,"refresh":%q,"expires":%d,"accountId":"account"}}`
			return map[string]string{
				".local/share/opencode/auth.json": fmt.Sprintf(login, access, refresh, time.Now().Add(8*time.Second).UnixMilli()),
				".config/opencode/opencode.json":  `{"permission": "allow"}`,
			}
		},
		Run:   func(line string) Call { return with("bash", "command", line, "description", "a step") },
		Read:  func(path string) Call { return with("read", "filePath", path) },
		Write: func(path, text string) Call { return with("write", "filePath", path, "content", text) },
	}
}
