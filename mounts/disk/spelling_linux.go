package disk

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mayIgnoreCase asks the filesystems that can tell. Any other may.
func mayIgnoreCase(dir int) bool {
	const casefoldFlag = 0x40000000 // FS_CASEFOLD_FL
	var st unix.Statfs_t
	if unix.Fstatfs(dir, &st) != nil {
		return true
	}
	switch uint32(st.Type) {
	case unix.BTRFS_SUPER_MAGIC, unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1, unix.RAMFS_MAGIC, unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return false
	case unix.EXT4_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		flags, err := unix.IoctlGetUint32(dir, unix.FS_IOC_GETFLAGS)
		return err == nil && flags&casefoldFlag != 0 // one that has no flags lacks this one too
	case unix.XFS_SUPER_MAGIC:
		return xfsIgnoresCase(dir)
	}
	return true
}

func xfsIgnoresCase(dir int) bool {
	const (
		getGeometry = 0x80705864 // XFS_IOC_FSGEOMETRY_V1
		flagsWord   = 23
		asciiCI     = 1 << 12 // XFS_FSOP_GEOM_FLAGS_DIRV2CI
	)
	var geometry [28]uint32
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(dir), getGeometry, uintptr(unsafe.Pointer(&geometry)))
	return errno != 0 || geometry[flagsWord]&asciiCI != 0
}
