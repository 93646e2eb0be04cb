package catalog

import "strings"

// systemTools change the machine itself.
var systemTools = []entry{
	{names: "mkfs mkfs.* mke2fs mkdosfs mkntfs newfs", more: func(c *call) {
		if !c.rehearsal {
			c.forbid("mkfs.", "it formats a filesystem")
		}
	}},
	{names: "lsblk blkid findmnt lsof lsmod lspci lsusb lshw dmidecode netstat pvs vgs lvs pvdisplay vgdisplay lvdisplay dumpe2fs free uptime", inspects: always},
	{names: "smartctl", inspects: "-a|-i|-H|-x|--all|--info|--health !-s|-t|-o|-S"},
	{names: "ss", inspects: "!-K|--kill|-D"},
	{names: "dmesg", inspects: "!-c|-C|-D|-E|-n|--clear|--read-clear"},
	{names: "fsck fsck.* e2fsck xfs_repair", inspects: "-n|-N"},
	{names: "fdisk sfdisk gdisk cfdisk", destroys: harms{{changesDisks, always}}, inspects: "-l|--list|-d|--dump|-J|--json|-V|-n|--no-act"},
	{names: "sgdisk", destroys: harms{{changesDisks, sgdiskChanges}}, inspects: "-P|--pretend, -p|--print|-v|--verify|-i|--info !" + sgdiskChanges},
	{names: "parted", destroys: harms{{changesDisks, always}}, inspects: "-l|--list, ~print !~mk*|rm|resize*|set|name|toggle|rescue"},
	{names: "wipefs", options: "a|all o|offset= n|no-act t|types=", destroys: harms{{changesDisks, always}}, inspects: "-n, !-a|-o"},
	{names: "mkswap blkdiscard nwipe swapoff", destroys: harms{{changesDisks, always}}},
	{names: "lvremove vgremove pvremove lvreduce pvcreate", destroys: harms{{changesDisks, always}}, inspects: "-t|--test"},
	{names: "lvresize", options: "L|size= l|extents=", destroys: harms{{changesDisks, "-L=-*|-l=-*"}}},
	{names: "lvm dmsetup", destroys: harms{{changesDisks, "lvremove|vgremove|pvremove|lvreduce|remove|remove_all|wipe_table"}}, inspects: reports},
	{names: "mount umount", options: "t|types= o|options=", destroys: harms{{changesDisks, always}}, inspects: "!~* !-a|--all"},
	{names: "cryptsetup", destroys: harms{{changesDisks, "luksformat|erase|lukserase|lukskillslot|luksremovekey|reencrypt"}}, inspects: "status|isluks|luksuuid|luksdump !--dump-*"},
	{names: "mdadm", destroys: harms{{changesDisks, "--zero-superblock|--create|-C|--stop|-S|--remove|--fail"}}, inspects: "--detail|-D|--examine|-E|--query|-Q"},
	{names: "hdparm", destroys: harms{{changesDisks, "--security-erase*|--trim-sector*|--write-sector|--make-bad-sector"}}, inspects: "-I|-i !--*-*"},
	{names: "badblocks", destroys: harms{{changesDisks, "-w"}}, inspects: "!-w|-n|-o"},
	{names: "nvme", destroys: harms{{changesDisks, "format|sanitize|delete-ns|write-zeroes"}}, inspects: "list*|id-*|*-log"},
	{names: "zfs zpool", destroys: harms{{destroysStored, "destroy|rollback|labelclear, receive|recv -F, create -f"}}, inspects: reports + ", destroy|create|receive|recv -n"},
	{names: "btrfs", destroys: harms{{destroysStored, "sub* del*, device delete|remove"}}, inspects: "_ list|show|df|usage|du|status|stats"},
	{names: "diskutil tmutil", destroys: harms{{changesDisks, "erase*|*erase|zerodisk|randomdisk|partitiondisk|reformat|delete*, apfs delete*|erase*"}}, inspects: reports},

	{names: "shutdown", destroys: harms{{stopsPrograms, always}}, spares: "-c, -k", inspects: "--show"},
	{names: "reboot halt poweroff init telinit killall5", destroys: harms{{stopsPrograms, always}}},
	{names: "killall pkill", operands: uses{text}, destroys: harms{{stopsPrograms, always}}, inspects: "-0 !-1 !-2 !-3, --signal=0, -l|--list !~*, -V"},
	{names: "kill", traits: Far, operands: uses{text}, more: kill},
	{names: "fuser", destroys: harms{{stopsPrograms, always}}, inspects: "!-k|--kill"},
	{
		names: "systemctl", options: "! H|host= M|machine= t|type= p|property=", traits: Far, inspects: reports + ", cat|is-*|list-*",
		destroys: harms{{stopsPrograms, "poweroff|reboot|halt|kexec|kill|isolate|rescue|emergency"}, {changesServices, "stop|disable|enable|mask|clean"}},
	},
	{names: "service rc-service", traits: Far, destroys: harms{{changesServices, "_ stop"}}, inspects: "_ status, --status-all"},
	{names: "launchctl", destroys: harms{{changesServices, "unload|remove|bootout|disable"}}, inspects: reports},
	{names: "crontab", options: "u=", destroys: harms{{changesServices, always}}, inspects: "-l !-r"},
	{names: "journalctl", destroys: harms{{deletesFiles, "--vacuum-*"}}, inspects: "!--vacuum-*|--rotate|--flush|--setup-keys"},
	{names: "iptables ip6tables", options: "L|list S|list-rules C|check t|table= V|version", destroys: harms{{changesServices, always}}, inspects: "-L|-S|-C|-V !-F|--flush|-Z"},
	{names: "nft", destroys: harms{{changesServices, always}}, inspects: "list|describe|monitor !~*;*, -c|--check"},
	{names: "ufw", destroys: harms{{changesServices, always}}, inspects: reports + ", app list|info, --dry-run"},
	{names: "insmod rmmod modprobe", destroys: harms{{changesServices, always}}, inspects: "-n|--show*"},
	{names: "ip", options: "-", destroys: harms{{changesServices, "_ flush|del|delete, link set ~down"}}, inspects: "_ show|list|get"},
	{names: "passwd", destroys: harms{{changesAccounts, always}}, inspects: "-S|--status"},
	{names: "chpasswd useradd userdel usermod deluser groupdel delgroup", destroys: harms{{changesAccounts, always}}},
	{names: "visudo", destroys: harms{{changesAccounts, always}}, inspects: "-c|--check"},
	{names: "gpg gpg2", destroys: harms{{"it deletes keys", "--delete-*"}}},
	{names: "mirage-mount", destroys: harms{{grantsPermission, "trust|allow|approve|init"}}},
}

const (
	reports       = "list|ls|status|show|get|info|print|table|history|iostat|version"
	sgdiskChanges = "-Z|-z|-o|-d|-n|-l|-t|-g|-m|--zap*|--clear|--delete|--new|--load-backup"
)

// kill minds the process ids that stand for the whole machine.
func kill(c *call) {
	for i, word := range c.args {
		isSignal := i == 0 && strings.HasPrefix(word, "-") || i == 1 && oneOf(c.args[0], "-s -n")
		if !isSignal && oneOf(word, "1 -1") && !oneOf(c.args[0], "-0 -l -L") {
			c.harm("kill "+word, stopsPrograms)
		}
	}
}
