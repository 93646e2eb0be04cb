// Package lanes has the kernel serve the directories that a tool can rebuild, such as node_modules, at the speed of the disk.
//
// Nothing in a lane is judged, logged or kept for a rollback. So a [Judge] lets a directory be one only if no rule could
// apply there, and it holds nothing that leads elsewhere. A [Set] binds it at its first use in a sandbox, takes the bind away for
// a rename or removal, and keeps any other move from crossing its edge.
package lanes
