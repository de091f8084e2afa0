package fdlimit

import "math"

// limit is out of reach on Windows, which allows a process millions of handles.
func limit() uint64 { return math.MaxUint64 }
