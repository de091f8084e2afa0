package agent

import "errors"

// startWatcher refuses, because Windows has no readiness for handles. Its sockets use Post.
func startWatcher(*Poller, int, Handler) (stop func(), err error) { return nil, errors.ErrUnsupported }
