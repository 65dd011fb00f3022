package buffer

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// unlimitedFrom is the figure from which a cgroup of the first version means that it has no limit.
const unlimitedFrom = 1 << 60

// MemoryLimit returns the lower of GOMEMLIMIT and the limit of the process's cgroup, or math.MaxInt64 if
// there is neither.
func MemoryLimit() int64 {
	const onlyRead = -1
	return min(debug.SetMemoryLimit(onlyRead), cgroupLimit(os.DirFS("/")))
}

// cgroupLimit returns the lowest limit on memory of the process's cgroup and those above it.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // Other systems than Linux have none.
	for line := range strings.Lines(string(groups)) {
		// A line is "number:controllers:group", and the second version names no controllers.
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		switch controllers {
		case "":
			limit = min(limit, lowestAbove(root, "sys/fs/cgroup", group, "memory.max"))
		case "memory":
			limit = min(limit, lowestAbove(root, "sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
		}
	}
	return limit
}

// lowestAbove reads a file in a group and in each above it. In a container, only the topmost may be there.
func lowestAbove(root fs.FS, mount, group, file string) int64 {
	limit := int64(math.MaxInt64)
	for group = path.Join("/", group); ; group = path.Dir(group) {
		text, _ := fs.ReadFile(root, path.Join(mount, group, file))
		n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err == nil && n < unlimitedFrom {
			limit = min(limit, n)
		}
		if group == "/" {
			return limit
		}
	}
}
