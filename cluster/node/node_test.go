package node_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster/node"
	"github.com/aeron/aeron/cluster/service"
)

// TestMain lets this program stand in for the JVM. It writes its arguments to a file, and then fails or waits for a signal.
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "jvm" {
		m.Run()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := os.WriteFile(os.Args[3], []byte(strings.Join(os.Args[4:], "\n")+"\n"), 0o600); err == nil && os.Args[2] == "waits" {
		<-ctx.Done()
	}
	fmt.Println("no such class")
}

func config(t *testing.T, behaviour string) (cfg node.Config, argumentsFile string) {
	dir := t.TempDir()
	argumentsFile = filepath.Join(dir, "arguments")
	var port int
	if _, err := fmt.Sscanf(aerontest.FreeAddress(t), "127.0.0.1:%d", &port); err != nil {
		t.Fatal(err)
	}
	// Without a consensus module, only the archive's port is used.
	members := node.Members{"[::1]:100", fmt.Sprint("127.0.0.1:", port+1-node.Ports)}
	cfg = node.Config{Members: members, ID: 1, Dir: dir, Jar: os.Args[0], Java: []string{os.Args[0], "jvm", behaviour, argumentsFile}}
	cfg.Driver.Dir = filepath.Join(dir, "driver")
	return cfg, argumentsFile
}

func TestNodeConfiguresItsJVMAndStopsWithItsContext(t *testing.T) {
	aerontest.CheckLeaks(t)
	cfg, argumentsFile := config(t, "waits")
	cfg.Properties = map[string]string{"aeron.cluster.max.sessions": "7"}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- node.Run(ctx, cfg, echo{}, echo{}) }()

	var arguments []byte
	for ; !strings.HasSuffix(string(arguments), "ConsensusModule\n") && len(ended) == 0; time.Sleep(time.Millisecond) {
		arguments, _ = os.ReadFile(argumentsFile)
	}
	stop()
	if err := <-ended; err != context.Canceled {
		t.Errorf("Run returns %v", err)
	}
	for _, want := range []string{
		"-Daeron.cluster.members=0,[::1]:100,[::1]:101,[::1]:102,[::1]:103,[::1]:104|1," + cfg.Members[1] + ",",
		"member.id=1\n", "service.count=2\n", "file.sync.level=1\n", "max.sessions=7\n", "-Daeron.dir=" + cfg.Driver.Dir + "\n",
	} {
		if !strings.Contains(string(arguments), want) {
			t.Errorf("no %q in the JVM's arguments:\n%s", want, arguments)
		}
	}
	if len(cfg.Properties) != 1 {
		t.Errorf("the caller's properties have become %v", cfg.Properties)
	}
}

func TestNodeFailsWithItsJVM(t *testing.T) {
	cfg, _ := config(t, "fails")
	if err := node.Run(t.Context(), cfg, echo{}); !errors.Is(err, service.ErrConsensusLost) || !strings.Contains(err.Error(), "no such class") {
		t.Errorf("Run returns %v", err)
	}
	cfg.Java = []string{filepath.Join(cfg.Dir, "java")}
	if err := node.Run(t.Context(), cfg, echo{}); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "needs Java") {
		t.Errorf("without Java, Run returns %v", err)
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, change := range map[string]func(*node.Config){
		"should be HOST:PORT":       func(c *node.Config) { c.Members[0] = "alpha" },
		`member 0 is "a,b:1"`:       func(c *node.Config) { c.Members[0] = "a,b:1" },
		"from 1 to 65531":           func(c *node.Config) { c.Members[0] = "alpha:65532" },
		"0 and 1 both need alpha:5": func(c *node.Config) { c.Members = node.Members{"alpha:1", "alpha:5"} },
		"ID is 2":                   func(c *node.Config) { c.ID = 2 },
		"needs a Dir":               func(c *node.Config) { c.Dir = "" },
		"missing.jar":               func(c *node.Config) { c.Jar = "missing.jar" },
		"MaxBytes":                  func(c *node.Config) { c.Archive.MaxBytes = 1 << 30 },
		"aeron.cluster.dir":         func(c *node.Config) { c.Properties = map[string]string{"aeron.cluster.dir": "x"} },
	} {
		cfg, _ := config(t, "fails")
		change(&cfg)
		if err := node.Run(t.Context(), cfg, echo{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Run returns %v, want %q in it", err, want)
		}
	}
}
