package permission

// The tools that stand for their whole class in a rule.
const (
	Bash     = "Bash"
	Read     = "Read"
	Edit     = "Edit"
	WebFetch = "WebFetch"
)

// A Class says how a tool's calls are judged.
type Class uint8

// The classes.
const (
	ClassGeneric  Class = iota // by its name; without a rule it is asked about
	ClassBash                  // it runs a shell line
	ClassFile                  // it changes the file at a path
	ClassWebFetch              // it fetches a URL
	ClassReadOnly              // it changes nothing, and may read a path
)

// A Call is one use of a tool.
type Call struct {
	Tool string
	// Resource is the line, path or URL that the tool's class is about. Other tools have none.
	Resource string
	// Dir is the absolute working directory.
	Dir string
	// Input is the tool's whole input as a JSON object, if it is known.
	Input string
}

// A Decision is the word on a call.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)
