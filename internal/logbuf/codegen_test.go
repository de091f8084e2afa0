//go:build amd64 && !race && !atomicstores

package logbuf

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// compile returns what the compiler prints of this package with the given flag.
func compile(t *testing.T, flag string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags="+flag, ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// function returns the listing of a method.
func function(t *testing.T, listing, name string) string {
	t.Helper()
	_, code, found := strings.Cut(listing, "logbuf."+name+" STEXT")
	if !found {
		t.Fatalf("%s is not in the listing", name)
	}
	code, _, _ = strings.Cut(code, " STEXT")
	return code
}

func TestHotHelpersInline(t *testing.T) {
	report := compile(t, "-m")
	for _, name := range []string{
		"(*Reader).Ready", "(*Reader).enter", "(*Reader).sound", "(*Reader).TakeQuickly", "(*flood).limit", "(*flood).endPoll", "evictCopies", "(*Claim).Bytes",
	} {
		if !strings.Contains(report, "can inline "+name+"\n") {
			t.Errorf("%s is no longer inlined", name)
		}
	}
}

func TestHotPathsCallOnlyForWhatIsRare(t *testing.T) {
	listing := compile(t, "-S")
	for name, rare := range map[string]string{
		"(*Writer).Offer":    "offerSlowly fill wake",
		"(*Writer).OfferV":   "offerFragments reserve memmove wake",
		"(*Writer).offerRun": "ProducerPosition Offer reserve memmove published",
		"(*Writer).TryClaim": "badClaim claimSlowly blanked",
		"(*Claim).Finish":    "abandon wake",
	} {
		allowed := strings.Fields(rare + " morestack_noctxt panicBounds")
		for _, call := range regexp.MustCompile(`\tCALL\t\S*\.(\w+)\(SB\)`).FindAllStringSubmatch(function(t, listing, name), -1) {
			if !slices.Contains(allowed, call[1]) {
				t.Errorf("%s calls %s", name, call[1])
			}
		}
	}
}

// A release store is a plain one here, which the compiler may drop if it sees it
// overwritten, as a frame's negative length is by its commit.
func TestOfferKeepsItsStoresInOrder(t *testing.T) {
	offer := function(t, compile(t, "-S"), "(*Writer).Offer")

	// Each store outside the stack, by its source: B for blanking, R for a release, H for the header and P for the payload.
	kinds := map[string]string{"frame.go": "B", "store_plain.go": "R", "exclusive.go": "H", "log.go": "H", "put.go": "P"}
	order := ""
	for _, op := range regexp.MustCompile(`/(\w+\.go):\d+\)\t(MOV\w+\t\w+, \S*\(.*|LOCK|XCHG[QL]\t\w+, \S*\(|MFENCE)`).FindAllStringSubmatch(offer, -1) {
		switch {
		case !strings.HasPrefix(op[2], "MOV"):
			order += "L"
		case !strings.Contains(op[2], "(SP)") && !strings.Contains(op[2], "(FP)"):
			order += kinds[op[1]]
		}
	}
	// The exclusive writer's barrier, tail, cursor, negative length and header; the concurrent one's slot, tail,
	// negative length, header and slot; the payload, a self-cleaning writer's header and the commit, which a branch for longer payloads may be laid out after.
	if !regexp.MustCompile(`^B+RHRHH` + `LLRHHR?` + `P+HHRP*$`).MatchString(order) {
		t.Errorf("Offer stores in the order %s", order)
	}
}
