package monitor

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/units"
)

// Severity grades a Finding.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning" // messages flow, but less well than they could
	Problem Severity = "problem" // messages cannot flow
)

// Finding is the outcome of one check.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check is "driver", "space", "sockets", "publication", "subscription", "tls", "archive", "cluster", "errors" or "loss".
	Check  string `json:"check"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// The sizes that this module's driver uses by default, and upstream's largest default term.
const (
	usualTermLength    = 4 << 20
	upstreamTermLength = 64 << 20
	usualSocketBuffer  = 2 << 20
)

// recently is how long errors and loss stay worth a warning.
const recently = 5 * time.Minute

const slowRemedy = "speed that consumer up, or subscribe with tether=false if it may miss messages"

// Diagnose checks the host, the driver, and each publication and subscription. The first finding is about the driver.
func (m *Monitor) Diagnose() []Finding {
	s, err := m.Snapshot()
	findings := []Finding{checkDriver(s, err), m.checkSpace(s)}
	findings = append(findings, checkSockets()...)
	if err != nil {
		return findings
	}
	if s.Driver.State == Running {
		findings = append(findings, checkPublications(s)...)
		findings = append(findings, checkSubscriptions(s)...)
		findings = append(findings, checkSecurity(s.Counters)...)
		findings = append(findings, checkArchives(s.Archives())...)
		findings = append(findings, checkCluster(s.ClusterNodes())...)
	}
	return append(findings, m.checkErrors(), m.checkLoss())
}

func checkDriver(s *Snapshot, err error) Finding {
	problem := func(detail error, remedy string) Finding { return Finding{Problem, "driver", detail.Error(), remedy} }
	switch {
	case errors.Is(err, ErrNoDriver):
		return problem(err, "run aeron driver, or point --dir or AERON_DIR at the driver's directory")
	case errors.Is(err, fs.ErrPermission):
		return problem(err, "run as the driver's user, or share its directory with a group of yours")
	case err != nil:
		return problem(err, "start a driver, which replaces the file")
	}
	switch d := s.Driver; d.State {
	case Running:
		return Finding{OK, "driver", fmt.Sprintf("pid %d, version %s, is running in %s", d.PID, d.Version, d.Dir), ""}
	case Silent:
		return problem(d.Err(), "continue the process if it is suspended; if it has gone, the directory is stale: start a driver over it")
	default:
		return problem(d.Err(), "the directory is stale: start a driver over it")
	}
}

// Space returns the free and total bytes of the file system that holds the directory, or would hold it.
func (m *Monitor) Space() (free, total int64, err error) {
	for dir := m.dir; ; dir = filepath.Dir(dir) {
		if free, total, err = shm.FreeSpace(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return free, total, err
		}
	}
}

func (m *Monitor) checkSpace(s *Snapshot) Finding {
	free, total, err := m.Space()
	if err != nil {
		return Finding{Warning, "space", err.Error(), "check the directory's path and permissions"}
	}
	term := usualTermLength
	if s != nil && !s.Driver.Native {
		term = upstreamTermLength
	}
	logs := free / int64(logbuf.FileLength(term, logbuf.MinPageSize))
	f := Finding{Severity: OK, Check: "space", Detail: fmt.Sprintf("%d of %d MiB are free: room for %d more logs at term-length=%s",
		free>>20, total>>20, logs, units.FormatSize(int64(term)))}
	if logs < 2 { // a request and its reply
		f.Severity, f.Remedy = Warning, "enlarge the file system (--shm-size for a container), close streams, or use a smaller term-length"
	}
	if free < int64(logbuf.FileLength(logbuf.MinTermLength, logbuf.MinPageSize)) {
		f.Severity = Problem
	}
	return f
}

// socketLimit is the largest buffer that the system grants a socket, and the setting that raises it.
type socketLimit struct {
	setting string
	bytes   int
}

func checkSockets() []Finding {
	limits, err := socketLimits()
	if err != nil {
		return []Finding{{Warning, "sockets", "cannot make a UDP socket: " + err.Error(), "only IPC will work here"}}
	}
	var findings []Finding
	for _, l := range limits {
		f := Finding{Severity: OK, Check: "sockets", Detail: fmt.Sprintf("%s allows buffers of %d KiB", l.setting, l.bytes>>10)}
		if l.bytes < usualSocketBuffer {
			f.Severity, f.Detail = Warning, f.Detail+", which caps a UDP stream's rate"
			f.Remedy = fmt.Sprintf("sysctl -w %s=%d on the host, then restart the driver", l.setting, 2*usualSocketBuffer)
		}
		findings = append(findings, f)
	}
	return findings
}

func checkPublications(s *Snapshot) []Finding {
	var findings []Finding
	healthy := 0
	for i := range s.Streams {
		st := &s.Streams[i]
		p := st.Publisher
		if p == nil || p.Closed {
			continue
		}
		name := func() string {
			return fmt.Sprintf("stream %d, session %d, on %s from %v", st.StreamID, st.SessionID, st.Channel, p.Client)
		}
		switch {
		case p.Reason != "" && p.Connected:
			findings = append(findings, Finding{Problem, "publication", name() + " is stuck: " + p.Reason, p.Remedy})
		case p.Reason != "":
			findings = append(findings, Finding{Problem, "publication", name() + " is not connected: " + p.Reason, p.Remedy})
		case p.BackPressured:
			findings = append(findings, Finding{
				Warning, "publication", fmt.Sprintf("%s is held back by %v, %d bytes behind", name(), st.Slowest, st.Lag()),
				slowRemedy,
			})
		default:
			healthy++
		}
	}
	if healthy > 0 || len(findings) == 0 {
		findings = append(findings, Finding{OK, "publication", fmt.Sprintf("%d connected and free to publish", healthy), ""})
	}
	return findings
}

func (m *Monitor) checkErrors() Finding {
	list, err := m.Errors()
	if err != nil {
		return Finding{Warning, "errors", err.Error(), "restart the driver"}
	}
	if detail := latestError(list); detail != "" {
		return Finding{Warning, "errors", detail, "run aeron errors"}
	}
	return Finding{OK, "errors", fmt.Sprintf("%d logged, none in the last %.0f minutes", len(list), recently.Minutes()), ""}
}

// latestError describes the latest error of a log. It is empty unless that is recent.
func latestError(list []Error) string {
	var latest Error
	for _, e := range list {
		if !e.Last.Before(latest.Last) {
			latest = e
		}
	}
	age := time.Since(latest.Last)
	if age >= recently {
		return ""
	}
	line, _, _ := strings.Cut(latest.Text, "\n")
	return fmt.Sprintf("%d logged; %v ago: %.300s", len(list), max(age, 0).Round(time.Second), line)
}

func (m *Monitor) checkLoss() Finding {
	list, err := m.Loss()
	if err != nil {
		return Finding{Warning, "loss", err.Error(), "restart the driver"}
	}
	n := 0
	for _, l := range list {
		if time.Since(l.Last) < recently {
			n++
		}
	}
	f := Finding{OK, "loss", fmt.Sprintf("%d received streams had gaps in the last %.0f minutes", n, recently.Minutes()), ""}
	if n > 0 {
		f.Severity, f.Remedy = Warning, "run aeron loss; raise the socket buffer limits, or check the network"
	}
	return f
}
