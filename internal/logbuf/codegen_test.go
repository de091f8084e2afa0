//go:build amd64 && !race

package logbuf

import (
	"os/exec"
	"regexp"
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

func TestHotHelpersInline(t *testing.T) {
	report := compile(t, "-m")
	for _, name := range []string{
		"put", "putShort", "(*Writer).hasRoom", "(*Writer).belowLimit", "(*Writer).take", "(*Writer).open", "(*Writer).commit",
		"(*Writer).published", "(*Reader).Ready", "(*Reader).enter", "(*Reader).sound", "(*pacer).bound", "(*Claim).Bytes",
	} {
		if !strings.Contains(report, "can inline "+name+"\n") {
			t.Errorf("%s is no longer inlined", name)
		}
	}
}

// A release store is a plain one here, which the compiler may drop if it sees it
// overwritten, as a frame's negative length is by its commit.
func TestOfferKeepsItsStoresInOrderAndTakesNoLock(t *testing.T) {
	listing := compile(t, "-S")
	_, offer, found := strings.Cut(listing, "logbuf.(*Writer).Offer STEXT")
	if !found {
		t.Fatal("Offer is not in the listing")
	}
	offer, _, _ = strings.Cut(offer, " STEXT")
	if locked := regexp.MustCompile(`\t(LOCK|XCHG[QL]\t\w+, \S*\(|MFENCE)`).FindString(offer); locked != "" {
		t.Errorf("Offer has%s", locked)
	}

	// Each store outside the stack, by its source: R for a release, H for the header and P for the payload.
	kinds := map[string]string{"store_plain.go": "R", "log.go": "H", "append.go": "P"}
	order := ""
	for _, store := range regexp.MustCompile(`/(\w+\.go):\d+\)\tMOVQ\t\w+, (\S*\(.*)`).FindAllStringSubmatch(offer, -1) {
		if !strings.Contains(store[2], "(SP)") && !strings.Contains(store[2], "(FP)") {
			order += kinds[store[1]]
		}
	}
	// The tail, its undoing, the negative length, the header, the payload, the commit.
	if !regexp.MustCompile(`^RR+HHP{4}RR?$`).MatchString(order) || strings.Count(order, "R") != 4 {
		t.Errorf("Offer stores in the order %s", order)
	}
}
