package posix

// A FileID tells a file from any other, where its backend has inode numbers.
type FileID struct{ Dev, Ino uint64 }
