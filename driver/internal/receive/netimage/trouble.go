package netimage

import (
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// pathWatch is the evidence of what is wrong with the path from the sender.
type pathWatch struct {
	unheardAt clock.Mono // when the sender last said that it hears no replies
	gapStart  int64      // of the first gap
	gapAt     clock.Mono // when that was first seen, or 0 if there is no gap
}

// checkPath records in the log what is wrong with the path, and tells a sender that it is not heard.
// It runs with each status message.
func (m *Image) checkPath(now clock.Mono) {
	if m.phase != Active || m.rejection != nil {
		m.log.SetTrouble(logbuf.Trouble{})
		return
	}
	w := &m.watch
	if gap, ok := m.gaps.First(); !ok {
		w.gapAt = 0
	} else if w.gapAt == 0 || gap.Start != w.gapStart {
		w.gapStart, w.gapAt = gap.Start, now
	}
	var (
		heardAt clock.Mono // any frame, setups included
		sendErr error
	)
	for i := range m.paths {
		heardAt = max(heardAt, m.paths[i].heardAt)
		if err := m.paths[i].via.Failure(now); err != nil {
			sendErr = err
		}
	}
	long := func(since clock.Mono) bool { return now.Sub(since) >= wire.NoticeAfter }
	var t logbuf.Trouble
	switch {
	case sendErr != nil:
		t = logbuf.SendFailure(sendErr)
	case long(heardAt):
		t.Kind, w.gapAt = logbuf.TroubleSenderSilent, 0
		if m.config.Setup.Extended {
			m.send(wire.NoticeUnheard.Append(m.scratch(), m.config.Setup.Stream), now)
		}
	case w.unheardAt != 0 && !long(w.unheardAt), heardAt.Sub(m.heardAt) >= wire.NoticeAfter:
		// A sender that sends nothing but setups has never had a reply.
		t.Kind, w.gapAt = logbuf.TroubleRepliesDropped, 0
	case w.gapAt != 0 && heardAt.Sub(w.gapAt) >= wire.NoticeAfter:
		t = logbuf.Trouble{Kind: logbuf.TroubleTooLarge, Detail: uint16(m.config.Setup.MTU)}
	}
	m.log.SetTrouble(t)
}
