package rpc

import "time"

// StallTimeout sets how long a server that is stopping waits for a caller that reads no replies.
func StallTimeout(d time.Duration) Option { return func(cfg *config) { cfg.stallTimeout = d } }
