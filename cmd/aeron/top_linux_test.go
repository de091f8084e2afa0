package main

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func TestTopInATerminal(t *testing.T) {
	s, _ := launchSite(t, driver.Config{})
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, err)
	}
	defer keyboard.Close()
	fd := int(keyboard.Fd())
	s.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	s.check(err)
	tty, err := os.OpenFile("/dev/pts/"+itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	defer tty.Close()
	var screen transcript
	go io.Copy(&screen, keyboard) //nolint:errcheck // it ends with the terminal

	s.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 20, Col: 50}))
	j := s.start(tty, tty, "top", "--interval=20ms")
	s.publish("writer", "aeron:ipc", 7)
	s.awaits(&screen, "unconnected: no subscriber")
	s.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 20, Col: 200}))
	s.awaits(&screen, "SESSION")
	_, err = keyboard.WriteString("sq")
	s.check(err)
	s.awaits(&screen, "order: rate", leaveScreen)
	if j.wait() != 0 {
		t.Fatal(&j.stderr)
	}
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
		t.Errorf("the terminal was left raw: %v", err)
	}
}
