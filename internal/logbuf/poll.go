package logbuf

import "fmt"

// What a controlled handler answers, with upstream's values.
const (
	Abort = iota + 1
	Break
	Commit
	Continue
)

// Poll delivers up to limit fragments that start below bound, from one term,
// to plain or, if that is nil, to controlled. It returns how many it consumed.
// If a handler panics, its fragment counts as consumed. frame is r.Frame, under
// the caller's own name for that type.
func Poll[H any, A ~int32](r *Reader, frame *H, plain func([]byte, *H), controlled func([]byte, *H) A, limit int, bound int64) (int, error) {
	return deliver(r, frame, plain, controlled, nil, limit, bound)
}

// HandlerError carries the error of the handler given to [Consume].
type HandlerError struct{ Err error }

func (e HandlerError) Error() string { return e.Err.Error() }

// LostError is the number of bytes that [Consume] has found to be lost.
type LostError int64

func (e LostError) Error() string { return fmt.Sprintf("%d bytes were lost", int64(e)) }

// Consume is Poll for a handler of whole messages. It stops with a [HandlerError] after a message that the
// handler fails, and with a [LostError] after a gap. H is a struct whose only field is a Frame.
func Consume[H any](r *Reader, handler func([]byte, *H) error, limit int, bound int64) (int, error) {
	return deliver[H, int32](r, As[H](&r.Frame), nil, nil, handler, limit, bound)
}

// deliver is the loop of Poll and Consume. It calls the first of its handlers that is not nil.
func deliver[H any, A ~int32](r *Reader, frame *H, plain func([]byte, *H), controlled func([]byte, *H) A, whole func([]byte, *H) error,
	limit int, bound int64,
) (n int, err error) {
	if !r.enter() {
		return 0, nil
	}
	defer r.leave(&err)
	r.scan.toIndex = r.index.Load() - r.Frame.end
	r.scan.bound = min(bound, r.termEnd, r.flood.limit(r.Frame.end))
	r.scan.limit = limit
	for position := r.Frame.end; n < r.scan.limit && position < r.scan.bound; {
		index := int(position + r.scan.toIndex)
		f := r.at(index)
		if h := f.load(); h != r.scan.like { // pairs with commit: once the length is positive, the frame is whole
			if h.length() < HeaderLength || h.kind() == TypePadding {
				if h.length() <= 0 {
					return n, nil
				}
				if !r.sound(f, h.length(), position) {
					return n, r.damaged(f, position)
				}
				r.Frame.end += int64(align(h.length()))
				if whole != nil && f.reserved == lossMark {
					return n, LostError(r.Frame.end - r.assembly.abandon(position))
				}
				position = r.Frame.end
				continue
			}
			r.scan.like, r.scan.size, r.scan.space = h, h.length()-HeaderLength, int64(align(h.length()))
		}
		end := position + r.scan.space
		if end > r.termEnd || f.termID() != r.termID {
			return n, r.damaged(f, position)
		}
		r.Frame.index, r.Frame.end, position = index, end, end
		raceAcquire(&r.log)
		n++
		data := f.bytes(HeaderLength, r.scan.size)
		switch {
		case plain != nil:
			plain(data, frame)
		case whole != nil:
			message := &r.Frame
			if r.scan.like.flags()&FlagUnfragmented != FlagUnfragmented {
				if data, message = r.Frame.Assemble(data); message == nil {
					break
				}
			}
			if err := whole(data, As[H](message)); err != nil {
				return n, HandlerError{err}
			}
		default:
			switch controlled(data, frame) {
			case Abort:
				r.Frame.end -= r.scan.space
				return n - 1, nil
			case Break:
				return n, nil
			case Commit:
				if r.publish() {
					return n, ErrOverwritten
				}
			}
		}
		if r.stopped.Load() {
			break
		}
		if r.flood.evict {
			evictCopies(r.at(r.Frame.index), int(r.scan.space))
		}
	}
	return n, nil
}

// BlockPoll delivers one run of whole frames, headers included, of at most
// limit bytes, and returns its length. Padding ends a run; leading padding is a
// run of its own, whatever the limit.
func (r *Reader) BlockPoll(handler func(block []byte, sessionID, termID int32), limit int) (n int, err error) {
	if !r.enter() {
		return 0, nil
	}
	defer r.leave(&err)
	start, first := r.Frame.end, r.at(int(r.index.Load()))
	limit = int(min(int64(limit), r.termEnd-start))
	for bound := r.flood.limit(start); n < limit && start+int64(n) < bound; {
		f := first.after(n)
		h := f.load()
		if h.length() <= 0 {
			break
		}
		if !r.sound(f, h.length(), start+int64(n)) {
			err = r.damaged(f, start+int64(n))
			break
		}
		if h.kind() == TypePadding && n == 0 {
			n = align(h.length())
		}
		if h.kind() == TypePadding || n+align(h.length()) > limit {
			break
		}
		n += align(h.length())
	}
	if n > 0 {
		raceAcquire(&r.log)
		r.Frame.end += int64(n)
		handler(first.bytes(0, n), r.log.sessionID, r.termID)
		if r.flood.evict && first.load().kind() != TypePadding {
			evictCopies(first, n)
		}
	}
	return n, err
}
