package confine

// A Kind says what an [Entry] puts in the sandbox's root.
type Kind uint8

// The kinds of entry.
const (
	Served     Kind = iota // the same path of the FUSE filesystem
	Host                   // the host's Source, a path without symbolic links
	Memory                 // an empty, writable directory that ends with the sandbox
	Dir                    // an empty directory
	Link                   // a symbolic link to Source
	File                   // a file that holds Content, also in a system directory or over one of its files
	Device                 // the host's device node Source
	ServedFile             // the same file of the FUSE filesystem, whichever has that name at the time
	Mask                   // nothing, over whatever an earlier entry shows there
	Kept                   // nothing, but the init keeps the host's Path in reach, for a [Lane]
)

// An Entry is one part of the sandbox's root, beyond the system directories.
type Entry struct {
	Kind Kind
	// Path is clean and absolute, and leads through no symbolic link.
	Path    string
	Source  string
	Content []byte
	// Writable and NoExec apply to Served and Host.
	Writable bool
	NoExec   bool
}

// RunDir is a directory in the sandbox for File entries.
const RunDir = "/run/mirage-mount"

// Resolver is where programs in the sandbox send their DNS queries.
const Resolver = "127.0.0.1"

// SystemDirs returns the host's directories that every sandbox shows, read-only.
func SystemDirs() []string {
	return []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}
}

// OwnDirs returns the directories that every sandbox makes afresh.
func OwnDirs() []string { return []string{"/dev", "/proc", "/sys", "/run", "/var/tmp"} }
