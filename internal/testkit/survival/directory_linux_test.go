package survival

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func init() {
	roles["embedded"] = runEmbedded
	roles["driver-without-fifos"] = refusing(runDriver, unix.SYS_MKNODAT)
	roles["driver-without-sockets"] = refusing(runDriver, unix.SYS_BIND)
	roles["driver-without-either"] = refusing(runDriver, unix.SYS_MKNODAT, unix.SYS_BIND)
	roles["driver-as-member"] = asUser(runDriver, driverUser, sharedGroup)
	roles["driver-as-outsider"] = asUser(runDriver, driverUser)
	roles["echo-as-member"] = asUser(runEcho, clientUser, sharedGroup)
}

// runEmbedded is the README's program: an embedded driver and a stream, both with default settings.
func runEmbedded(ctx context.Context, r role) error {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	if err != nil {
		return err
	}
	defer d.Close()
	r.Dir = d.Dir()
	c, err := aeron.Connect(ctx, r.clientConfig())
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.AddPublication(ctx, "aeron:ipc", streamID); err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return nil
}

func TestKilledEmbeddedDriversGiveTheirSpaceBack(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	s.contained = true // so every driver has the process id 1
	s.start("embedded")
	live, err := filepath.Glob("/dev/shm/aeron-embedded-*/publications/*")
	s.ok(err)
	for round := range 6 {
		s.contained = round%2 == 0
		p := s.start("embedded")
		if !s.contained {
			s.signal(p, syscall.SIGINT)
			_, _ = p.ReadLine(s.ctx) // fails once the process has ended
		}
		p.Kill()
	}
	dirs, err := filepath.Glob("/dev/shm/aeron-embedded-*")
	if s.ok(err); len(dirs) != 2 || len(live) != 1 {
		t.Fatalf("want the directories of the live driver and of the last dead one, got %v", dirs)
	}
	_, err = os.Stat(live[0])
	s.ok(err)
}

func TestWithoutDevShmTheTemporaryDirectoryServes(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("AERON_DIR", "")
	s.ok(syscall.Mount("tmpfs", "/dev", "tmpfs", syscall.MS_RDONLY, ""))
	defer func() { s.ok(syscall.Unmount("/dev", 0)) }()
	d, err := driver.Launch(s.ctx, driver.Config{})
	s.ok(err)
	defer d.Close()
	if filepath.Dir(d.Dir()) != temp {
		t.Fatalf("the driver is in %s", d.Dir())
	}
	s.Dir = ""
	pub, sub := s.pair(s.connect(), streamID, streamID)
	s.roundTrip(pub, sub, "hello")
}

// refusing runs a role in a process where the given system calls fail with EPERM. That is how mknod
// and bind fail on a file system that has no FIFOs or sockets, such as FAT.
func refusing(run func(context.Context, role) error, calls ...uint32) func(context.Context, role) error {
	return func(ctx context.Context, r role) error {
		filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
		for _, call := range calls {
			filter = append(filter,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
		}
		filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		runtime.LockOSThread()
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
			uintptr(unsafe.Pointer(&program))); errno != 0 {
			return errno
		}
		return run(ctx, r)
	}
}

func TestFileSystemWithoutFIFOsOrSockets(t *testing.T) {
	for lacking, absent := range map[string][]string{"fifos": {"bells/0"}, "sockets": {"driver.sock"}, "either": {"bells/0", "driver.sock"}} {
		t.Run(lacking, func(t *testing.T) {
			s := newStage(t)
			s.start("driver-without-" + lacking)
			s.start("echo")
			pub, sub := s.pair(s.connect(), streamID, streamID+1)
			s.roundTrip(pub, sub, "hello")
			for _, name := range absent {
				_, err := os.Lstat(filepath.Join(s.Dir, name))
				s.fails(err, fs.ErrNotExist)
			}
		})
	}
}

// These ids need no entries in the user database.
const driverUser, clientUser, sharedGroup = 61001, 61002, 61003

func asUser(run func(context.Context, role) error, id int, groups ...int) func(context.Context, role) error {
	return func(ctx context.Context, r role) error {
		if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(id), syscall.Setuid(id)); err != nil {
			return err
		}
		syscall.Umask(0o022)
		return run(ctx, r)
	}
}

func TestPreparedDirectoryKeepsItsGroup(t *testing.T) {
	for name, c := range map[string]struct {
		owner  int
		driver string
	}{
		"the driver's": {driverUser, "driver-as-member"},
		"root's":       {0, "driver-as-member"},
		"an outsider":  {driverUser, "driver-as-outsider"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			const mode = fs.ModeDir | fs.ModeSetgid | 0o770
			s.ok(errors.Join(os.Chmod(filepath.Dir(s.Dir), 0o755), os.Mkdir(s.Dir, 0o700)))
			if err := os.Chown(s.Dir, c.owner, sharedGroup); err != nil {
				testenv.Missing(t, err)
			}
			s.ok(os.Chmod(s.Dir, mode))
			s.start(c.driver).Kill()
			s.start(c.driver)
			s.start("echo-as-member")
			pub, sub := s.pair(s.connect(), streamID, streamID+1)
			s.roundTrip(pub, sub, "hello")
			info, err := os.Stat(s.Dir)
			if s.ok(err); info.Mode() != mode || info.Sys().(*syscall.Stat_t).Gid != sharedGroup {
				t.Fatalf("the directory has the mode %v and the group %d", info.Mode(), info.Sys().(*syscall.Stat_t).Gid)
			}
		})
	}
}
