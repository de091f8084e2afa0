package names

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/aeron/aeron/internal/counters"
)

// typeTableRow is the type of the counter that switches one row of a table.
const typeTableRow = 2001

// The values of that counter, which anybody may write. Any other lets the name stand for itself.
const (
	useFirst  = 0
	useSecond = 1
	fail      = -1
)

// table is the csv_table resolver: it lets a test move a name between two hosts.
type table map[string]tableRow

type tableRow struct {
	first, second string
	choice        counters.Counter
}

func newTable(cfg Config) (table, error) {
	t := table{}
	for line := range strings.SplitSeq(cfg.Settings.ResolverArgs, "|") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		cells := strings.Split(strings.ReplaceAll(line, " ", ""), ",")
		if len(cells) != 3 {
			return nil, fmt.Errorf("aeron.name.resolver.init.args has the row %q, but takes name,first host,second host", line)
		}
		name, first, second := cells[0], cells[1], cells[2]
		key := append(binary.LittleEndian.AppendUint32(nil, uint32(len(name))), name...)
		label := fmt.Sprintf("NameEntry{name='%s',initialResolutionHost='%s',reResolutionHost='%s'}", name, first, second)
		choice, err := cfg.allocate(typeTableRow, key, label)
		if err != nil {
			return nil, err
		}
		t[name] = tableRow{first, second, choice}
	}
	return t, nil
}

// redirect returns the host that name now stands for.
func (t table) redirect(name string) (string, error) {
	if row, ok := t[name]; ok {
		switch row.choice.Get() {
		case useFirst:
			return row.first, nil
		case useSecond:
			return row.second, nil
		case fail:
			return "", errors.New("its row of the table is switched off")
		}
	}
	return name, nil
}
