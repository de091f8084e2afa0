package monitor

// socketLimits finds none: Windows has no setting that caps a socket's buffers.
func socketLimits() ([]socketLimit, error) { return nil, nil }
